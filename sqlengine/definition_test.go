package sqlengine_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefinitionsThatJavaCannotUseAreRefused(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, ts timestamp, kind string, st struct<a: int>) PARTITIONED BY (day(ts), kind)")
	c.exec("ALTER TABLE t DROP PARTITION FIELD day(ts), DROP PARTITION FIELD kind, RENAME COLUMN kind TO sort")
	for statement, mention := range map[string]string{
		"ALTER TABLE t ADD ts_day date":                                                   "partition field ts_day",
		"ALTER TABLE t ADD kind string":                                                   "partition field kind",
		"ALTER TABLE t RENAME COLUMN id TO ts_day":                                        "partition field ts_day",
		"REPLACE TABLE t (ts timestamp, ts_day date)":                                     "partition field ts_day",
		"ALTER TABLE t ADD PARTITION FIELD id AS TS_DAY":                                  "has or had",
		"ALTER TABLE t ADD PARTITION FIELD void(st)":                                      "struct",
		"ALTER TABLE t ADD `ST.A` int":                                                    "letter case",
		"ALTER TABLE t ADD _pos bigint":                                                   "metadata columns",
		"ALTER TABLE t ADD nothing struct<>":                                              "without fields",
		"ALTER TABLE t SET TBLPROPERTIES ('write.metadata.metrics.column.nope' = 'full')": "names no column",
		"ALTER TABLE t SET TBLPROPERTIES ('commit.retry.total-timeout-ms' = 9999999999)":  "32 bits",
		"ALTER TABLE t SET TBLPROPERTIES ('write.distribution-mode' = 'sorted')":          "none, hash, range",
		"ALTER TABLE t SET TBLPROPERTIES ('schema.name-mapping.default' = '{}')":          "name mapping",
		"ALTER TABLE t SET TBLPROPERTIES ('sort-order' = 'id')":                           "WRITE ORDERED BY",
		"CREATE TABLE u (id int) WRITE ORDERED BY (void(id))":                             "void",
		"CREATE TABLE u (l array<int>) WRITE ORDERED BY (l.element)":                      "inside an array",
		"CREATE TABLE u (id int) TBLPROPERTIES ('read.split.target-size' = '128MB')":      "whole number",
	} {
		c.fails(statement, 1210, mention)
	}
}

// editMetadata registers a table anew, with a metadata file that no statement would write.
func (s *server) editMetadata(name string, edit *strings.Replacer) {
	location := s.loadTable(name).Version()
	text, err := os.ReadFile(location)
	require.NoError(s.t, err)
	edited := strings.Replace(location, ".metadata.json", "-edited.metadata.json", 1)
	require.NoError(s.t, os.WriteFile(edited, []byte(edit.Replace(string(text))), 0o600))
	c := s.connect()
	c.exec("DROP TABLE " + name)
	c.rows("CALL register_table(?, ?)", name, edited)
}

func TestTableThatJavaCannotLoadCanBeRepaired(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id int, ts timestamp, one_day date, two int) PARTITIONED BY (day(ts), bucket(2, id))")
	c.exec("ALTER TABLE t DROP PARTITION FIELD ts_day, DROP PARTITION FIELD id_bucket")
	s.editMetadata("t", strings.NewReplacer(`"one_day"`, `"ts_day"`, `"two"`, `"id_bucket"`))

	c.exec("ALTER TABLE t RENAME COLUMN ts_day TO d")
	c.exec("ALTER TABLE t DROP id_bucket")
	c.fails("ALTER TABLE t RENAME COLUMN d TO ts_day", 1210, "partition field")
}

func TestFieldDroppedInVersion1ComesBackWithANewID(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, kind string) PARTITIONED BY (kind) TBLPROPERTIES ('format-version' = 1)")
	c.exec("ALTER TABLE t DROP PARTITION FIELD kind")
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('format-version' = 2)")
	c.exec("ALTER TABLE t ADD PARTITION FIELD kind")
	require.Contains(t, c.creation("t"), "PARTITIONED BY (void(`kind`) AS `kind_1000`, `kind`)")
}

func TestColumnsThatDifferInCaseAreNotConfused(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id int, k int, other int)")
	c.exec("INSERT INTO t VALUES (1, 2, 3)")
	s.editMetadata("t", strings.NewReplacer(`"other"`, `"K"`))
	c.fails("SELECT * FROM t", 1235, "differ only in letter case")
	c.expect("SELECT id FROM t", "1")
}
