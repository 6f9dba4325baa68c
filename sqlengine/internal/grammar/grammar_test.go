package grammar

import (
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

var (
	lake = Options{Catalog: "lake"}
	t1   = TableName{Table: "t"}
	dbT  = TableName{Database: "db", Table: "t"}
)

var statements = map[string]Node{
	"ALTER TABLE t COMPACT":                          &Compact{Table: t1},
	"alter table db.t compact 'minor';":              &Compact{Table: dbT, Tier: "'minor'"},
	`ALTER TABLE Lake.db.t COMPACT "Major" AND WAIT`: &Compact{Table: dbT, Tier: "'Major'"},
	"ALTER TABLE t COMPACT‘full’":                    &Compact{Table: t1, Tier: "'full'"},
	"ALTER TABLE t COMPACT\u00a0“FULL”":              &Compact{Table: t1, Tier: "'FULL'"},
	"ALTER TABLE `a.b`.`t``x` COMPACT'full'":         &Compact{Table: TableName{"a.b", "t`x"}, Tier: "'full'"},
	"EXPLAIN OPTIMIZE TABLE db.t":                    &Compact{Table: dbT, Explain: true},
	"ALTER TABLE t COMPACT WHERE a = ';' /* ? */ AND b > 1 AND WAIT": &Compact{
		Table: t1, Where: Template{{Text: "a = ';' AND b > 1"}},
	},
	"ALTER TABLE t PARTITION (d = DATE '2024-01-01', b = ?) COMPACT ? WHERE a IN (?, @x)": &Compact{
		Table:     t1,
		Partition: []Argument{{"d", "DATE '2024-01-01'"}, {"b", ":v1"}},
		Tier:      ":v2",
		Where:     Template{{Text: "a IN ("}, {Hole: ":v3"}, {Text: ","}, {Hole: "@x"}, {Text: ")"}},
	},
	"CALL p":            &Call{Procedure: "p"},
	"CALL System.p()":   &Call{Procedure: "p"},
	"DESCRIBE CALL p()": &Call{Procedure: "p", Explain: true},
	"CALL lake.system.p('t', `where`=>?, options => map('a', ','), at => NOW() - INTERVAL 7 DAY)": &Call{
		Procedure: "p",
		Args:      []Argument{{"", "'t'"}, {"where", ":v1"}, {"options", "map('a', ',')"}, {"at", "NOW() - INTERVAL 7 DAY"}},
	},
	"OPTIMIZE db.t REWRITE DATA USING BIN_PACK WHERE a = 1": &Compact{Table: dbT, Athena: true, Where: Template{{Text: "a = 1"}}},
	"EXPLAIN ALTER TABLE t EXECUTE optimize(file_size_threshold => ?) WHERE a = 1": &Command{
		Explain: true, Table: t1, Name: "optimize", Args: []Argument{{"file_size_threshold", ":v1"}}, Where: Template{{Text: "a = 1"}},
	},
	"ALTER TABLE t CREATE OR REPLACE BRANCH b AS OF VERSION 7 RETAIN 1 HOURS WITH SNAPSHOT RETENTION 2 SNAPSHOTS 3 minutes": &Ref{
		Table: t1, Name: "b", Create: true, Replace: true, Snapshot: "7", MaxRefAgeMs: 3_600_000, MinSnapshotsToKeep: 2, MaxSnapshotAgeMs: 180_000,
	},
	"ALTER TABLE t CREATE TAG IF NOT EXISTS `v-1`":              &Ref{Table: t1, Name: "v-1", Tag: true, Create: true, Optional: true},
	"ALTER TABLE t DROP BRANCH IF EXISTS b":                     &Ref{Table: t1, Name: "b", Drop: true, Optional: true},
	"help 'maintain'":                                           &Help{Topic: "maintain"},
	"ALTER TABLE t WRITE ORDERED BY a DESC, bucket(4, `b`)":     &WriteOrder{Table: t1, Order: "a DESC, bucket(4, `b`)"},
	"ALTER TABLE t WRITE UNORDERED":                             &WriteOrder{Table: t1},
	"CREATE OR REPLACE TEMP VIEW v AS SELECT * FROM db.t.files": &CreateView{Name: "v", Query: "SELECT * FROM `db`.`t$files`", Replace: true},
	"DROP VIEW IF EXISTS v":                                     &DropView{Name: "v", IfExists: true},
	"CREATE SCHEMA IF NOT EXISTS lake.db":                       &CreateDatabase{Name: "db", IfNotExists: true},
	"DROP NAMESPACE IF EXISTS db CASCADE":                       &DropDatabase{Name: "db", IfExists: true, Cascade: true},
	"DROP TABLE IF EXISTS 2024_t":                               &DropTable{Tables: []TableName{{Table: "2024_t"}}, IfExists: true},
	"SHOW TBLPROPERTIES db.t ('a.b')":                           &ShowProperties{Table: dbT, Key: "a.b"},
	"ALTER TABLE t UNSET TBLPROPERTIES (a)":                     &UnsetProperties{Table: t1, Keys: []string{"a"}},
	`ALTER TABLE t SET TBLPROPERTIES ('a' = 'it''s\n', b.c 0.5, 'd' = TRUE, e = -1)`: &SetProperties{
		Table: t1, Properties: map[string]string{"a": "it's\n", "b.c": "0.5", "d": "true", "e": "-1"},
	},
	"ALTER TABLE t COMPACT WHERE a = 1 ASYNC":  &Compact{Table: t1, Where: Template{{Text: "a = 1"}}, Async: true},
	"SHOW COMPACTIONS db.t":                    &ShowCompactions{Table: &dbT},
	"ABORT COMPACTIONS 1 2, ? @x":              &AbortCompactions{IDs: []Expr{"1", "2", ":v1", "@x"}},
	"ALTER SCHEMA db UNSET PROPERTIES (a.b-c)": &AlterDatabase{Name: "db", Unset: []string{"a.b-c"}},
	"SET NAMES utf8, GLOBAL sinter.a-b.c = 1-2, x = 1, @@compaction_a = on, 'holodesk.a' := DEFAULT": &Set{
		Assignments: []Assignment{{Variable{"sinter.a-b.c", true}, "1-2"}, {Variable{"compaction_a", false}, "'on'"}, {Variable{"holodesk.a", true}, ""}},
		Others:      &Ordinary{Verb: "SET", SQL: "SET NAMES utf8, global x = 1"},
	},
	"PREPARE s FROM 'CALL p(?)'": &Prepare{Name: "s", Text: "'CALL p(?)'"},
	"EXECUTE s USING @a, @b":     &Execute{Name: "s", Using: []Expr{"@a", "@b"}},
	"DROP PREPARE s":             &Deallocate{Name: "s"},
}

func TestStatements(t *testing.T) {
	for sql, want := range statements {
		stmt, rest, err := Parse(sql, lake)
		require.NoError(t, err, sql)
		require.Equal(t, want, stmt.Node, sql)
		require.Empty(t, rest, sql)
	}
}

var ordinary = map[string]string{
	"SELECT * FROM db.t.snapshots s":                  "SELECT * FROM `db`.`t$snapshots` s",
	"SELECT * FROM db.t$files, lake.db.t.Files":       "SELECT * FROM db.`t$files`, `db`.`t$files`",
	"SELECT db.t.a FROM lake.db.t JOIN (lake.db.u)":   "SELECT db.t.a FROM `db`.`t` JOIN ( `db`.`u`)",
	"SELECT * FROM lake.t.files":                      "SELECT * FROM `lake`.`t$files`",
	"SELECT EXTRACT(DAY FROM db.t.a), db.t.b FROM t":  "SELECT EXTRACT(DAY FROM db.t.a), db.t.b FROM t",
	"SELECT 1 FROM t ORDER BY a DESC, db.t.b":         "SELECT 1 FROM t ORDER BY a DESC, db.t.b",
	"UPDATE lake.db.t SET a = 1, db.t.b = 2":          "UPDATE `db`.`t` SET a = 1, db.t.b = 2",
	"SELECT @@sinter.a-b-1, @@compaction_a-b, @@a-b":  "SELECT coalesce(`@@sinter.a-b`)-1, coalesce(`@@compaction_a`)-b, @@a-b",
	"SET SESSION TRANSACTION READ ONLY, ":             "SET SESSION TRANSACTION READ ONLY,",
	"DESC db.t.files":                                 "DESC `db`.`t$files`",
	"UPDATE t SET a = a--1 WHERE b = 2 -- note":       "UPDATE t SET a = a- -1 WHERE b = 2",
	"DELETE FROM t // WHERE a = 1":                    "DELETE FROM t / / WHERE a = 1",
	"/*!40101 SET NAMES utf8 */":                      "SET NAMES utf8",
	"SELECT größe, x'0aff', 1.5e-3, ':v1 ?' LIMIT?,?": "SELECT `größe`, x'0aff', 1.5e-3, ':v1 ?' LIMIT :v1,:v2",
}

func TestOrdinarySQL(t *testing.T) {
	for sql, want := range ordinary {
		stmt, _, err := Parse(sql, lake)
		require.NoError(t, err, sql)
		require.Equal(t, want, stmt.Node.(*Ordinary).SQL)
	}
	stmt, _, err := Parse(`SELECT "a\" FROM t`, Options{AnsiQuotes: true})
	require.NoError(t, err)
	require.Equal(t, "SELECT `a\\` FROM t", stmt.Node.(*Ordinary).SQL)
}

const createTable = `CREATE TABLE IF NOT EXISTS db.t (
	id long NOT NULL COMMENT 'the key', key varchar(9), price decimal(9, 2), at timestamp, local datetime(6),
	ok tinyint(1), nested map<string, array<struct<a: int NOT NULL, b binary(4)>>>
) USING iceberg COMMENT 'c'
PARTITIONED BY (key, days(at), truncate(4, key), bucket(price, 2), region string)
CLUSTERED BY (id) INTO 8 BUCKETS TBLPROPERTIES ('format-version' = '3')`

func TestCreateTable(t *testing.T) {
	stmt, _, err := Parse(createTable, lake)
	require.NoError(t, err)
	n := stmt.Node.(*CreateTable)
	element := &iceberg.StructType{FieldList: []iceberg.NestedField{
		{ID: 11, Name: "a", Type: iceberg.Int32Type{}, Required: true},
		{ID: 12, Name: "b", Type: iceberg.FixedTypeOf(4)},
	}}
	require.Equal(t, []iceberg.NestedField{
		{ID: 1, Name: "id", Type: iceberg.Int64Type{}, Required: true, Doc: "the key"},
		{ID: 2, Name: "key", Type: iceberg.StringType{}},
		{ID: 3, Name: "price", Type: iceberg.DecimalTypeOf(9, 2)},
		{ID: 4, Name: "at", Type: iceberg.TimestampTzType{}},
		{ID: 5, Name: "local", Type: iceberg.TimestampType{}},
		{ID: 6, Name: "ok", Type: iceberg.BooleanType{}},
		{ID: 7, Name: "nested", Type: &iceberg.MapType{
			KeyID: 8, KeyType: iceberg.StringType{}, ValueID: 9, ValueType: &iceberg.ListType{ElementID: 10, Element: element},
		}},
		{ID: 13, Name: "region", Type: iceberg.StringType{}},
	}, n.Columns)
	require.Equal(t, []PartitionField{
		{Column: "key", Transform: iceberg.IdentityTransform{}}, {Column: "at", Transform: iceberg.DayTransform{}}, {Column: "key", Transform: iceberg.TruncateTransform{Width: 4}},
		{Column: "price", Transform: bucket(2)}, {Column: "region", Transform: iceberg.IdentityTransform{}}, {Column: "id", Transform: bucket(8)},
	}, n.PartitionBy)
	require.Equal(t, map[string]string{"comment": "c", "format-version": "3"}, n.Properties)
	require.Equal(t, []string{`column "key": Iceberg has no varchar(9), so it is a string of any length`}, n.Warnings)
}

func TestSyntaxErrors(t *testing.T) {
	for sql, want := range map[string]string{
		"ALTER TABLE t\nCOMPACT full":           "near 'full' at line 2: expected a tier in quotes",
		"ALTER TABLE t COMPACT 'full' 'minor'":  "expected the end of the statement",
		"ALTER TABLE t COMPACT WHERE AND WAIT":  "expected a predicate",
		"ALTER TABLE t COMPACT WHERE a = ‘x’":   "use straight quotes, as in 'x'",
		"ALTER TABLE t PARTITION (a) COMPACT":   "expected =",
		"ALTER TABLE t PARTITION (a =) COMPACT": "expected a value",
		"ALTER TABLE t COMPACT ASYNC AND WAIT":  "expected the end of the statement",
		"ABORT COMPACTIONS 1.5":                 "expected a job's id",
		"SET sinter.a = 1,":                     "expected a value",
		"SET GLOBAL sinter.a 1":                 "expected =",
		"CALL p(table = 't')":                   "expected =>",
		"CALL p('t'":                            "at the end of the statement: expected a comma or a closing parenthesis",
		"CALL p('t":                             "the quote is never closed",
		"SELECT 1 /* note":                      "the comment is never closed",
		"SELECT x'no'":                          "expected hexadecimal",
		"S\x00E\x00":                            "must be UTF-8",
		"CREATE TABLE t ()":                     "expected a column's name",
	} {
		_, _, err := Parse(sql, lake)
		var syntax *SyntaxError
		require.ErrorAs(t, err, &syntax, sql)
		require.ErrorContains(t, err, want, sql)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		sql  string
		kind error
		want string
	}{
		{"ALTER DATABASE db CHARACTER SET utf8", fault.ErrUnsupported, "expected SET PROPERTIES"},
		{"ALTER TABLE other.db.t COMPACT", fault.ErrNoNamespace, `this one is named "lake"`},
		{"ALTER TABLE a.b.c.d COMPACT", fault.ErrInvalid, "too many parts"},
		{"CALL other.system.p()", fault.ErrNoNamespace, `unknown catalog "other"`},
		{"CALL db.p()", fault.ErrNoProcedure, "namespace system"},
		{"EXPLAIN ALTER TABLE t UNSET TBLPROPERTIES (a)", fault.ErrUnsupported, "EXPLAIN"},
		{"CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET @a = 1", fault.ErrUnsupported, "CREATE TRIGGER"},
		{"CREATE TABLE t (a int DEFAULT NOW())", fault.ErrUnsupported, "DEFAULT"},
		{"CREATE TABLE t (a point)", fault.ErrUnsupported, "the types are"},
		{"CREATE TABLE t (a int) USING parquet", fault.ErrUnsupported, "USING iceberg"},
		{"CREATE TABLE t (a int, A int)", fault.ErrInvalid, "twice"},
		{"CREATE TABLE t (a decimal(39))", fault.ErrInvalid, "from 1 to 38"},
		{"CREATE TABLE t (a int) PARTITIONED BY (bucket(0, a))", fault.ErrInvalid, "buckets"},
		{"CREATE TABLE t (a date) PARTITIONED BY (week(a))", fault.ErrInvalid, "the transforms are"},
		{"CREATE TABLE t (a int) TBLPROPERTIES (a = 1, a = 2)", fault.ErrInvalid, "twice"},
		{"ALTER TABLE t WRITE LOCALLY ORDERED BY a", fault.ErrUnsupported, "use WRITE ORDERED BY"},
		{"ALTER TABLE t WRITE ORDERED BY a DISTRIBUTED BY PARTITION", fault.ErrUnsupported, "use WRITE ORDERED BY"},
		{"CREATE VIEW v AS SELECT 1", fault.ErrUnsupported, "TEMPORARY VIEW"},
		{"CREATE TEMPORARY VIEW v AS SELECT ?", fault.ErrUnsupported, "parameters"},
		{"SELECT " + strings.Repeat("!", 5000) + "1", ErrTooComplex, "tokens"},
		{"SELECT " + strings.Repeat("f(1, 2) + ", 5000) + "1", ErrTooComplex, "tokens"},
		{"SELECT /*! " + strings.Repeat("NOT ", 5000) + "*/ 1", ErrTooComplex, "tokens"},
		{"SELECT " + strings.Repeat("(", 101), ErrTooComplex, "parentheses"},
		{"SELECT 1, 2" + strings.Repeat(" UNION SELECT 1, 2", 501), ErrTooComplex, "queries"},
		{"SELECT 1 FROM t" + strings.Repeat(", t", 501), ErrTooComplex, "tables"},
		{"CREATE TABLE t (a " + strings.Repeat("map<int, ", 200), ErrTooComplex, "nested types"},
	} {
		_, _, err := Parse(c.sql, lake)
		require.ErrorIs(t, err, c.kind, "%.80s", c.sql)
		require.ErrorContains(t, err, c.want, "%.80s", c.sql)
	}
}

func TestLongListsAreWithinTheLimits(t *testing.T) {
	stmt, _, err := Parse("INSERT INTO t VALUES (?)"+strings.Repeat(", (1 IN (1, 2))", 100_000), lake)
	require.NoError(t, err)
	require.Equal(t, 1, stmt.Params)
}

func TestScript(t *testing.T) {
	script := "\uFEFF-- one; two\r\nSELECT ';';;\r\n# three;\r\nSELECT `;` /* ; */ ;CALL p\r\n-- the end"
	var texts []string
	for script != "" {
		stmt, rest, err := Parse(script, lake)
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(script[stmt.Offset:], stmt.Text))
		texts = append(texts, stmt.Text)
		script = rest
	}
	require.Equal(t, []string{"SELECT ';'", "SELECT `;` /* ; */", "CALL p\r\n-- the end"}, texts)

	stmt, rest, err := Parse(" ; -- nothing", lake)
	require.NoError(t, err)
	require.Nil(t, stmt.Node)
	require.Empty(t, rest)
}

