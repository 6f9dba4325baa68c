package ordering

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

var schema = iceberg.NewSchema(0,
	iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64},
	iceberg.NestedField{ID: 2, Name: "ts", Type: iceberg.PrimitiveTypes.TimestampTz},
	iceberg.NestedField{ID: 3, Name: "a`b c", Type: iceberg.PrimitiveTypes.String},
	iceberg.NestedField{ID: 4, Name: "s", Type: &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: 6, Name: "desc", Type: iceberg.PrimitiveTypes.Float64}}}},
	iceberg.NestedField{ID: 5, Name: "l", Type: &iceberg.ListType{ElementID: 7, Element: iceberg.PrimitiveTypes.Int32}},
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"ID":                                            "id",
		" (id asc nulls first, ts DESC) ":               "id, ts DESC",
		"id NULLS LAST, ts desc nulls first":            "id NULLS LAST, ts DESC NULLS FIRST",
		"s.desc desc, `a``b c`":                         "s.desc DESC, a`b c",
		"Days(ts), date_hour(ts), years(`ts`)":          "day(ts), hour(ts), year(ts)",
		"bucket(16, id) DESC, truncate(id, 4)":          "bucket(16, id) DESC, truncate(4, id)",
		"ZORDER(id, s.desc, id)":                        "zorder(id, s.desc)",
		"hilbert(id), hilbert(ts)":                      "hilbert(id, ts)",
		"id /* first, */ DESC, -- a note\nts # another": "id DESC, ts",
		"zorder(id /*! , l */, ts)":                     "zorder(id, ts)",
		"id\u00a0DESC":                                  "id DESC",
	} {
		order, err := Parse(text, schema)
		require.NoError(t, err)
		require.Equal(t, want, Describe(order, schema), text)
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "expected a column at the end",
		"id,":                     "expected a column at the end",
		"(id":                     "expected a comma or )",
		"id ts":                   `NULLS LAST at "ts"`,
		"id NULLS":                "expected FIRST or LAST",
		"`id":                     "the quote is never closed at \"`id\"",
		"id /* DESC":              `the comment is never closed at "/* DESC"`,
		"id --DESC":               `NULLS LAST at "--DESC"`,
		"idd":                     "did you mean id?",
		"s":                       "has no order",
		"l.element":               "not a struct",
		"days(id)":                "does not apply to column id",
		"days(ts, 1)":             "takes one column",
		"bucket(id)":              "takes a number and a column",
		"bucket(0, id)":           "1 or more",
		"z_order(id)":             "did you mean zorder?",
		"zorder()":                "expected a column",
		"zorder(id, 1)":           "takes only columns",
		"zorder(id, l)":           "has no order",
		"zorder(id) DESC":         "has no direction",
		"zorder(id), ts":          "cannot be mixed",
		"ts, zorder(id)":          "cannot be mixed",
		"zorder(id), hilbert(ts)": "cannot be mixed",
	} {
		_, err := Parse(text, schema)
		require.ErrorContains(t, err, want, text)
	}
}
