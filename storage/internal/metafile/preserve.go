package metafile

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// unchanging names the lists of a metadata file whose items never change, besides its
// snapshots, and the keys that identify an item in each.
var unchanging = map[string][]string{
	"schemas":              {"schema-id"},
	"statistics":           {"snapshot-id", "statistics-path"},
	"partition-statistics": {"snapshot-id", "statistics-path"},
	"encryption-keys":      {"key-id"},
}

// preserve gives each item that next shares with old the text that it has in old.
//
// A trip through iceberg-go's types alters such items. A default of 0.0 becomes 0 and
// absent properties become null, and Java refuses to load either. A large long
// default is rounded, and keys that iceberg-go does not know are dropped.
func preserve(old, next object) {
	for key, idKeys := range unchanging {
		oldItems := gjson.ParseBytes(old[key])
		nextItems := gjson.ParseBytes(next[key])
		if oldItems.IsArray() && nextItems.IsArray() {
			next[key] = preserveItems(oldItems, nextItems, idKeys)
		}
	}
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
