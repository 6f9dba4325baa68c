package verify

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/variant"
)

func TestVariantsAreEncodedByWhatTheyMean(t *testing.T) {
	type object = map[string]any
	group := func(names string, types ...arrow.DataType) arrow.DataType {
		var fields []arrow.Field
		for i, name := range strings.Fields(names) {
			fields = append(fields, arrow.Field{Name: name, Type: types[i], Nullable: true})
		}
		return arrow.StructOf(fields...)
	}
	binary := arrow.BinaryTypes.Binary
	encode := func(rest any, typed arrow.DataType, typedJSON string) string {
		v, err := variant.Encode(rest)
		require.NoError(t, err)
		if rest == nil {
			v.Data = nil
		}
		row, err := json.Marshal([]object{{"metadata": v.Metadata, "value": v.Data, "typed_value": json.RawMessage(typedJSON)}})
		require.NoError(t, err)
		stored := group("metadata value typed_value", binary, binary, typed)
		a, _, err := array.FromJSON(memory.DefaultAllocator, stored, strings.NewReader(string(row)))
		require.NoError(t, err)

		var c compiler
		encoded := c.variant(a)(nil, 0)
		require.NoError(t, c.err)
		return fmt.Sprintf("%x", encoded)
	}
	plain := func(tree any) string { return encode(tree, binary, "null") }
	int8s := group("typed_value", arrow.PrimitiveTypes.Int8)
	one := int64(1)

	// The members of each list are one value, and no two lists are.
	seen := map[string]bool{}
	for i, equal := range [][]string{
		{plain(nil), plain(variant.Primitive{0})},
		{plain(one), encode(nil, arrow.PrimitiveTypes.Int8, "1")},
		{encode(nil, arrow.PrimitiveTypes.Int64, "1")},
		{encode(nil, arrow.FixedWidthTypes.Date32, "1")},
		{plain(1.0), encode(nil, arrow.PrimitiveTypes.Float64, "1")},
		{plain(true), encode(nil, arrow.FixedWidthTypes.Boolean, "true")},
		{plain("1"), encode(nil, arrow.BinaryTypes.String, `"1"`)},
		{plain([]any{one, nil}), encode(nil, arrow.ListOf(int8s), `[{"typed_value": 1}, {}]`)},
		{plain([]any{nil, one})},
		{plain(object{}), encode(nil, group("a", int8s), `{"a": {}}`)},
		{plain(object{"a": nil})},
		{plain(object{"a": one, "b": "x"}), encode(object{"b": "x"}, group("a", int8s), `{"a": {"typed_value": 1}}`)},
		{plain(object{"a": "x", "b": one})},
	} {
		require.False(t, seen[equal[0]], "list %d", i)
		seen[equal[0]] = true
		require.Equal(t, equal[0], equal[len(equal)-1], "list %d", i)
	}
}
