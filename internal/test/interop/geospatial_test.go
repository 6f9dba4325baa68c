//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

func TestShapes(t *testing.T) {
	t.Parallel()
	settings := map[string]string{"spark.sql.geospatial.enabled": "true"}
	require.NoError(t, spark.Call(t.Context(), "configure", peers.Args{"settings": settings}, nil))

	tb := createTable(t, 3,
		"(id bigint, g geometry(3857), h geography(4326), s struct<g: geometry(0)>, l array<geography(4326)>)")
	const (
		// This is a point in big-endian WKB whose x grows from 2 with the id, and whose y is 1.
		wkb      = "unhex(concat('0000000001', hex(4611686018427387904 + id * 2251799813685), '3FF0000000000000'))"
		geometry = "st_geomfromwkb(" + wkb + ")"
		globe    = "st_geogfromwkb(" + wkb + ")"
	)
	tb.fill("id, if(id % 9 = 0, NULL, st_setsrid("+geometry+", 3857)), "+globe+", named_struct('g', "+geometry+"), array("+globe+")", 3, 40)
	tb.sinter("INSERT INTO $t (id, g, h) VALUES (500, ST_GeomFromText('LINESTRING(-5 0, 9 7)'), POINT(-100, 50))")
	tb.spark("DELETE FROM $t WHERE id % 7 = 0")
	tb.deleteKeys("SELECT 3L AS id", 0)

	const columns = "id, st_asbinary(g), st_srid(g), st_asbinary(h), st_asbinary(s.g), st_asbinary(l[0]), _row_id"
	j := tb.judgeBy(func() []string {
		return tb.digestsOf(asText(columns), []string{"true", "g IS NULL", "g IS NOT NULL", "s.g IS NOT NULL"})
	})
	j.everyRewrite()
	tb.spark("SELECT * FROM $t.files") // This would fail on any bounds of a shape.

	tb.sinter(set("sinter.compaction.verify=checksum",
		"write.metadata.metrics.column.g=full", "write.metadata.metrics.column.h=full"))
	j.rewrite(call("rewrite_data_files", "strategy => 'sort'", "sort_order => 'id DESC'", "options => map('rewrite-all', 'true')"))
	require.Equal(t, []string{"ok"}, tb.sinter(call("check_table", "deep => true")).Column("status"))

	// The corners are (-5, 0) and (9, 7), and that of the geographies is (-100, 1).
	bounds := tb.spark("SELECT hex(lower_bounds[2]), hex(upper_bounds[2]), hex(lower_bounds[3]) FROM $t.files")
	require.Equal(t, [][]string{{
		"00000000000014C00000000000000000", "00000000000022400000000000001C40", "00000000000059C0000000000000F03F",
	}}, bounds.Rows)
	tb.spark("SELECT readable_metrics.g.null_value_count FROM $t.files")

	// Spark goes on working with the table.
	tb.spark(call("rewrite_manifests"), binpack)
	j.sameRowsAfter("Spark's own rewrite")
}
