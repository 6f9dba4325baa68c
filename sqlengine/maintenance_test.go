package sqlengine_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
)

// fragmented makes t, with three files in each of the partitions a, b and it's.
func fragmented(t *testing.T) (*server, *client) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id int, p string) PARTITIONED BY (p)")
	for i := range 3 {
		c.exec("INSERT INTO t VALUES (?, 'a'), (?, 'b'), (?, 'it''s')", i, 10+i, 20+i)
	}
	return s, c
}

func TestCompact(t *testing.T) {
	_, c := fragmented(t)
	c.exec("UPDATE t SET id = 13 WHERE id = 11")
	const allRows = "SELECT * FROM t ORDER BY id"
	before := c.rows(allRows)

	require.Len(t, c.rows("EXPLAIN ALTER TABLE t COMPACT"), 3)
	require.Len(t, c.rows("EXPLAIN ALTER TABLE t COMPACT ?", "full"), 3)
	c.expect("SELECT COUNT(*) FROM db.t.snapshots", "4")

	require.Equal(t, 3, c.exec("ALTER TABLE lake.db.t PARTITION (p = ?) COMPACT “Full” AND WAIT", "a"))
	require.Zero(t, c.exec("ALTER TABLE t COMPACT WHERE p = ?", "x' OR p > '"))
	c.exec("SET @p = 'it''s', @tier = 'full'")
	require.Equal(t, 3, c.exec("ALTER TABLE t COMPACT @tier WHERE p = @p AND id > ?", -1))
	require.Equal(t, 5, c.exec("OPTIMIZE TABLE t"), "four data files and a delete file")
	c.expect("SELECT content, COUNT(*) FROM db.`t$files` GROUP BY content", "0|3")
	c.expect("SELECT COUNT(*) FROM t$partitions", "3")
	require.Equal(t, before, c.rows(allRows))

	require.Zero(t, c.exec("ALTER TABLE t COMPACT"))
	require.Regexp(t, `^Note\|1105\|\w+`, c.text("SHOW WARNINGS"))
	c.expect("SELECT 1", "1")
	c.expect("SHOW WARNINGS")
}

func TestProcedures(t *testing.T) {
	s, c := fragmented(t)
	require.Regexp(t, `^3\|1\|\d+\|0\|0$`,
		c.text("CALL lake.system.rewrite_data_files(table => ?, options => map('min-input-files', ?), where => ?)", "db.t", "2", `p = "a"`))
	require.NotEmpty(t, c.rows("EXPLAIN CALL expire_snapshots('t', NOW() + INTERVAL 1 DAY)"))
	require.Len(t, s.parquetFiles(), 10)
	require.Regexp(t, `^3\|0\|0\|`, c.text("CALL system.expire_snapshots('t', NOW() + INTERVAL 1 DAY, 1)"))
	require.Len(t, s.parquetFiles(), 7)
	c.expect("CALL remove_orphan_files(table => 't', older_than => NOW() - INTERVAL 7 DAY)")
	require.Contains(t, c.text("SHOW WARNINGS"), "Note|")
	c.expect("SELECT COUNT(*) FROM t", "9")
}

func TestBadMaintenance(t *testing.T) {
	_, c := fragmented(t)
	c.fails("ALTER TABLE t COMPACT 'huge'", 1210, "huge", "minor", "major", "full")
	c.fails("ALTER TABLE t COMPACT ''", 1210, "minor")
	c.fails("ALTER TABLE t COMPACT @unset", 1210, "NULL")
	c.fails("ALTER TABLE t COMPACT WHERE nope = 1", 1054, "nope")
	c.fails("ALTER TABLE nope COMPACT", 1146, "nope")
	c.fails("CALL nope()", 1305, "expire_snapshots")
	c.fails("CALL other.system.expire_snapshots('t')", 1049, "lake")
	c.fails("CALL expire_snapshots('t', retain => 1)", 1210, "retain_last")
	c.fails("CALL expire_snapshots(NULL)", 1210, "table")
	c.fails("CALL expire_snapshots('t', 1 +)", 1064, "1 +")
	c.fails("CALL rewrite_data_files('t', options => map('nope', '1'))", 1210, "nope")
	c.fails("CALL remove_orphan_files('t', NOW())", 1290)
	_, err := c.try("CALL nope(?)", 1)
	requireCode(t, err, 1305)
	_, err = c.try("ALTER TABLE t COMPACT ? ?", 1, 2)
	requireCode(t, err, 1064)
	c.expect("SELECT COUNT(*) FROM db.t.snapshots", "3")
}

