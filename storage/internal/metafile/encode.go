package metafile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"
)

// An object is a JSON object whose values are kept as they were written.
type object map[string]json.RawMessage

// Encode returns the text of a metadata file, in a form that Java can parse.
func Encode(m table.Metadata) ([]byte, error) {
	if f, ok := m.(*file); ok {
		return f.encode(), nil
	}
	p, err := marshal(m)
	if err != nil {
		return nil, err
	}
	return p.encode(), nil
}

// marshal returns the parts of metadata that iceberg-go has built.
func marshal(m table.Metadata) (parts, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return parts{}, fmt.Errorf("encode metadata: %w", err)
	}
	p, err := split(string(text))
	if err != nil {
		return parts{}, fmt.Errorf("encode metadata: %w", err)
	}
	if m.Version() == 1 && p.others["partition-spec"] == nil {
		p.others["partition-spec"] = json.RawMessage("[]") // Version 1 requires it, even if it is empty.
	}
	p.others["schemas"], err = editDefaults(p.others["schemas"], forJava)
	if err != nil {
		return parts{}, fmt.Errorf("encode the schemas: %w", err)
	}
	return p, nil
}

// leadingKeys say which table a metadata file belongs to. They come first, as they do
// in Java's files, so that catalog.Identify need read no further.
var leadingKeys = []string{"format-version", uuidKey, "location"}

// encode returns the JSON of the whole file: leadingKeys, the other keys in order, and then the history.
func (p parts) encode() []byte {
	keys := slices.Clone(leadingKeys)
	for _, key := range slices.Sorted(maps.Keys(p.others)) {
		if !slices.Contains(leadingKeys, key) {
			keys = append(keys, key)
		}
	}

	out := make([]byte, 0, p.encodedSize())
	out = append(out, '{')
	for _, key := range keys {
		if value := p.others[key]; value != nil {
			out = appendKey(out, key)
			out = append(out, value...)
		}
	}
	out = appendList(out, logKey, p.log, appendLogEntry)
	out = appendList(out, snapshotsKey, p.snapshots, appendSnapshot)
	return append(out, '}')
}

// encodedSize returns a little more than the length of the encoded file, as a rule.
func (p parts) encodedSize() int {
	const logEntryBytes, punctuationBytes = 70, 64
	size := len(p.log)*logEntryBytes + punctuationBytes
	for key, value := range p.others {
		size += len(key) + len(value) + len(`,"":`)
	}
	for _, s := range p.snapshots {
		size += len(s.text) + len(",")
	}
	return size
}

// appendKey begins a member of the object that out has opened.
func appendKey(out []byte, key string) []byte {
	if len(out) > len("{") {
		out = append(out, ',')
	}
	name, _ := json.Marshal(key) // A string cannot fail to encode.
	out = append(out, name...)
	return append(out, ':')
}

// appendList adds a member whose value is an array, unless that is empty.
func appendList[T any](out []byte, key string, items []T, appendItem func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return out
	}
	out = appendKey(out, key)
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendItem(out, item)
	}
	return append(out, ']')
}

func appendSnapshot(out []byte, s snapshot) []byte { return append(out, s.text...) }

func appendLogEntry(out []byte, e table.SnapshotLogEntry) []byte {
	out = append(out, `{"snapshot-id":`...)
	out = strconv.AppendInt(out, e.SnapshotID, 10)
	out = append(out, `,"timestamp-ms":`...)
	out = strconv.AppendInt(out, e.TimestampMs, 10)
	return append(out, '}')
}
