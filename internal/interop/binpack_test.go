//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRewriteDataFilesPicksLikeSpark(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string, day date, noise string) PARTITIONED BY (p)")
		// Six small files in a, three in b, one in c, and two of about 70 kB under NULL.
		const columns = "id, %s, date_add(DATE '2024-01-01', int(id / 100)), sha2(string(id), 256)"
		for i := range 6 {
			partition := []string{"if(id % 2 = 0, 'a', 'b')", "'a'"}[i/3]
			tb.insert(fmt.Sprintf(columns, partition), i*100, i*100+100)
		}
		tb.insert(fmt.Sprintf(columns, "'c'"), 600, 700)
		tb.insert(fmt.Sprintf(columns, "NULL"), 1000, 3000)
		tb.insert(fmt.Sprintf(columns, "NULL"), 3000, 5000)
		tb.spark("DELETE FROM $t WHERE id BETWEEN 600 AND 640 OR id IN (1, 1000)")

		j, restore, before := tb.judge(), tb.checkpoint(), paths(tb.bases())
		for _, args := range []string{
			"",
			", options => map('min-input-files', '2')",
			", options => map('min-input-files', '7', 'delete-ratio-threshold', '0.5')",
			", options => map('delete-file-threshold', '1')",
			", options => map('min-file-size-bytes', '20000', 'min-input-files', '2')",
			", options => map('target-file-size-bytes', '30000')",
			", options => map('max-file-group-input-files', '3', 'min-input-files', '3')",
			`, strategy => 'binpack', where => 'p = "b"', options => map('rewrite-all', 'true')`,
			`, where => 'p != "a" AND id < 650', options => map('rewrite-all', 'true')`,
			`, where => 'p IS NULL OR day BETWEEN "2024-01-02" AND DATE "2024-01-04"', options => map('min-input-files', '2')`,
			`, where => 'id IN (150, 450) AND NOT p LIKE "b%"', options => map('rewrite-all', 'true')`,
			`, where => 'id > 1000000'`,
		} {
			call := "CALL system.rewrite_data_files(table => '$t'" + args + ")"
			want := tb.spark(call)
			wantPicked := without(before, paths(tb.bases()))
			restore()

			got := tb.sinter(call)
			require.Equal(t, wantPicked, without(before, paths(tb.bases())), call)
			require.Equal(t, want.Columns, got.Columns)
			for _, column := range []string{"rewritten_data_files_count", "rewritten_bytes_count", "failed_data_files_count"} {
				require.Equal(t, want.Column(column), got.Column(column), "%s of %s", column, call)
			}
			j.sameRowsAfter(call)
			restore()
		}
	})
}

func TestCompactSelectsPartitions(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, p string) PARTITIONED BY (p, bucket(2, id))")
	tb.fill("id, element_at(array('a', 'b c', NULL), int(id % 3) + 1)", 2, 60)
	j, restore := tb.judge(), tb.checkpoint()
	for statement, want := range map[string][]string{
		"PARTITION (p = 'b c') COMPACT":                     {"0/p=b+c/id_bucket=0", "0/p=b+c/id_bucket=1"},
		"PARTITION (p = 'a', id_bucket = 1) COMPACT 'full'": {"0/p=a/id_bucket=1"},
		"PARTITION (id_bucket = 0) COMPACT WHERE p IS NULL": {"0/p=null/id_bucket=0"},
		"COMPACT WHERE p > 'a'":                             {"0/p=b+c/id_bucket=0", "0/p=b+c/id_bucket=1"},
	} {
		o := j.rewrite("ALTER TABLE $t " + statement)
		written := slices.DeleteFunc(o.after, func(b base) bool { return slices.Contains(paths(o.before), b.Path) })
		require.ElementsMatch(t, want, partitionsOf(written), statement)
		restore()
	}
}
