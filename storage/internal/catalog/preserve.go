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
// the keys that identify an item in each.
var unchanging = map[string][]string{
	"schemas":              {"schema-id"},
	"snapshots":            {"snapshot-id"},
	"statistics":           {"snapshot-id", "statistics-path"},
	"partition-statistics": {"snapshot-id", "statistics-path"},
	"encryption-keys":      {"key-id"},
}

// preserve returns the metadata file next, with each item that it shares with the
// file old copied from there byte for byte.
//
// A trip through iceberg-go's types alters such items. A default of 0.0 becomes 0 and
// absent properties become null, and Java refuses to load either. A large long
// default is rounded, and keys that iceberg-go does not know are dropped.
//
// Both files are valid JSON, so they are only cut up and never decoded. Speed matters
// here, because most of a large file is snapshots, and a commit that takes longer
// than the pauses of a streaming writer never lands.
func preserve(old, next []byte) []byte {
	oldValues := gjson.ParseBytes(old).Map()
	merged := object{}
	for key, value := range gjson.ParseBytes(next).ForEach {
		merged[key.Str] = json.RawMessage(value.Raw)
		idKeys := unchanging[key.Str]
		if idKeys != nil && value.IsArray() && oldValues[key.Str].IsArray() {
			merged[key.Str] = preserveItems(oldValues[key.Str], value, idKeys)
		}
	}
	return merged.encode()
}

// leadingKeys say which table a metadata file belongs to. They come first, as they do
// in Java's files, so that Identify need read no further.
var leadingKeys = []string{"format-version", "table-uuid", "location"}

// encode returns the object's JSON, with leadingKeys first and the other keys sorted.
func (o object) encode() []byte {
	keys := slices.Clone(leadingKeys)
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if !slices.Contains(leadingKeys, key) {
			keys = append(keys, key)
		}
	}

	out := []byte{'{'}
	for _, key := range keys {
		if o[key] == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(key) // A string cannot fail to encode.
		out = append(out, name...)
		out = append(out, ':')
		out = append(out, o[key]...)
	}
	return append(out, '}')
}

// preserveItems returns the list next, with the text of each item that is also in old taken from there.
func preserveItems(old, next gjson.Result, idKeys []string) json.RawMessage {
	oldItems := map[string]string{}
	for _, item := range old.ForEach {
		oldItems[itemID(item, idKeys)] = item.Raw
	}

	var items []string
	for _, item := range next.ForEach {
		text, ok := oldItems[itemID(item, idKeys)]
		if !ok {
			text = item.Raw
		}
		items = append(items, text)
	}
	return json.RawMessage("[" + strings.Join(items, ",") + "]")
}

// itemID joins the values that identify an item.
func itemID(item gjson.Result, idKeys []string) string {
	id := ""
	for _, key := range idKeys {
		// A string is taken decoded, since writers escape differently. A number is
		// taken as written, since a float64 cannot hold a snapshot id.
		field := item.Get(key)
		id += cmp.Or(field.Str, field.Raw) + "\x00"
	}
	return id
}