// echo returns its arguments with their Go types.
var echo = fakeProcedure("echo", []procedures.Param{
	{Name: "s", Type: procedures.String}, {Name: "b", Type: procedures.Bool}, {Name: "i", Type: procedures.Int},
	{Name: "l", Type: procedures.Long}, {Name: "at", Type: procedures.Timestamp}, {Name: "m", Type: procedures.StringMap},
	{Name: "strings", Type: procedures.StringArray}, {Name: "longs", Type: procedures.LongArray},
}, func(_ context.Context, env procedures.Env, args procedures.Args) (procedures.Result, error) {
	result := procedures.Result{Message: "in " + env.Now.Location().String(), Warnings: []string{"careful"}}
	for _, v := range args {
		if at, ok := v.(time.Time); ok && env.Now.Sub(at).Abs() < time.Second {
			v = "now"
		} else if ok {
			v = at.UTC().Format(time.RFC3339Nano)
		}
		result.Rows = append(result.Rows, []any{fmt.Sprintf("%T %v", v, v)})
	}
	return result, nil
})

func TestArguments(t *testing.T) {
	c := start(t, echo).connect()
	c.exec("SET @n = 9007199254740993, @m = map('a', 'b')")
	for arg, want := range map[string]string{
		"CONCAT('a', ', ', 'b')":                "string a, b",
		"NULL, TRUE":                            "bool true",
		"B => 0":                                "bool false",
		"i => -5":                               "int32 -5",
		"i => (SELECT 2 + 3)":                   "int32 5",
		"l => @n":                               "int64 9007199254740993",
		"m => map('a', 1, 'b', TRUE, 'c', 0.5)": "map[string]string map[a:1 b:true c:0.5]",
		"m => @m":                               "map[string]string map[a:b]",
		"m => map()":                            "map[string]string map[]",
		`m => '{"a": "b"}'`:                     "map[string]string map[a:b]",
		"strings => ARRAY('a', 'b')":            "[]string [a b]",
		"longs => ARRAY(1, 9223372036854775807, @n)":  "[]int64 [1 9223372036854775807 9007199254740993]",
		"at => TIMESTAMP '2024-01-31 12:00:00.5'":     "string 2024-01-31T12:00:00.5Z",
		"at => DATE '2024-01-31' - INTERVAL 1 DAY":    "string 2024-01-30T00:00:00Z",
		"at => TIMESTAMP '2024-01-31 12:00:00+02:00'": "string 2024-01-31T10:00:00Z",
	} {
		c.expect("CALL echo("+arg+")", want)
	}
	for arg, mentions := range map[string][]string{
		"s => 5":                     {"parameter s", "5", procedures.String.String()},
		"b => 2":                     {"parameter b", "TRUE or FALSE"},
		"i => 'many'":                {"parameter i", "'many'", procedures.Int.String()},
		"i => 1.5":                   {"parameter i", "1.5"},
		"i => 3000000000":            {"parameter i", "3000000000"},
		"at => 1700000000":           {"parameter at", "TIMESTAMP '"},
		"at => '2024-02-30'":         {"parameter at", "2024-02-30"},
		"at => '2024-01-31 and so'":  {"parameter at"},
		"m => 'a'":                   {"parameter m", "map("},
		"m => map('a', NULL)":        {"parameter m"},
		"m => map('a')":              {"pairs"},
		"m => map('a', 1, 'a', 2)":   {"distinct"},
		"longs => ARRAY(1, 'x')":     {"parameter longs"},
		"strings => map('a', 'b')":   {"parameter strings"},
		"strings => ARRAY(ARRAY(1))": {"parameter strings"},
	} {
		c.fails("CALL echo("+arg+")", 1210, mentions...)
	}
}

func TestMessagesAndWarnings(t *testing.T) {
	c := start(t, echo).connect()
	c.expect("CALL echo()")
	require.ElementsMatch(t, []string{"Warning|1105|careful", "Note|1105|in UTC"}, c.rows("SHOW WARNINGS"))
	c.expect("EXPLAIN CALL echo()", "planned")
	c.expect("SHOW WARNINGS", "Note|1105|would run")
}

