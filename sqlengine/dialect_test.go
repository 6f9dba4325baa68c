package sqlengine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachDialectHasItsOwnQuoting(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, p string) PARTITIONED BY (p)")
	for range 2 {
		c.exec(`INSERT INTO t VALUES (1, 'p'), (2, 'a\\b'), (3, 'a\b'), (4, 'é'), (5, 'u00e9'), (6, 'it''s')`)
	}
	planned := func(statement string) (partitions []string) {
		for _, row := range c.rows("EXPLAIN " + statement) {
			partition, _, _ := strings.Cut(row, "|")
			partitions = append(partitions, partition)
		}
		return partitions
	}
	for statement, same := range map[string]string{
		`ALTER TABLE t EXECUTE optimize WHERE "p" <> 'p'`:                                               "id <> 1",
		`ALTER TABLE "lake"."db"."t" EXECUTE "optimize"("file_size_threshold" => '1MB') WHERE "id" = 1`: "id = 1",
		`OPTIMIZE "db"."t" REWRITE DATA USING BIN_PACK WHERE "p" IN ('it''s')`:                          "id = 6",
		"ALTER TABLE `t` EXECUTE optimize WHERE `p` = 'p'":                                              "id = 1",
		`ALTER TABLE t EXECUTE optimize WHERE p = 'a\b'`:                                                "id = 2",
		`ALTER TABLE t EXECUTE optimize WHERE p LIKE 'a\%'`:                                             "id = 2",
		`ALTER TABLE t EXECUTE optimize WHERE p LIKE 'a\\%' ESCAPE '|' OR id = 1`:                       "id = 1",
		`ALTER TABLE t COMPACT WHERE p = 'a\b'`:                                                         "id = 3",
		`ALTER TABLE t COMPACT WHERE p = "\u00e9"`:                                                      "id = 5",
		`CALL rewrite_data_files('t', where => 'p = "\u00e9"')`:                                         "id = 4",
		`CALL rewrite_data_files('t', where => 'p = "\\u00e9"')`:                                        "id = 4",
		`CALL rewrite_data_files('t', where => "p = 'p'")`:                                              "id = 1",
	} {
		require.Equal(t, planned("ALTER TABLE t COMPACT WHERE "+same), planned(statement), statement)
	}

	c.fails(`ALTER TABLE t EXECUTE optimize WHERE p = "west"`, 1054, "west")
	c.fails(`ALTER TABLE t EXECUTE optimize WHERE p = 'x\' OR id > 0 -- '`, 1064, "Trino")
	for _, statement := range []string{
		`ALTER TABLE t COMPACT WHERE "p" <> 'p'`,
		`ALTER TABLE t COMPACT WHERE id > 0 AND "p" IS NOT NULL ASYNC`,
		`ALTER TABLE t EXECUTE optimize WHERE 'p' <> 'é'`,
		`ALTER TABLE t EXECUTE optimize(where => '"p" <> ''p''')`,
		`CALL rewrite_data_files('t', where => '"p" <> "é"')`,
		`CALL rewrite_position_delete_files('t', where => 'true')`,
	} {
		c.fails(statement, 1210, "names no column")
	}
}

func TestTrinoQuotingEndsWithItsStatementAndReachesItsJob(t *testing.T) {
	s, _ := fragmented(t)
	c := s.connect("multiStatements=true")
	c.exec(`ALTER TABLE t EXECUTE optimize WHERE "p" = 'a'; INSERT INTO t VALUES (30, "c")`)
	const files = "SELECT COUNT(*) FROM db.t.files"
	c.expect(files, "8")

	s.startCompactor()
	c.await("SELECT role FROM sinter.workers WHERE role = 'compactor'", "compactor")
	require.Equal(t, 3, c.exec(`ALTER TABLE t EXECUTE optimize WHERE "p" <> 'b' AND id < ?`, 30))
	c.expect(files, "6")
}
