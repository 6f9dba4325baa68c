//go:build interop

package places

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// Statistics land in every catalog, both by themselves and together with a rewrite.
func TestStatistics(t *testing.T) {
	everywhere(t, func(d *database) {
		d.create()
		sketches := d.sinter("CALL system.compute_table_stats('$t')").Rows[0][0]
		counts := d.sinter("CALL system.compute_partition_stats('$t')").Rows[0][0]
		require.Equal(d.t, []string{counts}, d.values("CALL system.compute_partition_stats('$t')"))

		d.sinter("ALTER TABLE $t COMPACT 'full'", "CALL system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00')")
		require.Equal(d.t, []string{sketches}, d.existing(sketches, counts))
		var distinct map[string]int
		d.call("recorded_distinct", peers.Args{}, &distinct)
		require.Equal(d.t, map[string]int{"id": 300, "part": 2, "s": 300}, distinct)
	})
}
