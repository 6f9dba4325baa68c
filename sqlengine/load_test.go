package sqlengine_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// loadOf returns a LOAD DATA of a file with the given content.
func loadOf(t *testing.T, content, clauses string) string {
	path := filepath.Join(t.TempDir(), "rows.csv")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return "LOAD DATA LOCAL INFILE '" + path + "' INTO TABLE t " + clauses
}

func asUTF16(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = binary.LittleEndian.AppendUint16(b, unit)
	}
	return string(b)
}

const (
	loadTable = "CREATE TABLE t (id int, name string, price decimal(9, 3))"
	cleanCSV  = "1,\"Zoë, \"\"Z\"\"\",1.5\n2,\"two\nlines\",2.125\n3,C:\\temp\\new,\n"
)

func TestLoadTakesCSVAsPeopleSaveIt(t *testing.T) {
	c := start(t).connect("allowAllFiles=true")
	c.exec(loadTable)
	ends := func(end string) string { return strings.NewReplacer("5\n", "5"+end, ",\n", ","+end).Replace(cleanCSV) }
	const semicolons = "1;\"Zoë, \"\"Z\"\"\";1,5\n2;\"two\nlines\";2,125\n3;C:\\temp\\new;\n"
	const reordered = "PRICE,Name,id\n1.5,\"Zoë, \"\"Z\"\"\",1\n2.125,\"two\nlines\",2\n,C:\\temp\\new,3\n"
	for name, file := range map[string][2]string{
		"clean":               {cleanCSV},
		"spelled out":         {"a,b,c\n" + cleanCSV, `FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' ESCAPED BY '"' LINES TERMINATED BY '\r\n' IGNORE 1 LINES`},
		"BOM and header":      {"\uFEFFID,Name,Price\n" + cleanCSV},
		"UTF-16":              {asUTF16("\uFEFF" + cleanCSV)},
		"UTF-16 without BOM":  {asUTF16(cleanCSV), "CHARACTER SET utf16le"},
		"Windows-1252":        {strings.Replace(cleanCSV, "ë", "\xeb", 1), "CHARACTER SET latin1"},
		"CRLF":                {ends("\r\n")},
		"CR":                  {ends("\r")},
		"no last line end":    {strings.TrimSuffix(cleanCSV, "\n")},
		"empty rows":          {"\n" + ends("\n,,\n \n")},
		"trailing separators": {ends(",,\n")},
		"typed with spaces":   {"id, name, price\n1, \"Zoë, \"\"Z\"\"\", 1.5\n2, \"two\nlines\", 2.125\n3, C:\\temp\\new, \n"},
		"some spaces":         {"id, name, price\n1, \"Zoë, \"\"Z\"\"\",1.5\n2,\"two\nlines\", 2.125\n3, C:\\temp\\new,\n"},
		"decimal commas":      {semicolons},
		"sep line":            {"sep=;\r\nid;name;price\n" + semicolons, "IGNORE 1 ROWS"},
		"clause and sep line": {"sep=;\r\n" + cleanCSV, "FIELDS TERMINATED BY ','"},
		"another order":       {reordered},
		"order, ignored":      {reordered, "IGNORE 1 LINES"},
		"order, listed":       {reordered, "(id, name, @price) SET price = NULLIF(@price, '')"},
		"extra fields":        {",id,note,name,price\n0,1,a\\\\b,\"Zoë, \"\"Z\"\"\",1.5\n1,2,,\"two\nlines\",2.125\n2,3,,C:\\temp\\new,\n"},
		"titles":              {"\"Q1\" prices; final\nExported,2024-01-31,\n,,\n" + reordered},
		"units under names":   {"Prices\nid,name,price\n,,EUR\n" + cleanCSV, "IGNORE 3 LINES"},
		"other names":         {"id,name,cost\n" + cleanCSV, "IGNORE 1 LINES"},
		"MySQL's format":      {"1\tZoë, \"Z\"\t1.5\n2\ttwo\\\nlines\t2.125\n3\tC:\\\\temp\\\\new\t\\N\n", `FIELDS ESCAPED BY '\\'`},
		"prefix": {
			"noise\n> 1||Zoë, \"Z\"||1.5$x> 2||two\nlines||2.125$> 3||C:\\temp\\new||NULL",
			`FIELDS TERMINATED BY 0x7c7c ENCLOSED BY '' ESCAPED BY '' LINES STARTING BY '> ' TERMINATED BY '$'`,
		},
		"variables": {
			"x,1500,\"Zoë, \"\"Z\"\"\",1\nx,2125,\"two\nlines\",2\nx,,C:\\temp\\new,3\n",
			"(@skip, @mils, name, id) SET price = CAST(NULLIF(@mils, '') AS SIGNED) / 1000",
		},
	} {
		c.exec("BEGIN")
		require.Equal(t, 3, c.exec(loadOf(t, file[0], file[1])), name)
		require.Equal(t, []string{`1|Zoë, "Z"|1.500`, "2|two\nlines|2.125", `3|C:\temp\new|NULL`}, c.rows("SELECT * FROM t ORDER BY id"), name)
		c.exec("ROLLBACK")
	}
}

