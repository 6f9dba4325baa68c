package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An object is a JSON object whose values are kept as they were written.
type object map[string]json.RawMessage

// unchanging names the lists of a metadata file whose items never change, and
// the keys that identify an item.
var unchanging = map[string][]string{
	"schemas":              {"schema-id"},
	"snapshots":            {"snapshot-id"},
	"statistics":           {"snapshot-id", "statistics-path"},
	"partition-statistics": {"snapshot-id", "statistics-path"},
	"encryption-keys":      {"key-id"},
}

// preserve copies the items that two metadata files share from the old into the
// new, byte for byte.
//
// A trip through iceberg-go's types alters them: a default of 0.0 becomes 0 and
// absent properties become null, either of which Java refuses to load; a large
// long default is rounded; and keys that it does not know are dropped.
//
// Both are valid JSON, so they are only cut up. A commit that takes longer than
// the pauses of a streaming writer never lands, and most of it is snapshots.
func preserve(old, next []byte) []byte {
	from := gjson.ParseBytes(old).Map()
	into := object{}
	for key, value := range gjson.ParseBytes(next).ForEach {
		into[key.Str] = json.RawMessage(value.Raw)
		if keys := unchanging[key.Str]; keys != nil && value.IsArray() && from[key.Str].IsArray() {
			into[key.Str] = preserveItems(from[key.Str], value, keys)
		}
	}
	return into.encode()
}

// leading are the keys that say whose metadata a file is. As in Java they come
// first, so that cleanup need read no further.
var leading = []string{"format-version", "table-uuid", "location"}

func (o object) encode() []byte {
	out := []byte{'{'}
	rest := slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(key string) bool { return slices.Contains(leading, key) })
	for _, key := range slices.Concat(leading, rest) {
		if o[key] == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(key) // A string always can be.
		out = append(append(append(out, name...), ':'), o[key]...)
	}
	return append(out, '}')
}

func preserveItems(old, next gjson.Result, keys []string) json.RawMessage {
	byID := map[string]string{}
	for _, item := range old.ForEach {
		byID[identify(item, keys)] = item.Raw
	}
	var items []string
	for _, item := range next.ForEach {
		items = append(items, cmp.Or(byID[identify(item, keys)], item.Raw))
	}
	return json.RawMessage("[" + strings.Join(items, ",") + "]")
}

func identify(item gjson.Result, keys []string) (id string) {
	for _, key := range keys {
		// Writers escape strings differently, and a float64 cannot hold an id.
		field := item.Get(key)
		id += cmp.Or(field.Str, field.Raw) + "\x00"
	}
	return id
}
