package sqlengine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func browsing(t *testing.T) (*server, *client) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE sales (id bigint NOT NULL COMMENT 'the key', item string, at timestamp_ntz, price decimal(10,2)) " +
		"TBLPROPERTIES ('comment' = 'what was sold')")
	c.exec("INSERT INTO sales VALUES (1, 'tea', '2024-05-06 07:08:09', 1.50), (2, 'tea', '2024-06-01 00:00:00', 2.50)")
	return s, c
}

// The tools are not run here. These statements are of the kinds that they send.
func TestWhatToolsSend(t *testing.T) {
	const anyRows, noRows = "*", ""
	s, _ := browsing(t)
	for tool, script := range map[string][][2]string{
		"DBeaver": {
			{"/* ApplicationName=DBeaver */ SHOW ENGINES", "Iceberg|DEFAULT|Apache Iceberg tables|YES|NO|NO"},
			{"SHOW STORAGE ENGINES", anyRows},
			{"SHOW CHARSET", anyRows},
			{"SHOW COLLATION", anyRows},
			{"SHOW PLUGINS", noRows},
			{"SHOW STATUS", anyRows},
			{"SHOW VARIABLES LIKE 'lower_case_table_names'", "lower_case_table_names|0"},
			{"SELECT @@GLOBAL.character_set_server, @@GLOBAL.collation_server", "utf8mb4|utf8mb4_0900_bin"},
			{"SELECT t.TABLE_TYPE FROM information_schema.TABLES t WHERE t.TABLE_SCHEMA = 'information_schema' AND t.TABLE_NAME = 'CHECK_CONSTRAINTS'", "SYSTEM VIEW"},
			{"SHOW FULL TABLES FROM db WHERE Tables_in_db = 'sales'", "sales|BASE TABLE"},
			{"SHOW TABLE STATUS FROM db LIKE 'sales'", anyRows},
			{"SHOW TABLE STATUS WHERE `Rows` > 2", noRows},
			{"SELECT * FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'db' ORDER BY TABLE_NAME, INDEX_NAME, SEQ_IN_INDEX", noRows},
			{"SELECT * FROM information_schema.PARTITIONS WHERE TABLE_SCHEMA = 'db' AND TABLE_NAME = 'sales'", noRows},
			{"SHOW FULL TRIGGERS FROM db", noRows},
			{"SHOW EVENTS FROM db", noRows},
			{"SHOW CREATE DATABASE db", anyRows},
			{"SET SQL_SELECT_LIMIT = 1", noRows},
			{"SELECT id FROM sales ORDER BY id", "1"},
		},
		"DataGrip": {
			{"SELECT version(), @@version_comment, schema(), left(user(), instr(concat(user(), '@'), '@') - 1)", "8.0.33|Sinter|db|root"},
			{"SET SESSION TRANSACTION READ WRITE", noRows},
			{"SET net_write_timeout = 600", noRows},
			{"SELECT schema_name FROM information_schema.schemata ORDER BY if(schema() = schema_name, 1, 2), schema_name LIMIT 1", "db"},
			{"SELECT is_default COLLATE utf8_general_ci = 'Yes' FROM information_schema.collations WHERE collation_name = 'binary'", "1"},
			{"SELECT T.table_name, T.table_comment, T.engine, V.definer FROM information_schema.tables T LEFT JOIN information_schema.views V " +
				"ON T.table_schema = V.table_schema AND T.table_name = V.table_name WHERE T.table_schema = 'db' AND true", "sales|what was sold|Iceberg|NULL"},
			{"SELECT c.constraint_name FROM information_schema.table_constraints c JOIN information_schema.key_column_usage u " +
				"USING (constraint_schema, constraint_name, table_name) WHERE c.table_schema = 'db'", noRows},
			{"SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = 'db'", noRows},
			{"SELECT grantee, privilege_type FROM information_schema.column_privileges WHERE table_schema = 'db'", noRows},
		},
		"Metabase": {
			{"SET sql_mode = 'ALLOW_INVALID_DATES'", noRows},
			{"SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", noRows},
			{"SET @@session.time_zone = 'Asia/Kolkata'", noRows},
			{"SELECT time_format(timediff(now(), convert_tz(now(), '+05:30', '+00:00')), '%H:%i') AS 'offset'", "05:30"},
			{"SELECT TRUE AS `_` FROM `sales` WHERE 1 <> 1 LIMIT 0", noRows},
			{"SELECT c.column_name, c.ordinal_position - 1, upper(c.data_type), c.column_key = 'PRI', c.is_nullable = 'YES', nullif(c.column_comment, '') " +
				"FROM information_schema.columns c WHERE c.table_schema NOT IN ('mysql', 'sinter') AND lower(c.table_name) IN ('sales') ORDER BY c.ordinal_position LIMIT 2",
				"id|0|BIGINT|0|0|the key\nitem|1|LONGTEXT|0|1|NULL"},
			{"SELECT STR_TO_DATE(CONCAT(DATE_FORMAT(`at`, '%Y-%m'), '-01'), '%Y-%m-%d') AS `month`, COUNT(*) FROM `sales` " +
				"GROUP BY STR_TO_DATE(CONCAT(DATE_FORMAT(`at`, '%Y-%m'), '-01'), '%Y-%m-%d') ORDER BY 1 LIMIT 1", anyRows},
		},
		"Tableau": {
			{"SET NAMES utf8", noRows},
			{"SET character_set_results = NULL", noRows},
			{"SET SQL_AUTO_IS_NULL = 0", noRows},
			{"SET @@sql_select_limit = DEFAULT", noRows},
			{"SHOW KEYS FROM `db`.`sales`", noRows},
			{"SHOW COLUMNS FROM `sales` LIKE 'price'", "price|decimal(10,2)|YES||NULL|"},
			{"SELECT `COL` FROM (SELECT 1 AS `COL`) `probe` LIMIT 1", "1"},
			{"SELECT `sales`.`item` AS `item`, SUM(`sales`.`price`) AS `sum:price:ok` FROM `sales` GROUP BY 1 HAVING COUNT(1) > 0", anyRows},
			{"SELECT {fn UCASE(item)} FROM sales WHERE at >= {ts '2024-05-06 07:08:09'} AND at < {d '2024-06-01'}", "TEA"},
		},
		"Power BI": {
			{"SHOW VARIABLES WHERE Variable_name IN ('wait_timeout', 'no_such')", "wait_timeout|28800"},
			{"SHOW VARIABLES WHERE Variable_name LIKE 'version%' AND Value = 'Sinter'", "version_comment|Sinter"},
			{"SELECT TIMEDIFF(NOW(), UTC_TIMESTAMP()) = '00:00:00'", "1"},
			{"SET character_set_results = binary", noRows},
			{"SELECT MAXLEN FROM INFORMATION_SCHEMA.CHARACTER_SETS WHERE CHARACTER_SET_NAME = 'utf8mb4'", "4"},
			{"SELECT COLUMN_NAME, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION FROM INFORMATION_SCHEMA.COLUMNS " +
				"WHERE TABLE_SCHEMA = 'db' AND TABLE_NAME = 'sales' AND ORDINAL_POSITION > 2 ORDER BY ORDINAL_POSITION", "at|NULL|NULL|6\nprice|10|2|NULL"},
			{"SELECT * FROM INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = 'db'", noRows},
			{"SELECT TABLE_ROWS, DATA_LENGTH > 0 FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'db' AND TABLE_TYPE IN ('BASE TABLE', 'VIEW')", "2|1"},
		},
		"Grafana": {
			{"SELECT DISTINCT TABLE_SCHEMA FROM information_schema.TABLES WHERE TABLE_TYPE != 'SYSTEM VIEW' ORDER BY TABLE_SCHEMA", "db\nsinter"},
			{"SELECT table_name FROM information_schema.tables WHERE table_schema = database() ORDER BY table_name", "sales"},
			{"SELECT UNIX_TIMESTAMP(at) DIV 60 * 60 AS \"time\", count(*) FROM sales WHERE at BETWEEN FROM_UNIXTIME(0) AND FROM_UNIXTIME(1715000000) GROUP BY 1", "1714979280|1"},
		},
		"Superset": {
			{"SET NAMES utf8mb4 COLLATE utf8mb4_general_ci", noRows},
			{"SHOW SCHEMAS LIKE 'd%'", "db"},
			{"SHOW FULL TABLES FROM `db`", "sales|BASE TABLE"},
			{"SELECT @@transaction_isolation, CONNECTION_ID() > 0", "REPEATABLE-READ|1"},
		},
	} {
		t.Run(tool, func(t *testing.T) {
			c := s.connect()
			for _, step := range script {
				got, err := c.try(step[0])
				require.NoError(t, err, step[0])
				if step[1] == anyRows {
					require.NotEmpty(t, got, step[0])
				} else {
					require.Equal(t, step[1], strings.Join(got, "\n"), step[0])
				}
			}
		})
	}
}

