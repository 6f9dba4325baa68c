package grammar

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
)

// Format returns a CREATE TABLE for the definition, without its database. Clients
// parse the text, so it is laid out as MySQL's: a line for each column, with a type
// that MySQL has, and all else on the last line.
func (n *CreateTable) Format() string {
	var lines []string
	for _, f := range n.Columns {
		nearest, exact := mysqlType(f.Type)
		line := "  " + sqltext.QuoteName(f.Name) + " " + nearest + n.attributes(f, " DEFAULT NULL")
		if !exact {
			// MySQL reads such a comment only from the version that it names on, and none is that new.
			line += " /*!99999 ICEBERG " + n.typeName(f.Type) + " */"
		}
		lines = append(lines, line)
	}
	if n.PrimaryKey != nil {
		quote := func(column string) string { return sqltext.QuoteName(column) }
		lines = append(lines, "  PRIMARY KEY ("+join(n.PrimaryKey, ",", quote)+")")
	}
	name := sqltext.QuoteName(n.Table.Table)
	return "CREATE TABLE " + name + " (\n" + strings.Join(lines, ",\n") + "\n) " + n.options()
}

// options formats what follows the list of columns.
func (n *CreateTable) options() string {
	text := "ENGINE=Iceberg DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_bin"
	properties := maps.Clone(n.Properties)
	if comment, ok := properties["comment"]; ok {
		text += " COMMENT=" + sqltext.OneLineString(comment)
		delete(properties, "comment")
	}
	if n.PartitionBy != nil {
		text += " PARTITIONED BY (" + join(n.PartitionBy, ", ", PartitionField.format) + ")"
	}
	if n.OrderBy != nil {
		text += " WRITE ORDERED BY (" + join(n.OrderBy, ", ", SortField.format) + ")"
	}
	if len(properties) > 0 {
		pair := func(key string) string {
			return sqltext.OneLineString(key) + " = " + sqltext.OneLineString(properties[key])
		}
		text += " TBLPROPERTIES (" + join(slices.Sorted(maps.Keys(properties)), ", ", pair) + ")"
	}
	return text
}

func join[T any](items []T, separator string, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, separator)
}

// attributes formats what follows a field's type. It writes noDefault for an optional field without a default.
func (n *CreateTable) attributes(f iceberg.NestedField, noDefault string) string {
	text := notNull(f.Required)
	if value, ok := n.Defaults[f.ID]; ok {
		text += " DEFAULT " + string(value)
	} else if !f.Required {
		text += noDefault
	}
	if f.Doc != "" {
		text += " COMMENT " + sqltext.OneLineString(f.Doc)
	}
	return text
}

func notNull(required bool) string {
	if required {
		return " NOT NULL"
	}
	return ""
}

// mysqlType returns MySQL's nearest type, and whether this package parses that name back to t.
func mysqlType(t iceberg.Type) (name string, exact bool) {
	switch t := t.(type) {
	case iceberg.BooleanType:
		return "tinyint(1)", true
	case iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String(), true
	case iceberg.Int64Type:
		return "bigint", true
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale()), true
	case iceberg.TimeType:
		return "time(6)", true
	case iceberg.TimestampType:
		return "datetime(6)", true
	case iceberg.TimestampTzType:
		return "timestamp(6)", true
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "datetime(6)", false
	case iceberg.StringType:
		return "longtext", true
	case iceberg.UUIDType:
		return "char(36)", false
	case iceberg.FixedType:
		return fmt.Sprintf("binary(%d)", t.Len()), true
	case iceberg.NestedType, iceberg.VariantType:
		return "json", false
	}
	return "longblob", t.Equals(iceberg.BinaryType{})
}

// typeName formats a type exactly, for the comment that follows MySQL's nearest type.
func (n *CreateTable) typeName(t iceberg.Type) string {
	switch t := t.(type) {
	case *iceberg.StructType:
		field := func(f iceberg.NestedField) string {
			// A slash after a star, even in a string, would end the comment for a client.
			attributes := strings.ReplaceAll(n.attributes(f, ""), "*/", `*\/`)
			return sqltext.QuoteName(f.Name) + ": " + n.typeName(f.Type) + attributes
		}
		return "struct<" + join(t.FieldList, ", ", field) + ">"
	case *iceberg.ListType:
		return "array<" + n.typeName(t.Element) + notNull(t.ElementRequired) + ">"
	case *iceberg.MapType:
		return "map<" + n.typeName(t.KeyType) + ", " + n.typeName(t.ValueType) + notNull(t.ValueRequired) + ">"
	case iceberg.TimestampType:
		return "timestamp_ntz"
	case iceberg.FixedType:
		return fmt.Sprintf("fixed(%d)", t.Len())
	case iceberg.GeometryType:
		return shapeTypeName("geometry", t.CRS(), defaultEdges)
	case iceberg.GeographyType:
		return shapeTypeName("geography", t.CRS(), t.Algorithm())
	}
	return t.String()
}

func (f PartitionField) format() string {
	if f.Name != "" {
		return formatTerm(f.Column, f.Transform) + " AS " + sqltext.QuoteName(f.Name)
	}
	return formatTerm(f.Column, f.Transform)
}

func (f SortField) format() string {
	text := formatTerm(f.Column, f.Transform)
	switch {
	case f.Descending && f.NullsLast:
		text += " DESC"
	case f.Descending:
		text += " DESC NULLS FIRST"
	case f.NullsLast:
		text += " NULLS LAST"
	}
	return text
}

func formatTerm(column string, transform iceberg.Transform) string {
	column = sqltext.QuoteName(column)
	switch t := transform.(type) {
	case iceberg.IdentityTransform:
		return column
	case iceberg.BucketTransform:
		return fmt.Sprintf("bucket(%d, %s)", t.NumBuckets, column)
	case iceberg.TruncateTransform:
		return fmt.Sprintf("truncate(%d, %s)", t.Width, column)
	}
	return fmt.Sprintf("%s(%s)", transform, column)
}
