package sqlengine_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestDatabasesAndTables(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE DATABASE Shop")
	c.fails("CREATE DATABASE Shop", 1007)
	c.exec("CREATE DATABASE IF NOT EXISTS Shop")
	c.expect("SHOW DATABASES", "Shop", "db", "information_schema", "sinter")

	const create = "Shop.Orders (Id long NOT NULL COMMENT 'the key', at timestamp, tags array<string>) CLUSTERED BY (id) INTO 4 BUCKETS"
	c.exec("CREATE TABLE " + create)
	c.fails("CREATE TABLE "+create, 1050)
	c.exec("CREATE TABLE IF NOT EXISTS " + create)
	c.fails("CREATE TABLE nope.t (a int)", 1049)
	c.fails("CREATE TABLE t (a int) PARTITIONED BY (b)", 1054)
	c.expect("SHOW TABLES FROM Shop", "Orders")
	c.expect("DESCRIBE Shop.Orders",
		"Id|bigint|NO||NULL|", "at|datetime(6)|YES||NULL|timestamptz", "tags|json|YES||NULL|array<string>")
	c.expect("SELECT column_comment FROM information_schema.columns WHERE table_name = 'Orders' AND column_name = 'Id'", "the key")
	c.exec("INSERT INTO lake.Shop.Orders (ID) VALUES (1)")
	c.expect("SELECT id FROM Shop.Orders", "1")
	c.fails("SELECT * FROM Shop.orders", 1146)
	c.fails("SELECT * FROM Shop.Orders.nope", 1146, "snapshots")
	c.fails("SELECT * FROM Shop.Orders AS OF 'x'", 1235)
	c.fails("DELETE FROM Shop.Orders.files", 1235)
	c.fails("USE nope", 1049)

	c.exec("USE Shop")
	c.fails("DROP DATABASE Shop", 1010, "CASCADE")
	c.exec("DROP DATABASE Shop CASCADE")
	c.fails("SELECT * FROM Orders", 1046)
	c.fails("DROP TABLE db.nope", 1146)
	c.exec("DROP TABLE IF EXISTS db.nope")
	c.exec("DROP DATABASE IF EXISTS Shop")
	c.expect("SHOW DATABASES", "db", "information_schema", "sinter")
}

func TestProperties(t *testing.T) {
	c := start(t).connect()
	c.fails("CREATE TABLE t (a int) TBLPROPERTIES ('sinter.nope' = '1')", 1210, "sinter.nope")
	c.exec("CREATE TABLE t (a int) TBLPROPERTIES ('format-version' = '3', 'owner' = 'me')")
	c.fails("ALTER TABLE t SET TBLPROPERTIES ('sinter.compaction.major.delta-ratio' = '2')", 1210)
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('note' = 'it''s', 's3.secret-access-key' = 'hush')")
	c.exec("ALTER TABLE t UNSET TBLPROPERTIES ('owner', 'nope')")
	require.Contains(t, c.text("SHOW WARNINGS"), `"nope"`)
	shown := c.rows("SHOW TBLPROPERTIES t")
	require.Subset(t, shown, []string{"format-version|3", "note|it's", "s3.secret-access-key|(redacted)"})
	require.NotContains(t, shown, "owner|me")
	c.expect("SHOW TBLPROPERTIES db.t ('note')", "note|it's")
}

func TestChanges(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		s := start(t)
		c := s.connect()
		c.exec("CREATE TABLE t (id int, a string, b string) PARTITIONED BY (a) TBLPROPERTIES ('format-version' = " + version + ")")
		c.exec("CREATE TABLE u (id int, n int)")
		require.Equal(t, 4, c.exec("INSERT INTO t VALUES (1, 'a', 'b'), (1, 'a', 'b'), (2, 'c', DEFAULT), (1 + 2, ?, UPPER('f'))", "e"))
		require.Equal(t, 4, c.exec("INSERT INTO u (n, id) SELECT id * 10, id FROM t"))

		require.Equal(t, 1, c.exec("UPDATE t SET a = b, b = a WHERE id = ? LIMIT 1", 1))
		require.Equal(t, 1, c.exec("UPDATE db.t SET db.t.id = id--1 ORDER BY id DESC LIMIT 1"))
		require.Zero(t, c.exec("UPDATE t SET id = id"))
		require.Equal(t, 4, s.connect("clientFoundRows=true").exec("UPDATE t SET id = id"))
		c.expect("SELECT * FROM t ORDER BY id, a", "1|a|b", "1|b|a", "2|c|NULL", "4|e|F")

		require.Equal(t, 3, c.exec("UPDATE u JOIN t x ON x.id = u.id SET b = n"))
		require.Equal(t, 1, c.exec("UPDATE t SET b = (SELECT MAX(n) FROM u) WHERE id NOT IN (SELECT id FROM u)"))
		c.expect("SELECT b FROM t ORDER BY id", "10", "10", "20", "30")
		c.fails("UPDATE t JOIN u USING (id) SET b = 1, n = 1", 1235)
		c.fails("UPDATE t JOIN u ON t.id = u.id SET id = 1", 1054)

		require.Equal(t, 2, c.exec("DELETE t FROM u LEFT JOIN t ON t.id = u.id WHERE u.n <> 20"))
		require.Equal(t, 1, c.exec("DELETE FROM t WHERE id IN (SELECT MAX(id) FROM t)"))
		require.Equal(t, 1, c.exec("DELETE FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.id = u.id)"))
		c.expect("SELECT * FROM t", "2|c|20")
		require.Equal(t, 3, c.exec("DELETE FROM u"))
		c.expect("SELECT ROW_COUNT()", "3")
		c.expect("SELECT * FROM u")
	}
}

