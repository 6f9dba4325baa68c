//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// definition returns the current schema and all partition specs, as the metadata file has them.
func (tb *table) definition() (schema map[string]any, specs []any) {
	text, err := os.ReadFile(strings.TrimPrefix(tb.footprint().location, "file:"))
	require.NoError(tb.t, err)
	var m struct {
		Schemas []map[string]any
		Schema  float64 `json:"current-schema-id"`
		Specs   []any   `json:"partition-specs"`
		Spec    any     `json:"default-spec-id"`
	}
	require.NoError(tb.t, json.Unmarshal(text, &m))
	for _, s := range m.Schemas {
		if s["schema-id"] == m.Schema {
			schema = s
		}
	}
	if ids, _ := schema["identifier-field-ids"].([]any); len(ids) == 0 {
		delete(schema, "identifier-field-ids")
	}
	return schema, append(m.Specs, m.Spec)
}

func TestEvolutionAsSparkDoesIt(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			const columns = "(id int NOT NULL, f float NOT NULL, n decimal(5,2), kind string, ts timestamp, gone int, st struct<a: int, b: string>, l array<struct<x: int>>)"
			theirs := createTable(t, version, columns+" PARTITIONED BY (kind, days(ts))")
			ours := createTable(t, version, columns+" PARTITIONED BY (kind, days(ts))")
			insert := func(values string) {
				theirs.spark("INSERT INTO $t " + values)
				ours.spark("INSERT INTO $t " + values)
			}
			alter := func(changes ...string) {
				for _, change := range changes {
					theirs.spark("ALTER TABLE $t " + change)
					ours.sinter("ALTER TABLE $t " + change)
					wantSchema, wantSpecs := theirs.definition()
					schema, specs := ours.definition()
					require.Equal(t, wantSchema, schema, change)
					require.Equal(t, wantSpecs, specs, change)
				}
			}
			insert("VALUES (1, 0.1, 1.25, 'a', TIMESTAMP '2024-01-01 10:00:00', 7, struct(1, 'b'), array(struct(1)))")
			alter("ADD PARTITION FIELD bucket(4, id)", "ALTER COLUMN id TYPE bigint", "ALTER COLUMN f TYPE double", "ALTER COLUMN f DROP NOT NULL",
				"ALTER COLUMN n TYPE decimal(9,2)", "RENAME COLUMN n TO amount", "ALTER COLUMN amount COMMENT 'net'", "ALTER COLUMN amount AFTER id",
				"DROP COLUMN gone", "ADD COLUMNS (gone int FIRST, st.c date AFTER a, l.element.y map<string, int>)", "DROP COLUMN st.b",
				"RENAME COLUMN l.element.x TO z", "DROP PARTITION FIELD kind", "REPLACE PARTITION FIELD ts_day WITH hours(ts) AS h", "SET IDENTIFIER FIELDS id")
			insert("(id, kind, gone) VALUES (2, 'b', 8)")
			alter("ADD PARTITION FIELD kind", "ADD PARTITION FIELD truncate(2, kind)", "DROP PARTITION FIELD truncate(2, kind)", "DROP IDENTIFIER FIELDS id")
			insert("(id, kind) VALUES (3, 'a')")
			require.Equal(t, theirs.rows(), ours.rows())
			ours.judge("kind = 'a'", "id = 1").rewrite(call("rewrite_data_files", options("rewrite-all=true")))

			ours.sinter("TRUNCATE TABLE $t")
			require.Empty(t, ours.rows())
			require.Equal(t, []string{"3"}, ours.values("SELECT summary['deleted-records'] FROM $t.snapshots WHERE operation = 'delete'"))
		})
	}
}

func TestSparkReadsWhatWeDefine(t *testing.T) {
	t.Parallel()
	tb := nameTable(t, 3)
	renamed := nameTable(t, 3)
	tb.sinter("CREATE TABLE $t (id bigint PRIMARY KEY, d double DEFAULT 1) PARTITIONED BY (bucket(2, id)) WRITE ORDERED BY (d DESC) AS SELECT 1 id, 'a' kind",
		"ALTER TABLE $t ADD f float DEFAULT 2, ADD n decimal(4,2) DEFAULT 1.5, ADD ts timestamp DEFAULT '2024-01-01 00:00:00Z', ADD b binary DEFAULT x'0a'",
		"ALTER TABLE $t MODIFY f double DEFAULT 3, ADD PARTITION FIELD kind", "RENAME TABLE $t TO "+renamed.name)
	renamed.spark("INSERT INTO $t (id) VALUES (2)")
	require.Equal(t, []string{"1 1.0 2.0 1.50 1704067200 0A", "2 1.0 3.0 1.50 1704067200 0A"},
		renamed.values("SELECT concat_ws(' ', id, d, f, n, unix_timestamp(ts), hex(b)) FROM $t"))

	renamed.sinter("REPLACE TABLE $t PARTITIONED BY (kind) AS SELECT id, id * 10 kind FROM $t")
	renamed.spark("INSERT INTO $t VALUES (3, 30)")
	require.Equal(t, []string{"10", "20", "30"}, renamed.values("SELECT kind FROM $t"))
	require.Equal(t, 3, renamed.count("$t.files"))
}