func TestPrepareAndExecute(t *testing.T) {
	c := start(t, echo).connect()
	c.exec("SET @text = 'CALL system.echo(longs => ARRAY(?, ?))', @a = 1, @b = 2")
	c.exec("PREPARE p FROM @text")
	c.expect("EXECUTE p USING @a, @b", "[]int64 [1 2]")
	c.fails("EXECUTE p USING @a", 1210, "2 parameters")
	c.exec("DEALLOCATE PREPARE p")
	c.fails("EXECUTE p", 1243)
	c.fails("PREPARE p FROM 'EXECUTE p'", 1235)
	c.fails("PREPARE p FROM 'SELECT * FROM nope'", 1146)
	require.Equal(t, ":v1 x|2", c.text("SELECT ':v1 x', ? + 1 LIMIT ?", 1, 1))

	// Statements outlive the closing of others.
	kept, err := c.conn.PrepareContext(t.Context(), "CALL echo(?)")
	require.NoError(t, err)
	for i := range 5 {
		c.rows("SELECT ?", i)
		var got string
		require.NoError(t, kept.QueryRowContext(t.Context(), fmt.Sprint(i)).Scan(&got))
		require.Equal(t, fmt.Sprint("string ", i), got)
	}
	require.NoError(t, kept.Close())
}

func TestArgumentsAreInTheSessionZone(t *testing.T) {
	c := start(t, echo).connect()
	for zone, want := range map[string]string{
		"-03:30": "2024-07-01T15:30:00Z", "Asia/Tokyo": "2024-07-01T03:00:00Z", "America/New_York": "2024-07-01T16:00:00Z",
	} {
		c.exec("SET time_zone = ?", zone)
		c.expect("CALL echo(at => TIMESTAMP '2024-07-01 12:00:00')", "string "+want)
		require.Contains(t, c.text("SHOW WARNINGS"), "in "+zone)
		c.expect("CALL echo(at => NOW())", "string now")
		c.expect("CALL echo(at => CURRENT_TIMESTAMP(6) + INTERVAL 0 DAY)", "string now")
		c.expect("SELECT CURRENT_DATE = DATE(NOW())", "1")
	}
	c.fails("SET time_zone = 'Mars/Olympus'", 1210)
}

func TestAddedFilesCanBeQueriedAndCompacted(t *testing.T) {
	type point struct {
		X float32 `parquet:"x"`
	}
	type row struct {
		ID    int32            `parquet:"id"`
		At    time.Time        `parquet:"at,timestamp(millisecond)"`
		Tags  []string         `parquet:"tags,list"`
		Point point            `parquet:"point"`
		Sums  map[string]int64 `parquet:"sums"`
		Extra string           `parquet:"extra"`
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(dir+"/day=2024-05-01", 0o777))
	for i := range int32(2) {
		r := row{i, time.Unix(int64(i), 0), []string{"a"}, point{0.5}, map[string]int64{"k": 7}, "x"}
		require.NoError(t, parquet.WriteFile(fmt.Sprintf("%s/day=2024-05-01/%d.parquet", dir, i), []row{r}))
	}
	call := "CALL add_files('%s', '`parquet`.`file:" + dir + "/`')"
	c := start(t).connect()
	c.exec("CREATE TABLE strict (id long, name string NOT NULL, day date) PARTITIONED BY (day)")
	c.fails("EXPLAIN "+fmt.Sprintf(call, "strict"), 1210, "required column name")

	c.exec("CREATE TABLE t (id long, at timestamp, tags array<string>, point struct<x: double>, sums map<string, long>, day date) PARTITIONED BY (day)")
	c.expect(fmt.Sprintf(call, "t"), "2|1")
	require.Contains(t, c.text("SHOW WARNINGS"), "will drop: extra")
	const query = "SELECT * FROM t WHERE at > '1970-01-01 00:00:00'"
	const want = `1|1970-01-01 00:00:01.000000|["a"]|{"x": 0.5}|{"k": 7}|2024-05-01`
	c.expect(query, want)
	require.Equal(t, 2, c.exec("OPTIMIZE TABLE t"))
	c.expect(query, want)
}