func TestSessionSettings(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int)")
	c.exec("SET sql_select_limit = 0")
	require.Equal(t, 2, c.exec("INSERT INTO t VALUES (1), (1 + 1)"))
	require.Equal(t, 2, c.exec("INSERT INTO t SELECT id + 2 FROM t"))
	require.Equal(t, 4, c.exec("UPDATE t SET id = id + 1"))
	require.Equal(t, 2, c.exec("DELETE FROM t WHERE id > 3"))
	c.expect("SELECT * FROM t")
	c.exec("SET sql_select_limit = 10")

	c.exec("SET sql_mode = 'ANSI_QUOTES'")
	c.fails("SET sql_mode = 'NO_BACKSLASH_ESCAPES'", 1235)
	c.exec(`ALTER TABLE "t" COMPACT "full" WHERE "id" > 0`)
	c.expect(`SELECT "id" FROM t ORDER BY 1`, "2", "3")

	c.exec("SET SESSION TRANSACTION READ ONLY")
	c.fails("DELETE FROM t", 1792)
}

func TestFailedStatementLeavesNothing(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id int NOT NULL, d decimal(4, 2), day date)")
	c.exec("INSERT INTO t (id) VALUES (1), (2)")
	files := s.parquetFiles()

	c.fails("INSERT INTO t (id) VALUES (3), (NULL)", 1048, "row 2", "id")
	c.fails("INSERT INTO t (d) VALUES (1)", 1048, "id")
	c.fails("INSERT INTO t (id) VALUES (3), ('3x')", 1366, "'3x'")
	c.fails("INSERT INTO t VALUES (3, 100, NULL)", 1264, "100")
	c.fails("INSERT INTO t VALUES (3, 1, '2024-02-30')", 1366, "day")
	c.fails("INSERT INTO t VALUES (3)", 1136)
	c.fails("INSERT INTO t SELECT 1 WHERE FALSE", 1136)
	c.fails("INSERT INTO t (nope) VALUES (3)", 1054, "id, d, day")
	c.fails("INSERT IGNORE INTO t (id) VALUES (3)", 1235)
	c.fails("REPLACE INTO t (id) VALUES (3)", 1235)
	c.fails("UPDATE t SET id = id * 2000000000", 1264)
	c.fails("DELETE FROM t WHERE nope = 1", 1054)

	c.exec("INSERT INTO t SELECT * FROM t WHERE FALSE")
	c.expect("SELECT id FROM t ORDER BY id", "1", "2")
	c.expect("SELECT COUNT(*) FROM db.t.snapshots", "1")
	require.Equal(t, files, s.parquetFiles())
}

func TestKilledStatementLeavesNothing(t *testing.T) {
	const stall = " WHERE IF(id = 3, GET_LOCK(CONCAT('at', id), 0) + SLEEP(1000 * id), 1)"
	for _, statement := range []string{"INSERT INTO t SELECT * FROM t", "UPDATE t SET id = 0", "DELETE FROM t"} {
		s := start(t)
		victim := s.connect()
		admin := s.connect()
		victim.exec("CREATE TABLE t (id int)")
		victim.exec("INSERT INTO t VALUES (1), (2), (3)")
		id := victim.text("SELECT CONNECTION_ID()")
		done := victim.background(statement + stall)
		admin.awaitLock("at3")
		admin.exec("KILL QUERY " + id)
		requireCode(t, <-done, 1317)

		victim.exec("INSERT INTO t VALUES (4)")
		victim.expect("SELECT id FROM t ORDER BY id", "1", "2", "3", "4")
		require.Len(t, s.parquetFiles(), 2)
	}
}

func TestUpdateRunsAgainAfterAConflict(t *testing.T) {
	for race, want := range map[string]string{"ALTER TABLE t COMPACT": "1", "UPDATE t SET n = n + 10 WHERE id = 1": "11"} {
		s := start(t)
		slow := s.connect()
		fast := s.connect()
		fast.exec("CREATE TABLE t (id int, n int)")
		fast.exec("INSERT INTO t VALUES (1, 0)")
		fast.exec("INSERT INTO t VALUES (2, 0)")
		fast.expect("SELECT GET_LOCK('gate', 0)", "1")
		done := slow.background("UPDATE t SET n = n + GET_LOCK('entered', 0) * GET_LOCK('gate', 1000) WHERE id = 1")
		fast.awaitLock("entered")
		fast.exec(race)
		fast.expect("SELECT RELEASE_LOCK('gate')", "1")
		require.NoError(t, <-done)
		fast.expect("SELECT n FROM t ORDER BY id", want, "0")
	}
}