// Loading the broken table leaves a warning, which shows whether it was loaded.
func TestListingLoadsOnlyWhatItNeeds(t *testing.T) {
	s, c := browsing(t)
	c.exec("CREATE TABLE broken (id int)")
	require.NoError(t, os.RemoveAll(filepath.Join(s.warehouse, "db", "broken")))

	for query, want := range map[string]int{
		"SHOW FULL TABLES":                          2,
		"SHOW TABLE STATUS LIKE 'sal%'":             1,
		"SHOW TABLE STATUS FROM sinter LIKE 'jobs'": 1,
		"SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'db'":                    2,
		"SELECT * FROM information_schema.tables t WHERE t.table_schema = 'db' AND t.table_name LIKE 'sales'":       1,
		"SELECT * FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name IN ('sales')":      4,
		"SELECT * FROM information_schema.columns WHERE table_schema = 'nowhere'":                                   0,
		"SELECT 1 FROM information_schema.columns c JOIN sales ON id = ordinal_position WHERE table_name = 'sales'": 2,
	} {
		require.Len(t, c.rows(query), want, query)
		require.Empty(t, c.rows("SHOW WARNINGS"), query)
	}
	for _, name := range c.rows("SHOW TABLES FROM information_schema") {
		if name != "tables" && name != "columns" {
			c.rows("SELECT * FROM information_schema.`" + name + "`")
			require.Empty(t, c.rows("SHOW WARNINGS"), name)
		}
	}
	require.Len(t, c.rows("SELECT * FROM information_schema.columns WHERE table_name = ?", "sales"), 4)
	require.Empty(t, c.rows("SHOW WARNINGS"))

	c.expect("SELECT DISTINCT table_name FROM information_schema.columns WHERE table_schema = 'db'", "sales")
	require.Contains(t, c.text("SHOW WARNINGS"), "table db.broken cannot be read")
	c.expect("SELECT table_name, table_rows, table_comment LIKE '%metadata%' FROM information_schema.tables WHERE table_schema = 'db' ORDER BY 1",
		"broken|NULL|1", "sales|2|0")
	c.expect("SELECT column_name FROM information_schema.columns WHERE table_schema = 'db' AND (table_name = 'other' OR column_name = 'id')", "id")
	c.expect("SELECT t.table_name, (SELECT COUNT(*) FROM information_schema.columns c WHERE c.table_schema = t.table_schema "+
		"AND c.table_name = t.table_name) FROM information_schema.tables t WHERE t.table_schema = 'db' ORDER BY 1", "broken|0", "sales|4")
	c.expect("SELECT COUNT(*) FROM information_schema.tables t JOIN information_schema.columns c USING (table_schema, table_name) "+
		"WHERE t.table_schema = 'db'", "4")
	c.fails("SHOW TABLE STATUS FROM nowhere", 1049)
}

