package metafile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/primitive"
)

// iceberg-go decodes the number in a column's default as a float64, which rounds a large long and forgets whether
// there was a decimal point. So in memory a large long is a string, and the text is mended on its way in and out.

// SchemaJSON encodes a schema so that Java can parse it.
func SchemaJSON(schema *iceberg.Schema) (json.RawMessage, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	return editDefaults(text, forJava)
}

// forJava makes a long a number, and a float look like one. Go writes 1.0 as 1, and Java refuses to load that.
func forJava(typ string, value any) any {
	switch v := value.(type) {
	case string:
		if _, err := json.Number(v).Int64(); typ == "long" && err == nil {
			return json.Number(v)
		}
	case json.Number:
		if (typ == "float" || typ == "double") && !strings.ContainsAny(string(v), ".eE") {
			return v + ".0"
		}
	}
	return value
}

// manyDigits is in the text of every long that a float64 would round.
var manyDigits = regexp.MustCompile(`\d{16}`)

// quoteLargeLongs makes a string of each default in a list of schemas that a float64 would round.
func quoteLargeLongs(schemas json.RawMessage) (json.RawMessage, error) {
	if !hasDefaults(schemas) || !manyDigits.Match(schemas) {
		return schemas, nil
	}
	return editDefaults(schemas, func(typ string, value any) any {
		text, _ := value.(json.Number) // Any other value is left as no number.
		n, err := text.Int64()
		if typ != "long" || err != nil || (-primitive.MaxExactInteger < n && n < primitive.MaxExactInteger) {
			return value
		}
		return text.String()
	})
}

func hasDefaults(text json.RawMessage) bool { return bytes.Contains(text, []byte(`-default"`)) }

// A defaultEdit returns what replaces a value of the primitive type of the given name.
type defaultEdit func(typ string, value any) any

// editDefaults edits the initial and write defaults in a schema, or in a list of them.
func editDefaults(text json.RawMessage, edit defaultEdit) (json.RawMessage, error) {
	if !hasDefaults(text) {
		return text, nil
	}

	var v any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		return nil, err
	}
	edit.fields(v)
	return json.Marshal(v)
}

// fields edits the defaults of the fields at any depth of a decoded JSON value.
func (edit defaultEdit) fields(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			edit.fields(item)
		}
	case map[string]any:
		for key, item := range v {
			if strings.HasSuffix(key, "-default") {
				v[key] = edit.value(v["type"], item)
			}
			edit.fields(item)
		}
	}
}

// value edits the primitives in a value of any type. It leaves alone whatever has the wrong shape.
func (edit defaultEdit) value(typ, value any) any {
	if name, isPrimitive := typ.(string); isPrimitive {
		return edit(name, value)
	}

	nested, _ := typ.(map[string]any)
	object, _ := value.(map[string]any)
	edit.items(nested["element"], value)
	edit.items(nested["key"], object["keys"])
	edit.items(nested["value"], object["values"])

	fields, _ := nested["fields"].([]any)
	for _, f := range fields {
		field, _ := f.(map[string]any)
		id := fmt.Sprint(field["id"])
		if v, given := object[id]; given {
			object[id] = edit.value(field["type"], v)
		}
	}
	return value
}

// items edits the items of a list, if it is one.
func (edit defaultEdit) items(typ, list any) {
	items, _ := list.([]any)
	for i, item := range items {
		items[i] = edit.value(typ, item)
	}
}