func TestConcurrentUpdatesAllCount(t *testing.T) {
	const writers, rounds = 3, 5
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (n int)")
	c.exec("INSERT INTO t VALUES (0)")
	var group errgroup.Group
	for range writers {
		writer := s.connect("multiStatements=true")
		group.Go(func() error {
			_, err := writer.conn.ExecContext(t.Context(), strings.Repeat("UPDATE t SET n = n + 1;", rounds))
			return err
		})
	}
	require.NoError(t, group.Wait())
	c.expect("SELECT n FROM t", strconv.Itoa(writers*rounds))
}

func TestFiltersSkipOnlyFilesWithoutAMatch(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (i int, l long, s string, f double, d date, at timestamp, local datetime)")
	for _, row := range []string{
		"1, 9007199254740993, 'a', 'NaN', '2024-11-02', '2024-11-03 05:30:00Z', '2024-11-03 01:30:00'",
		"2, -1, 'A', 0.5, '2024-11-03', '2024-11-03 06:30:00Z', '2024-11-03 00:00:00'",
		"200, 200, '2', -1, '1969-12-31', '2024-11-03 06:10:00Z', '1969-12-31 23:59:59.5'",
		"NULL, NULL, NULL, NULL, NULL, NULL, NULL",
	} {
		c.exec("INSERT INTO t VALUES (" + row + ")")
	}
	c.exec("SET time_zone = 'America/New_York'")
	for _, filter := range []string{
		"i = 2", "2 > i", "i >= 1.5", "i < 3000000000", "i = '2'", "i IN (1, 200)", "i IN (1, NULL)", "i NOT IN (1)", "i <=> NULL",
		"i IS NULL", "i IS NOT NULL", "NOT (i > 1)", "i BETWEEN 2 AND 200", "i = 1 OR s LIKE 'A%'", "i = 1 AND s = 'a'", "i = l",
		"l = 9007199254740993", "l = 9007199254740992e0", "l < 18446744073709551615", "f > 1", "f < 1",
		"s = 'a'", "s > 'A'", "s = 2", "s IN ('a', '2')", "s = 'a' COLLATE utf8mb4_0900_ai_ci",
		"d = '2024-11-03'", "d < '2024-11-03 10:00:00'", "d >= '1969-12-31 10:00:00'", "d <= '1969-12-31 10:00:00'", "d IN ('2024-11-02')",
		"at = '2024-11-03 01:30:00'", "at > '2024-11-03 01:20:00'", "at < '2024-11-03 01:20:00'", "at >= DATE '2024-11-03'",
		"local = '2024-11-03'", "local > '1969-12-31 23:59:59'", "local < NOW()",
	} {
		// No hint can be made of a filter inside a function.
		want := c.rows("SELECT i FROM t WHERE IF(" + filter + ", 1, 0) ORDER BY i")
		c.expect("SELECT i FROM t WHERE "+filter+" ORDER BY i", want...)
		c.expect("SELECT x.i FROM t x WHERE "+filter+" ORDER BY i", want...)
	}
	c.expect("SELECT i, (SELECT COUNT(*) FROM t WHERE o.i = 2 OR t.i = 1) FROM t o WHERE i < 3 ORDER BY i", "1|1", "2|4")
	c.expect("SELECT a.i FROM t a LEFT JOIN t b ON a.i = b.i - 1 WHERE b.i IS NULL AND a.i > 0 ORDER BY 1", "2", "200")
}

func TestFiltersSkipFiles(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id long, s string, at timestamp)")
	c.exec("INSERT INTO t VALUES (1, 'a', '2024-01-01')")
	damaged := s.parquetFiles()[0]
	c.exec("INSERT INTO t VALUES (2, 'b', '2024-01-02')")
	require.NoError(t, os.Truncate(damaged, 20))

	for _, query := range []string{
		"SELECT id FROM t WHERE id = 2", "SELECT x.id FROM t x WHERE s IN ('b', 'c')", "SELECT id FROM t WHERE at > '2024-01-01 12:00'",
		"SELECT a.id FROM t a JOIN t b USING (s) WHERE a.id >= 2 AND b.id BETWEEN 2 AND 3",
		"SELECT (SELECT id FROM t WHERE id = 2)",
	} {
		c.expect(query, "2")
	}
	require.Equal(t, 1, c.exec("UPDATE t SET s = 'c' WHERE id = ?", 2))
	c.fails("SELECT id FROM t", 1877, filepath.Base(damaged))
}
