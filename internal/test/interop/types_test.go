//go:build interop

package interop

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// A primitive is a type with the values at its edges. Bytes are hexadecimal.
type primitive struct {
	name, typ string
	inSpark   string // the type's name there, if it differs
	values    []string
}

var (
	nines      = strings.Repeat("9", 38)
	primitives = []primitive{
		{"bool", "boolean", "", []string{"true", "false"}},
		{"int", "int", "", []string{"-2147483648", "2147483647", "0", "-1"}},
		{"long", "bigint", "", []string{"-9223372036854775808", "9223372036854775807", "9007199254740993", "0"}},
		{"float", "float", "", []string{"NaN", "Infinity", "-Infinity", "-0.0", "0.0", "0.1", "3.4028235e38", "1e-45"}},
		{"double", "double", "", []string{"-0.0", "0.0", "NaN", "Infinity", "-Infinity", "0.1", "1.7976931348623157e308", "5e-324"}},
		{"dec9", "decimal(9, 2)", "", []string{"9999999.99", "-9999999.99", "0.00", "-0.01", "1.28"}},
		{"dec18", "decimal(18, 6)", "", []string{"999999999999.999999", "-999999999999.999999", "0.000001"}},
		{"dec38", "decimal(38, 0)", "", []string{nines, "-" + nines, "0", "-1", "18446744073709551616"}},
		{"fraction", "decimal(38, 38)", "", []string{"0." + nines, "-0." + nines, "0." + strings.Repeat("0", 37) + "1"}},
		{"string", "string", "", []string{"", "naïve 漢字 😀", " a/b=c%20+ ", "it's \"q\" \\ \t\n", "null", strings.Repeat("\U0010FFFF", 17)}},
		{"binary", "binary", "", []string{"", "00", "ff00fe80", strings.Repeat("ff", 17)}},
		{"fixed", "fixed(3)", "binary", []string{"000000", "ffffff", "80007f"}},
		{"uuid", "uuid", "string", []string{
			"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", "f79c3e09-677c-4bbd-a479-3f349cb785e7",
		}},
		{"date", "date", "", []string{"0001-01-01", "9999-12-31", "1969-12-31", "1970-01-01", "1582-10-10", "2024-02-29"}},
		// Berlin skipped 02:30 on the day in March, and had it twice on that in October.
		{"wall", "timestamp_ntz", "", []string{
			"0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999", "1582-10-10 12:00:00", "2024-03-31 02:30:00",
		}},
		{"instant", "timestamp", "", []string{
			"0001-01-01 00:00:00+00:00", "9999-12-31 23:59:59.999999+00:00", "1969-12-31 23:59:59.999999+00:00", "1880-01-01 00:00:00+00:00",
			"2024-10-27 02:30:00+02:00", "2024-10-27 02:30:00+01:00", "2024-03-31 03:00:00+02:00",
		}},
	}
	timeOfDay   = []primitive{{"time", "time", "", []string{"00:00:00", "23:59:59.999999", "12:00:00.000001"}}}
	nanoseconds = []primitive{
		{"wall", "timestamp_ns", "", []string{"1677-09-22 00:00:00.000000001", "2262-04-11 23:47:16.854775807", "1969-12-31 23:59:59.999999999"}},
		{"instant", "timestamptz_ns", "", []string{"1969-12-31 23:59:59.999999999+00:00", "2024-10-27 02:30:00.000000001+01:00"}},
	}
)

func (p primitive) floatBits() int { return map[string]int{"float": 32, "double": 64}[p.typ] }
func (p primitive) isBytes() bool  { return cmp.Or(p.inSpark, p.typ) == "binary" }

// A column holds a primitive's values, either as they are or in every kind of nested type.
type column struct {
	primitive
	nested bool
}

const (
	valueRows = 8
	typeRows  = valueRows + 3 // and those with NULLs
)

func columnsOf(all []primitive, nested bool) (columns []column) {
	for _, p := range all {
		columns = append(columns, column{p, nested})
	}
	return columns
}

func (c column) title() string { return map[bool]string{false: "c_", true: "n_"}[c.nested] + c.name }

func (c column) definition(leaf string) string {
	if !c.nested {
		return leaf
	}
	return fmt.Sprintf("struct<f: %s, l: array<%[1]s>, k: map<%[1]s, %[1]s>, deep: array<struct<m: map<string, array<%[1]s>>>>>", leaf)
}

func (c column) value(row int) any {
	var v any
	if row < valueRows {
		v = c.values[row%len(c.values)]
	}
	switch {
	case !c.nested, row == valueRows:
		return v
	case row == valueRows+1:
		// PyIceberg makes an empty list of a NULL list of structs.
		return object{"f": nil, "l": nil, "k": nil, "deep": []any{}}
	case row == valueRows+2:
		return object{"f": nil, "l": []any{}, "k": object{}, "deep": []any{}}
	}
	deep := []any{nil, object{"m": nil}, object{"m": object{}}, object{"m": object{"a": nil, "b": []any{}, "c": []any{nil, v}}}}
	key := v.(string)
	if key == "-0.0" { // Spark drops the sign of such a key.
		key = "0.0"
	}
	return object{"f": v, "l": []any{v, nil, v}, "k": object{key: v}, "deep": deep}
}