func TestDefaultsAreListed(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (n int DEFAULT 7, s string DEFAULT 'it''s', d date) TBLPROPERTIES ('format-version' = '3')")
	c.expect("SELECT column_default FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position", "7", "it's", "NULL")
}

func TestProceduresAreListed(t *testing.T) {
	c := start(t).connect()
	c.expect("SELECT parameter_name, dtd_identifier FROM information_schema.parameters "+
		"WHERE specific_schema = 'system' AND specific_name = 'rollback_to_snapshot' ORDER BY ordinal_position LIMIT 2",
		"table|longtext", "snapshot_id|bigint")
	names := c.rows("SELECT routine_name FROM information_schema.routines")
	require.True(t, slices.Contains(names, "rewrite_data_files") && slices.Contains(names, "enable_compaction"), names)
	require.Len(t, c.rows("SHOW PROCEDURE STATUS WHERE Db = 'system'"), len(names))
	require.Contains(t, c.text("SHOW CREATE PROCEDURE `system`.rollback_to_snapshot"), "(IN `table` longtext, IN `snapshot_id` bigint")
	c.fails("SHOW CREATE PROCEDURE db.rollback_to_snapshot", 1305, "system")
	c.fails("SHOW CREATE PROCEDURE nothing", 1305)
	c.fails("SELECT param_list FROM mysql.proc", 1146, "information_schema")
}

func TestAssignmentInAQuery(t *testing.T) {
	_, c := browsing(t)
	c.expect("SELECT @a := id + 1 AS a, @a * 100, CASE id WHEN 1 THEN @b:=-7 ELSE @b:=300 END b, @b FROM sales", "2|200|-7|-7", "3|300|300|300")
	c.exec("SET @n := 0, @m := (@k := 5) + 1")
	c.expect("SELECT @n := @n + 1 n, @x := @y := item FROM sales", "1|tea", "2|tea")
	c.expect("SELECT @n, @m, @k, @x, @y", "2|6|5|tea|tea")
	c.expect("SELECT @d := DATE '2024-01-31' + INTERVAL 1 DAY IS NOT NULL known, @d", "1|1")
	c.fails("SELECT @a :=", 1064)
}
