package catalog

import (
	"encoding/json"
	"fmt"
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
func preserve(old, next []byte) ([]byte, error) {
	var from, into object
	if err := json.Unmarshal(old, &from); err != nil {
		return nil, fmt.Errorf("decode the old metadata: %w", err)
	}
	if err := json.Unmarshal(next, &into); err != nil {
		return nil, fmt.Errorf("decode the new metadata: %w", err)
	}
	for list, keys := range unchanging {
		if from[list] == nil || into[list] == nil {
			continue
		}
		var err error
		if into[list], err = preserveItems(from[list], into[list], keys); err != nil {
			return nil, fmt.Errorf("copy the %s of the old metadata: %w", list, err)
		}
	}
	return json.Marshal(into)
}

func preserveItems(old, next json.RawMessage, keys []string) (json.RawMessage, error) {
	oldItems, oldIDs, err := identify(old, keys)
	if err != nil {
		return nil, err
	}
	byID := make(map[string]json.RawMessage, len(oldItems))
	for i, id := range oldIDs {
		byID[id] = oldItems[i]
	}
	items, ids, err := identify(next, keys)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if item, ok := byID[id]; ok {
			items[i] = item
		}
	}
	return json.Marshal(items)
}

func identify(list json.RawMessage, keys []string) (items []json.RawMessage, ids []string, _ error) {
	if err := json.Unmarshal(list, &items); err != nil {
		return nil, nil, err
	}
	ids = make([]string, len(items))
	for i, item := range items {
		var fields object
		if err := json.Unmarshal(item, &fields); err != nil {
			return nil, nil, err
		}
		for _, key := range keys {
			// Writers escape strings differently, and a float64 cannot hold an id.
			var text string
			if json.Unmarshal(fields[key], &text) != nil {
				text = string(fields[key])
			}
			ids[i] += text + "\x00"
		}
	}
	return items, ids, nil
}