func TestLoadNamesLineAndCause(t *testing.T) {
	s := start(t)
	c := s.connect("allowAllFiles=true")
	c.exec(loadTable)
	for _, bad := range []struct {
		content    string
		code, line int
		cause      string
	}{
		{cleanCSV + "4,x\n", 1083, 5, "2 fields"},
		{cleanCSV + "4,x,1,5\n", 1083, 5, "4 fields"},
		{cleanCSV + "4,1,5,\n", 1083, 5, "needs quotes"},
		{cleanCSV + "4,\"x,1\n5,y,2\n", 1083, 5, "never closed"},
		{cleanCSV + `4,"a \"b\"",1`, 1083, 5, "ESCAPED BY"},
		{cleanCSV + `4,a\\b,1`, 1083, 5, "ESCAPED BY"},
		{cleanCSV + `4, "x",1`, 1083, 5, "ENCLOSED BY"},
		{cleanCSV + "4,Zo\xeb,1", 1083, 5, "CHARACTER SET latin1"},
		{cleanCSV + "1.000,x,1", 1366, 5, "whole number"},
		{"1,x,2\n" + `4,x,"1,234"`, 1083, 2, "thousands"},
		{cleanCSV + "4,x,\"1,234\"\n5,x,\"1,5\"", 1083, 5, "thousands"},
		{cleanCSV + `4,x,"1,23.5"`, 1366, 5, "1,23.5"},
		{`"1,234",x,2`, 1366, 1, "thousands"},
		{"1;x;1.234\n", 1083, 1, "thousands"},
		{"1\tC:\\temp\t1\n", 1083, 1, "ESCAPED BY"},
		{"1\t\"x\"\t1\n", 1083, 1, "ENCLOSED BY"},
		{"Prices\nname,id,cost\nx,1,2\n", 1083, 2, "lacks price"},
		{"id,name\n1,x\n", 1083, 1, "(id, name)"},
		{"id,name,price,Price\n1,x,2,3\n", 1083, 1, "exactly one field for the column price"},
		{"1,x,2\nid,name,price\n" + cleanCSV, 1083, 1, "title or data"},
		{"1,x,\nid,name,price\n" + cleanCSV, 1083, 1, "title or data"},
		{"no,who,cost\n" + cleanCSV, 1366, 1, "IGNORE"},
		{"Prices\n" + cleanCSV, 1083, 1, "IGNORE"},
		{asUTF16(cleanCSV), 1083, 1, "utf16le"},
	} {
		c.fails(loadOf(t, bad.content, ""), bad.code, fmt.Sprintf("line %d of ", bad.line), bad.cause)
	}
	c.fails(loadOf(t, "price,name,id\n1,x,2\n", "IGNORE 1 LINES (id, name, price)"), 1083, "file's order")
	c.fails(loadOf(t, "1,31.01.2024\n2,2024-02-01\n", "(id, @day) SET name = STR_TO_DATE(@day, '%d.%m.%Y')"), 1083, "line 2 of ")
	c.fails(loadOf(t, "1,5\n2,five\n", "(id, @n) SET price = CAST(@n AS SIGNED)"), 1083, "line 2 of ")
	c.fails("LOAD DATA INFILE 'rows.csv' INTO TABLE t", 1290, "LOCAL")
	c.fails("LOAD DATA LOCAL INFILE 'rows.csv' REPLACE INTO TABLE t", 1235)
	c.fails(loadOf(t, cleanCSV, "CHARACTER SET klingon"), 1210, "klingon")
	require.Empty(t, s.parquetFiles())
}

func TestLoadSaysWhatItSkipped(t *testing.T) {
	c := start(t).connect("allowAllFiles=true")
	c.exec(loadTable)
	c.exec(loadOf(t, "Prices\n\nname;shop;id;price\nx;y;1;2\n", "(id, name)"))
	c.expect("SHOW WARNINGS",
		`Note|1105|fields of the header that go to no column were skipped: ["shop" "price"]`,
		"Note|1105|the row of column names was skipped",
		"Note|1105|title rows above the header were skipped: 1")

	// With one column, nothing tells a title from a value.
	c.exec(loadOf(t, "age\nname\n", "(name)"))
	c.expect("SELECT * FROM t ORDER BY name", "NULL|age|NULL", "NULL|name|NULL", "1|x|NULL")
}

