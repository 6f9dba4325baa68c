package metafile

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/apache/iceberg-go"
)

// SchemaJSON encodes a schema so that Java can parse it.
func SchemaJSON(schema *iceberg.Schema) (json.RawMessage, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	return markFloats(text)
}

// markFloats makes each floating-point column default in a schema, or in a list of them,
// look like a float. Go writes the number 1.0 as 1, and Java refuses to load that.
func markFloats(text json.RawMessage) (json.RawMessage, error) {
	if !bytes.Contains(text, []byte(`-default":`)) {
		return text, nil
	}

	var v any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		return nil, err
	}
	markFloatFields(v)
	return json.Marshal(v)
}

// markFloatFields adds ".0" to each whole initial-default and write-default of a
// float or double field, at any depth of a decoded JSON value.
func markFloatFields(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			markFloatFields(item)
		}
	case map[string]any:
		isFloat := v["type"] == "float" || v["type"] == "double"
		for key, item := range v {
			n, isNumber := item.(json.Number)
			isWhole := isNumber && !strings.ContainsAny(string(n), ".eE")
			if isFloat && isWhole && strings.HasSuffix(key, "-default") {
				v[key] = n + ".0"
			}
			markFloatFields(item)
		}
	}
}
