//go:build interop

package interop

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMetadataTablesAndTimeTravel(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id int, p int, old string, s struct<at: timestamp>) PARTITIONED BY (p)")
		tb.insert("id, id % 2, 'o', named_struct('at', timestamp_seconds(id))", 0, 8)
		tb.deleteKeys("SELECT 2 AS id", 0, 0)
		tb.spark("DELETE FROM $t WHERE id = 1", "ALTER TABLE $t CREATE TAG v1 RETAIN 9 DAYS", "ALTER TABLE $t CREATE BRANCH b",
			"ALTER TABLE $t ALTER COLUMN p TYPE bigint", "ALTER TABLE $t RENAME COLUMN old TO v", "ALTER TABLE $t ADD COLUMN d date",
			"ALTER TABLE $t ADD PARTITION FIELD days(d)",
			"INSERT INTO $t VALUES (8, 0, 'n', NULL, NULL), (9, 1, 'n', NULL, DATE '1969-12-31'), (10, 2, 'n', NULL, NULL)")
		tb.sinter("DELETE FROM $t WHERE id = 3", "INSERT INTO $t.branch_b (id, p) VALUES (20, 0)", "UPDATE $t.branch_b SET v = 'u' WHERE id = 4")
		tb.spark("DELETE FROM $t WHERE p = 2")

		same := func(from string) {
			want := tb.sparkText("SELECT * FROM " + from)
			got := tb.sinterText("SELECT * FROM " + from)
			require.NotEmpty(t, want.Rows, from)
			lines := func(r textRows) []string {
				return sorted(each(r.Rows, func(row object) string { return jsonText(canonical(row, 0)) }))
			}
			assert.Equal(t, want.Columns, got.Columns, from)
			assert.Equal(t, lines(want), lines(got), from)
		}
		for name := range strings.FieldsSeq(`history metadata_log_entries snapshots entries files data_files delete_files manifests
			partitions position_deletes refs all_data_files all_delete_files all_files all_entries all_manifests`) {
			same("$t." + name)
		}
		first := tb.sinter("SELECT snapshot_id, made_current_at FROM $t.history ORDER BY 2").Rows[0]
		at, err := time.Parse(time.DateTime, first[1])
		require.NoError(t, err)
		for _, from := range []string{
			"$t VERSION AS OF 'v1'", "$t VERSION AS OF 'b'", "$t.snapshot_id_" + first[0], "$t TIMESTAMP AS OF '" + first[1] + "'",
			"$t.at_timestamp_" + jsonText(at.UnixMilli()), "$t.files VERSION AS OF 'v1'", "$t.partitions VERSION AS OF 'b'",
			"$t.manifests TIMESTAMP AS OF '" + first[1] + "'",
		} {
			same(from)
		}
		require.Equal(t, []string{"5"}, tb.sinter("SELECT id FROM $t.tag_v1 WHERE p = 1 AND old = 'o' AND id BETWEEN 4 AND 6").Column("id"))
	})
}