func quoted(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\t", `\t`).Replace(text) + "'"
}

func (c column) sinterLiteral(v any) string {
	switch {
	case v == nil:
		return "NULL"
	case c.nested:
		return quoted(jsonText(v))
	case c.isBytes():
		return "x" + quoted(v.(string))
	}
	return quoted(v.(string))
}

func (c column) sparkLiteral(v any) string {
	return "CAST(" + c.sparkValue(v, "") + " AS " + c.definition(cmp.Or(c.inSpark, c.typ)) + ")"
}

// sparkValue spells a value, which is that of the named field.
func (c column) sparkValue(v any, field string) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case []any:
		if field == "deep" && len(v) > 0 { // Spark cannot infer one type for these elements.
			return "array(NULL, " + strings.Join(each(v[1:], func(e any) string {
				return fmt.Sprintf("CAST(%s AS struct<m: map<string, array<%s>>>)", c.sparkValue(e, ""), cmp.Or(c.inSpark, c.typ))
			}), ", ") + ")"
		}
		return "array(" + strings.Join(each(v, func(e any) string { return c.sparkValue(e, "") }), ", ") + ")"
	case object:
		function := "map"
		names := keys(v)
		key := quoted
		if field == "k" {
			key = func(k string) string { return c.sparkValue(k, "") }
		} else if field != "m" {
			function = "named_struct"
			if _, outer := v["f"]; outer {
				names = []string{"f", "l", "k", "deep"}
			}
		}
		return function + "(" + strings.Join(each(names, func(k string) string { return key(k) + ", " + c.sparkValue(v[k], k) }), ", ") + ")"
	}
	if c.isBytes() {
		return "unhex(" + quoted(v.(string)) + ")"
	}
	return "CAST(" + quoted(v.(string)) + " AS " + cmp.Or(c.inSpark, c.typ) + ")"
}

// An engine writes and reads all rows of a table of columns.
type engine struct {
	name  string
	write func(tb *table, columns []column, rows []object)
	read  func(tb *table, columns []column) textRows
}

func insertStatement(columns []column, rows []object, literal func(column, any) string) string {
	return "INSERT INTO $t VALUES " + strings.Join(each(rows, func(row object) string {
		values := each(columns, func(c column) string { return literal(c, row[c.title()]) })
		return fmt.Sprintf("(%s, %s)", row["id"], strings.Join(values, ", "))
	}), ", ")
}

var (
	bySinter = engine{"Sinter", func(tb *table, columns []column, rows []object) {
		tb.sinter("SET time_zone = 'Europe/Berlin';\n" + insertStatement(columns, rows, column.sinterLiteral))
	}, func(tb *table, columns []column) textRows {
		read := tb.sinterText("SELECT * FROM $t")
		for _, row := range read.Rows {
			for _, c := range columns {
				if raw, ok := row[c.title()].(string); ok && c.isBytes() {
					row[c.title()] = hex.EncodeToString([]byte(raw))
				}
			}
		}
		return read
	}}
	bySpark = engine{"Spark", func(tb *table, columns []column, rows []object) {
		tb.spark(insertStatement(columns, rows, column.sparkLiteral))
	}, func(tb *table, _ []column) textRows { return tb.sparkText("SELECT * FROM $t") }}
	byPyIceberg = engine{"PyIceberg", func(tb *table, _ []column, rows []object) {
		tb.call("pyiceberg_append_text", peers.Args{"rows": rows}, nil)
	}, func(tb *table, _ []column) (rows textRows) {
		tb.call("pyiceberg_rows_as_text", peers.Args{}, &rows)
		return rows
	}}
)

// An exchange has each engine append the same values, and find the others', before and after a compaction.
type exchange struct {
	name        string
	version     int
	columns     []column
	partitioned bool // by the identity of every column
	// Spark takes part in full or not at all. PyIceberg always reads.
	spark, pyWrites bool
}

