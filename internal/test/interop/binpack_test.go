//go:build interop

package interop

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompactSelectsPartitions(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, p string) PARTITIONED BY (p, bucket(2, id))")
	tb.fill("id, element_at(array('a', 'b c', NULL), int(id % 3) + 1)", 2, 60)
	j := tb.judge()
	restore := tb.checkpoint()
	for statement, want := range map[string][]string{
		"PARTITION (p = 'b c') COMPACT":                     {"0/p=b+c/id_bucket=0", "0/p=b+c/id_bucket=1"},
		"PARTITION (p = 'a', id_bucket = 1) COMPACT 'full'": {"0/p=a/id_bucket=1"},
		"PARTITION (id_bucket = 0) COMPACT WHERE p IS NULL": {"0/p=null/id_bucket=0"},
		"COMPACT WHERE p > 'a'":                             {"0/p=b+c/id_bucket=0", "0/p=b+c/id_bucket=1"},
	} {
		o := j.rewrite("ALTER TABLE $t " + statement)
		written := slices.DeleteFunc(o.after, func(b dataFile) bool { return slices.Contains(paths(o.before), b.Path) })
		require.ElementsMatch(t, want, partitionsOf(written), statement)
		restore()
	}
}
