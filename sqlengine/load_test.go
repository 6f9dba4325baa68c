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
		"decimal commas":      {semicolons},
		"sep line":            {"sep=;\r\nid;name;price\n" + semicolons, "FIELDS TERMINATED BY ',' IGNORE 1 ROWS"},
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
		{cleanCSV + `4,x,"1,234"`, 1083, 5, "thousands"},
		{"1;x;1.234\n", 1083, 1, "thousands"},
		{"1\tC:\\temp\t1\n", 1083, 1, "ESCAPED BY"},
		{"1\t\"x\"\t1\n", 1083, 1, "ENCLOSED BY"},
		{"price,name,id\n1,x,2\n", 1083, 1, "file's order"},
		{"no,who,cost\n" + cleanCSV, 1366, 1, "IGNORE"},
		{"Prices\n" + cleanCSV, 1083, 1, "IGNORE"},
		{asUTF16(cleanCSV), 1083, 1, "utf16le"},
	} {
		c.fails(loadOf(t, bad.content, ""), bad.code, fmt.Sprintf("line %d of ", bad.line), bad.cause)
	}
	c.fails(loadOf(t, "1,31.01.2024\n2,2024-02-01\n", "(id, @day) SET name = STR_TO_DATE(@day, '%d.%m.%Y')"), 1083, "line 2 of ")
	c.fails(loadOf(t, "1,5\n2,five\n", "(id, @n) SET price = CAST(@n AS SIGNED)"), 1083, "line 2 of ")
	c.fails("LOAD DATA INFILE 'rows.csv' INTO TABLE t", 1290, "LOCAL")
	c.fails("LOAD DATA LOCAL INFILE 'rows.csv' REPLACE INTO TABLE t", 1235)
	c.fails(loadOf(t, cleanCSV, "CHARACTER SET klingon"), 1210, "klingon")
	require.Empty(t, s.parquetFiles())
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
