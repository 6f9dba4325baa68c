package partition

import (
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A Partitioner finds the partition of a row.
type Partitioner struct {
	spec  *Spec
	paths [][]int // for each field, the path to its source column in a row; see primitive.At
}

// Partitioner returns a partitioner for rows of schema.
func (s *Spec) Partitioner(schema *iceberg.Schema) (*Partitioner, error) {
	p := &Partitioner{spec: s, paths: make([][]int, len(s.Fields))}
	for i, f := range s.Fields {
		if f.Void() {
			continue
		}
		if f.UnknownTransform() {
			return nil, fault.Errorf(fault.ErrUnsupported,
				"partition field %s uses the unknown transform %s", f.Name, f.Transform)
		}
		_, p.paths[i] = nested.Path(schema.Fields(), f.Source.ID)
		if p.paths[i] == nil {
			return nil, fault.Errorf(fault.ErrUnsupported,
				"partition field %s uses the dropped column %s", f.Name, f.Source.Name)
		}
	}
	return p, nil
}

// Sources returns a schema of just those top-level columns that are, or contain, a source column of the spec.
func (s *Spec) Sources(schema *iceberg.Schema) *iceberg.Schema {
	var sources []iceberg.NestedField
	for _, top := range schema.Fields() {
		for _, f := range s.Fields {
			if path, _ := nested.Path([]iceberg.NestedField{top}, f.Source.ID); path != nil {
				sources = append(sources, top)
				break
			}
		}
	}
	return iceberg.NewSchema(schema.ID, sources...)
}

// Of returns the partition that a row belongs in.
func (p *Partitioner) Of(row []any) (Tuple, error) {
	values := make([]any, len(p.paths))
	for i, f := range p.spec.Fields {
		if f.Void() {
			continue
		}
		v, err := f.Apply(primitive.At(row, p.paths[i]))
		if err != nil {
			return Tuple{}, fault.Errorf(fault.ErrInvalid, "partition field %s: %w", f.Name, err)
		}
		values[i] = v
	}
	return p.spec.tuple(values), nil
}

// Apply returns the field's value for a value of the source column. NULL stays NULL.
func (f Field) Apply(v any) (any, error) {
	v, err := primitive.As(f.Source.Type, v)
	if err != nil || v == nil {
		return nil, err
	}
	lit, err := primitive.Literal(v)
	if err != nil {
		return nil, err
	}
	result := f.Transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: lit})
	if !result.Valid || result.Val == nil {
		return nil, fmt.Errorf("%s has no value for a %s", f.Transform, f.Source.Type)
	}
	return primitive.As(f.Type, result.Val.Any())
}