func TestTypes(t *testing.T) {
	t.Parallel()
	flat := func(p []primitive) []column { return columnsOf(p, false) }
	nested := func(p []primitive) []column { return columnsOf(p, true) }
	// PyIceberg cannot group rows by a UUID. Floats are left to Spark, since NaN equals no partition.
	groupable := slices.DeleteFunc(slices.Clone(primitives), func(p primitive) bool { return p.typ == "uuid" || p.floatBits() > 0 })
	// PyIceberg cannot read a fixed partition value that Spark has written.
	unfixed := slices.DeleteFunc(slices.Clone(primitives), func(p primitive) bool { return p.name == "fixed" })
	for _, e := range []exchange{
		{name: "values", version: 2, columns: flat(primitives), spark: true, pyWrites: true},
		{name: "nested", version: 2, columns: nested(primitives), spark: true, pyWrites: true},
		{name: "partitions", version: 2, columns: flat(unfixed), partitioned: true, spark: true},
		{name: "PyIceberg's partitions", version: 2, columns: flat(append(groupable, timeOfDay...)), partitioned: true, pyWrites: true},
		{name: "time", version: 2, columns: append(flat(timeOfDay), nested(timeOfDay)...), pyWrites: true},
		// Only JSON shows all nine digits.
		{name: "nanoseconds", version: 3, columns: nested(nanoseconds)},
	} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			e.run(t)
		})
	}
}

// Java writes and expects a length before a fixed partition value, which its manifest's schema does not allow.
// A reader that misses it goes astray at once, unless the value's last byte has the high bit.
func TestFixedPartitionValues(t *testing.T) {
	t.Parallel()
	tb := nameTable(t, 2)
	tb.sinter("CREATE TABLE $t (id int, f fixed(2)) PARTITIONED BY (f)")
	tb.sinter("INSERT INTO $t VALUES (1, x'0102'), (2, x'0482')")
	tb.spark("INSERT INTO $t VALUES (3, x'0102'), (4, NULL)")
	tb.spark("INSERT INTO $t VALUES (5, x'0482')")

	const query = "SELECT id, hex(f) FROM $t WHERE f IS NOT NULL ORDER BY id"
	want := [][]string{{"1", "0102"}, {"2", "0482"}, {"3", "0102"}, {"5", "0482"}}
	require.Equal(t, want, tb.sinter(query).Rows)
	tb.sinter("ALTER TABLE $t COMPACT", call("rewrite_manifests"))
	require.Equal(t, want, tb.spark(query).Rows)
	require.Len(t, tb.spark("SELECT file_path FROM $t.files").Rows, 3)
}

func (e exchange) run(t *testing.T) {
	tb := nameTable(t, e.version)
	definition := "(id int, " + strings.Join(each(e.columns, func(c column) string { return c.title() + " " + c.definition(c.typ) }), ", ") + ")"
	if e.partitioned {
		definition += " PARTITIONED BY (" + strings.Join(each(e.columns, column.title), ", ") + ")"
	}
	tb.sinter(fmt.Sprintf("CREATE TABLE $t %s TBLPROPERTIES ('format-version' = '%d')", definition, e.version))

	var writers []engine
	write := func(writer engine) {
		rows := make([]object, typeRows)
		for i := range rows {
			rows[i] = object{"id": strconv.Itoa(len(writers)*typeRows + i)}
			for _, c := range e.columns {
				rows[i][c.title()] = c.value(i)
			}
		}
		writer.write(tb, e.columns, rows)
		writers = append(writers, writer)
	}
	readers := []engine{bySinter, byPyIceberg}
	write(bySinter)
	write(bySinter) // So that every partition has files to merge.
	if e.spark {
		readers = append(readers, bySpark)
		write(bySpark)
	}
	e.check(tb, writers, readers, "")
	if e.pyWrites { // Spark's vectorized reader fails on pyarrow's booleans.
		write(byPyIceberg)
		e.check(tb, writers, readers[:1], "")
	}
	before := tb.sinter("SELECT file_path FROM $t.files").Column("file_path")
	tb.sinter("CALL rewrite_data_files('$t', options => map('rewrite-all', 'true'))")
	require.Equal(t, before, without(before, tb.sinter("SELECT file_path FROM $t.files").Column("file_path")), "every file is rewritten")
	e.check(tb, writers, readers, " and Sinter compacted")
}

func (e exchange) check(tb *table, writers, readers []engine, then string) {
	for _, reader := range readers {
		var ids []int
		var wrong []string
		for _, row := range reader.read(tb, e.columns).Rows {
			id, err := strconv.Atoi(row["id"].(string))
			require.NoError(tb.t, err)
			ids = append(ids, id)
			for _, c := range e.columns {
				want := jsonText(canonical(c.value(id%typeRows), c.floatBits()))
				got := jsonText(canonical(row[c.title()], c.floatBits()))
				if want != got {
					wrong = append(wrong, fmt.Sprintf("%s: %s wrote%s %s, and %s read %s", c.title(), writers[id/typeRows].name, then, want, reader.name, got))
				}
			}
		}
		if len(wrong) > 0 {
			tb.t.Error(strings.Join(slices.Compact(sorted(wrong)), "\n"))
		}
		assert.Len(tb.t, ids, len(writers)*typeRows, "the rows that %s read", reader.name)
		assert.Len(tb.t, slices.Compact(slices.Sorted(slices.Values(ids))), len(ids), "the distinct rows that %s read", reader.name)
	}
}