func TestLoadReadsDatesAndNumbers(t *testing.T) {
	c := start(t).connect("allowAllFiles=true")
	c.exec("CREATE TABLE t (d date, ts timestamp_ntz, at time, n bigint, x decimal(12, 3))")
	// Each case has a column, its fields, and their values. A bar stands between rows.
	for _, test := range [][3]string{
		{"d", "2024/01/31|2024.1.5|2024-01-31", "2024-01-31|2024-01-05|2024-01-31"},
		{"d", "31 Jan 2024|1-FEB-2024|March 5, 2024|Jan. 2 2024", "2024-01-31|2024-02-01|2024-03-05|2024-01-02"},
		{"d", "01/02/2024|31/01/2024", "2024-02-01|2024-01-31"},
		{"d", "1/2/2024|1/31/2024", "2024-01-02|2024-01-31"},
		{"d", "03.03.2024", "2024-03-03"},
		{"ts", "1/31/2024 1:45 PM|2/1/2024 12:05:09 am", "2024-01-31 13:45:00|2024-02-01 00:05:09"},
		{"ts", "2024/01/31 13:45:10|2024-01-31T13:45:10+01:00", "2024-01-31 13:45:10|2024-01-31 12:45:10"},
		{"at", "1:45 PM|13:45:10", "13:45:00|13:45:10"},
		{"x", "1,234|1,234.50|−12,34,567.5", "1234.000|1234.500|-1234567.500"},
		{"x", "1.234|1.234,50|1\u00a0234,5", "1234.000|1234.500|1234.500"},
		{"x", "1.234|1'234.5", "1.234|1234.500"},
		{"n", "1,234|1,234,567|7.00", "1234|1234567|7"},
	} {
		column := test[0]
		c.exec("BEGIN")
		c.exec(loadOf(t, strings.ReplaceAll(test[1], "|", "\n"), "("+column+")"))
		got := strings.Join(c.rows("SELECT "+column+" FROM t"), "|")
		require.Equal(t, test[2], strings.ReplaceAll(got, ".000000", ""), test[1])
		c.exec("ROLLBACK")
	}

	c.fails(loadOf(t, "03/03/2024\n01/02/2024\n", "(d)"), 1083, "line 2 of ", "the day or the month", "STR_TO_DATE")
	c.fails(loadOf(t, "31/01/2024\n01/31/2024\n", "(d)"), 1083, "one order")
	c.fails(loadOf(t, "31/01/2024,01/02/2024\n", "(d, ts)"), 1083, "column ts", "the day or the month")
	c.fails(loadOf(t, "31/01/24\n", "(d)"), 1083, "century")
	c.fails(loadOf(t, "31 Feb 2024\n", "(d)"), 1366, "31 Feb 2024")
	late := "31/01/2024\n" + strings.Repeat("01/02/2024\n", 2000) + "01/31/2024\n"
	c.fails(loadOf(t, late, "(d)"), 1083, "line 2002 of ", "one order")
}

// Over 256 packets, so that their sequence number wraps to that of a command.
func TestLoadStreams(t *testing.T) {
	s := start(t)
	c := s.connect("allowAllFiles=true")
	other := s.connect()
	c.exec(loadTable)
	const rows = 20000
	long := strings.Repeat("1,"+strings.Repeat("\x16", 300)+",1\n", rows)
	require.Equal(t, rows, c.exec(loadOf(t, long, "")))
	c.fails(loadOf(t, cleanCSV+"x,y,z\n"+long, ""), 1366, "line 5")
	c.expect("SELECT COUNT(*), MIN(LENGTH(name)) FROM t", fmt.Sprint(rows, "|300"))

	file, feed := io.Pipe()
	mysql.RegisterReaderHandler(t.Name(), func() io.Reader { return file })
	id := c.text("SELECT CONNECTION_ID()")
	done := c.background("LOAD DATA LOCAL INFILE 'Reader::" + t.Name() + "' INTO TABLE t")
	_, err := io.WriteString(feed, long)
	require.NoError(t, err)
	other.exec("KILL " + id)
	require.NoError(t, feed.Close())
	require.Error(t, <-done)
	require.Eventually(t, func() bool { return len(other.rows("SHOW PROCESSLIST")) == 1 }, time.Minute, time.Millisecond)
	other.expect("SELECT COUNT(*) FROM t", fmt.Sprint(rows))
	require.Len(t, s.parquetFiles(), 1)
}

func TestInsertForms(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, name string)")
	c.exec("INSERT INTO t VALUES ()")
	c.exec("WITH v AS (SELECT 1, 'a') INSERT INTO t SELECT * FROM v")
	c.expect("SELECT * FROM t ORDER BY id", "NULL|NULL", "1|a")
	c.fails("INSERT INTO t (id) VALUES ()", 1136)
}