func FuzzParse(f *testing.F) {
	f.Add(createTable)
	for sql := range statements {
		f.Add(sql)
	}
	for sql := range ordinary {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, script string) {
		stmt, rest, err := Parse(script, lake)
		require.LessOrEqual(t, stmt.Offset+len(stmt.Text)+len(rest), len(script))
		if err != nil {
			require.Nil(t, stmt.Node)
			return
		}
		// What goes on to another parser hides no second statement.
		if n, ok := stmt.Node.(*Ordinary); ok {
			s := newScript(n.SQL, Options{})
			_, err := s.nextStatement()
			require.NoError(t, err, n.SQL)
			require.Equal(t, len(n.SQL), s.lexer.Offset(), n.SQL)
		}
	})
}

func FuzzQuote(f *testing.F) {
	f.Add(`it's \' \% "` + "\x00`")
	f.Fuzz(func(t *testing.T, s string) {
		for _, quoted := range []string{sqltext.String(s), sqltext.QuoteName(s)} {
			tokens, err := newScript(quoted, Options{}).nextStatement()
			require.NoError(t, err)
			require.Len(t, tokens, 1)
			require.Equal(t, s, tokens[0].Value())
		}
	})
}

func BenchmarkParseLargeInsert(b *testing.B) {
	const row = `(123456, 'a customer''s name', -98.76, NULL, '2024-01-31 10:00:00', "größe\n")`
	insert := "INSERT INTO t VALUES " + row + strings.Repeat(", "+row, 10_000)
	b.SetBytes(int64(len(insert)))
	for b.Loop() {
		_, _, err := Parse(insert, lake)
		require.NoError(b, err)
	}
}
