package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Writer builds one manifest.
type Writer struct {
	out      avro.Writer
	encoder  *Encoder
	manifest Manifest

	ranges       []valueRange // of each partition field, over the entries so far
	partitionKey string       // of the last entry
}

// NewWriter starts a manifest of data files, or of delete files, for the snapshot with the given id.
func NewWriter(
	version int, schema *iceberg.Schema, spec *partition.Spec, deletes bool, snapshot int64,
) (*Writer, error) {
	encoder, err := NewEncoder(version, spec)
	if err != nil {
		return nil, err
	}
	metadata, err := manifestMetadata(version, schema, spec, deletes)
	if err != nil {
		return nil, err
	}

	w := &Writer{
		encoder:  encoder,
		ranges:   make([]valueRange, len(spec.Fields)),
		manifest: Manifest{Spec: spec.ID, Deletes: deletes, SnapshotID: snapshot, Sequence: Unset, MinSequence: Unset},
	}
	w.out.Start(encoder.layout.schema("manifest_entry"), metadata)
	return w, nil
}

// CompressInBackground lets up to so many goroutines compress entries while the caller adds more.
func (w *Writer) CompressInBackground(goroutines int) { w.out.Background = goroutines }

// manifestMetadata returns the entries for the header of a manifest.
func manifestMetadata(
	version int, schema *iceberg.Schema, spec *partition.Spec, deletes bool,
) (map[string]string, error) {
	columns := withoutDefaults(schema.Fields())
	schemaJSON, err := json.Marshal(iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, columns...))
	if err != nil {
		return nil, fmt.Errorf("encode the schema: %w", err)
	}

	specFields := []iceberg.PartitionField{} // It must not be nil, which would be written as null.
	for _, f := range spec.Fields {
		specFields = append(specFields, f.PartitionField)
	}
	specJSON, err := json.Marshal(specFields)
	if err != nil {
		return nil, fmt.Errorf("encode the partition spec: %w", err)
	}

	content := "data"
	if deletes {
		content = "deletes"
	}
	return map[string]string{
		"schema":            string(schemaJSON),
		"schema-id":         strconv.Itoa(schema.ID),
		"partition-spec":    string(specJSON),
		"partition-spec-id": strconv.Itoa(spec.ID),
		"format-version":    strconv.Itoa(version),
		"content":           content,
	}, nil
}

// withoutDefaults returns a copy of fields without default values, at any depth. iceberg-go does
// not always write them in a form that Java can parse, and no reader takes them from a manifest.
func withoutDefaults(fields []iceberg.NestedField) []iceberg.NestedField {
	fields = slices.Clone(fields)
	for i, f := range fields {
		fields[i].InitialDefault = nil
		fields[i].WriteDefault = nil
		switch t := f.Type.(type) {
		case *iceberg.StructType:
			fields[i].Type = &iceberg.StructType{FieldList: withoutDefaults(t.FieldList)}
		case *iceberg.ListType:
			list := *t
			list.Element = withoutDefaults(t.Fields())[0].Type
			fields[i].Type = &list
		case *iceberg.MapType:
			keyAndValue := withoutDefaults(t.Fields())
			m := *t
			m.KeyType = keyAndValue[0].Type
			m.ValueType = keyAndValue[1].Type
			fields[i].Type = &m
		}
	}
	return fields
}

// Add appends an entry of a partition, from an Encoder of the writer's format version and spec.
func (w *Writer) Add(e Encoded, part partition.Tuple) error {
	if part.Key != w.partitionKey {
		values, err := w.encoder.valuesOf(part)
		if err != nil {
			return err
		}
		for i, v := range values {
			w.ranges[i].add(v)
		}
		w.partitionKey = part.Key
	}
	w.out.Fixed(e.Data)
	w.out.EndRecord()

	m := &w.manifest
	m.Count(e.Status, e.Rows)
	if e.Status == Deleted || e.Sequence == Unset {
		return nil
	}
	if m.MinSequence == Unset || e.Sequence < m.MinSequence {
		m.MinSequence = e.Sequence
	}
	return nil
}

// Size estimates the size of the manifest so far.
func (w *Writer) Size() int64 { return w.out.Size() }

// Take returns the next bytes of the manifest if at least so many are ready, and otherwise nil.
// They are valid until the writer is used again.
func (w *Writer) Take(least int) []byte { return w.out.Take(least) }

// Finish returns the bytes that Take has not, and the manifest's record for the manifest list.
// The caller is to store the manifest at location.
func (w *Writer) Finish(location string) ([]byte, Manifest, error) {
	data := w.out.Finish()
	m := w.manifest
	m.Path = location
	m.Length = w.out.Size()
	m.Partitions = []Summary{}
	for _, r := range w.ranges {
		summary, err := r.summary()
		if err != nil {
			return nil, Manifest{}, err
		}
		m.Partitions = append(m.Partitions, summary)
	}
	return data, m, nil
}
