package manifest

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

// An Encoded is an entry as a manifest holds it, with what the manifest list needs to know of it.
type Encoded struct {
	Status   Status
	Rows     int64
	Sequence int64
	Data     []byte
}

// An Encoder encodes entries for the manifests of one format version and partition spec.
type Encoder struct {
	out    avro.Encoder
	layout *layout[*Entry]
	fields []partitionField

	// These are the partition of the last entry, which the next one usually shares.
	partitionKey     string
	encodedPartition avro.Encoder
}

// NewEncoder returns an encoder for a format version and a spec.
func NewEncoder(version int, spec *partition.Spec) (*Encoder, error) {
	c := new(Encoder)
	for _, f := range spec.Fields {
		field, err := newPartitionField(f)
		if err != nil {
			return nil, err
		}
		c.fields = append(c.fields, field)
	}
	c.layout = c.entryLayout(version)
	return c, nil
}

// Encode encodes an entry. The result's data is valid until the next call. It fills nothing in:
// a number that is Unset is written as null, to be inherited.
func (c *Encoder) Encode(e *Entry, part partition.Tuple) (Encoded, error) {
	if err := checkWritable(e, part); err != nil {
		return Encoded{}, err
	}
	if err := c.setPartition(part); err != nil {
		return Encoded{}, fmt.Errorf("the partition of %s: %w", e.Path, err)
	}
	c.out.Reset()
	c.layout.encode(e)
	return Encoded{Status: e.Status, Rows: e.Rows, Sequence: e.Sequence, Data: c.out.Encoded()}, nil
}

// checkWritable refuses an entry whose partition would come out changed. That does no harm
// if the entry only records a removal, unless another engine knows the transform and its type.
func checkWritable(e *Entry, part partition.Tuple) error {
	if !part.AsText {
		return nil
	}
	if slices.ContainsFunc(part.Spec.Fields, partition.Field.UnknownTransform) {
		return fault.Errorf(fault.ErrUnsupported,
			"%s is in partition spec %d, which has an unknown transform; use the engine that wrote it",
			e.Path, part.Spec.ID)
	}
	if e.Status == Deleted {
		return nil
	}
	return fault.Errorf(fault.ErrUnsupported,
		"%s is in partition spec %d, which uses a column that no schema of the table has; "+
			"move all files to the current spec with rewrite_data_files and the option rewrite-all",
		e.Path, part.Spec.ID)
}

func (c *Encoder) setPartition(part partition.Tuple) error {
	if part.Key == c.partitionKey {
		return nil
	}
	values, err := c.valuesOf(part)
	if err != nil {
		return err
	}

	c.partitionKey = ""
	c.encodedPartition.Reset()
	for i, f := range c.fields {
		if err := f.encode(&c.encodedPartition, values[i]); err != nil {
			return err
		}
	}
	c.partitionKey = part.Key
	return nil
}
