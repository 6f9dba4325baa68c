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

// A Writer builds one manifest in memory.
type Writer struct {
	out      avro.Writer
	layout   *layout[*Entry]
	fields   []partitionField
	ranges   []valueRange // of each of the fields, over the entries so far
	values   []any        // the partition of the entry being encoded
	manifest Manifest
}

// NewWriter starts a manifest of data files, or of delete files, for the snapshot with the given id.
func NewWriter(
	version int, schema *iceberg.Schema, spec *partition.Spec, deletes bool, snapshot int64,
) (*Writer, error) {
	w := &Writer{
		ranges:   make([]valueRange, len(spec.Fields)),
		manifest: Manifest{Spec: spec.ID, Deletes: deletes, SnapshotID: snapshot, Sequence: Unset, MinSequence: Unset},
	}
	for _, f := range spec.Fields {
		field, err := newPartitionField(f)
		if err != nil {
			return nil, err
		}
		w.fields = append(w.fields, field)
	}

	metadata, err := manifestMetadata(version, schema, spec, deletes)
	if err != nil {
		return nil, err
	}
	w.layout = w.entryLayout(version)
	w.out.Start(w.layout.schema("manifest_entry"), metadata)
	return w, nil
}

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

// Add appends an entry. It fills nothing in: a number that is Unset is written as null, to be inherited.
func (w *Writer) Add(e *Entry) error {
	if err := w.setPartition(e.Partition); err != nil {
		return fmt.Errorf("the partition of %s: %w", e.Path, err)
	}
	w.layout.encode(e)
	w.out.EndRecord()

	m := &w.manifest
	m.Files[e.Status]++
	m.Rows[e.Status] += e.Rows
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

// Finish returns the bytes of the manifest, and its record for the manifest list.
// The caller is to store the bytes at location.
func (w *Writer) Finish(location string) ([]byte, Manifest, error) {
	data := w.out.Finish()
	m := w.manifest
	m.Path = location
	m.Length = int64(len(data))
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
