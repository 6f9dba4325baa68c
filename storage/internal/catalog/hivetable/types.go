package hivetable

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
)

// TypeName spells a type as Hive does. It calls other to name a type that Hive does not have.
func TypeName(t iceberg.Type, other func(iceberg.Type) string) string {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.StringType, iceberg.TimeType, iceberg.UUIDType:
		return "string"
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return "timestamp"
	case iceberg.BinaryType, iceberg.FixedType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + TypeName(t.Element, other) + ">"
	case *iceberg.MapType:
		return "map<" + TypeName(t.KeyType, other) + "," + TypeName(t.ValueType, other) + ">"
	case *iceberg.StructType:
		fields := make([]string, len(t.FieldList))
		for i, f := range t.FieldList {
			fields[i] = f.Name + ":" + TypeName(f.Type, other)
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return other(t)
}

// Comment fits a column's comment to what both catalogs take: one line of 255 bytes.
// The comment is only a copy for show, so it must not make a commit fail.
func Comment(text string) string {
	const maxBytes = 255
	oneLine := strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ").Replace(text)
	return Clip(oneLine, maxBytes)
}

// Clip cuts a text to at most n bytes, between characters.
func Clip(text string, n int) string {
	return strings.ToValidUTF8(text[:min(n, len(text))], "")
}
