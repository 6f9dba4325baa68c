package check

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/verify"
)

func (c *checker) size(ctx context.Context, location string, want int64) error {
	f, err := c.fs.Open(ctx, location)
	if err != nil {
		return err
	}
	size := f.Size()
	if err := f.Close(); err != nil || size == want {
		return err
	}
	kind := truncated
	if size > want {
		kind = unreadable
	}
	return problemf(kind, "it has %d bytes where the table records %d", size, want)
}

// file looks at the size only to explain a failure, since any read checks it.
func (c *checker) file(ctx context.Context, f *snapshot.File) error {
	if err := c.contents(ctx, f); err != nil {
		return cmp.Or(c.size(ctx, f.Path, f.Entry.Size), err)
	}
	return nil
}

func (c *checker) contents(ctx context.Context, f *snapshot.File) error {
	if f.Kind == snapshot.Vector {
		return c.state.Loader.Check(ctx, f)
	}
	if _, err := c.state.Source(f); err != nil {
		return err
	}
	switch rows, err := verify.Rows(ctx, c.state.View, f); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return problemf(unreadable, "%v", err)
	case rows != f.Rows:
		return problemf(wrongCount, "it has %d rows where its manifest records %d", rows, f.Rows)
	case !c.deep:
		return nil
	case f.Kind != snapshot.Data:
		return c.state.Loader.Check(ctx, f)
	}
	return c.rows(ctx, f)
}

// A claim is what a file's manifest entry says of one column, and what was found.
type claim struct {
	name         string
	path         []int
	lower, upper any
	nulls        *int64
	foundNulls   int64
}

func claims(f *snapshot.File, fields []iceberg.NestedField, prefix string, path []int) (all []*claim) {
	m := f.Metrics()
	for i, field := range fields {
		at := append(slices.Clone(path), i)
		switch typ := field.Type.(type) {
		case *iceberg.StructType:
			all = append(all, claims(f, typ.FieldList, prefix+field.Name+".", at)...)
		case iceberg.PrimitiveType:
			c := &claim{name: prefix + field.Name, path: at, lower: primitive.FromBound(typ, m.Lower[field.ID]), upper: primitive.FromBound(typ, m.Upper[field.ID])}
			// Writers disagree on whether a NULL struct counts for its fields.
			if nulls, ok := m.NullCounts[field.ID]; ok && len(path) == 0 {
				c.nulls = &nulls
			}
			all = append(all, c)
		}
	}
	return all
}

// rows reads a base, and holds it to the metrics and the partition by which
// readers skip it.
func (c *checker) rows(ctx context.Context, f *snapshot.File) error {
	schema := c.state.Schema
	columns := claims(f, schema.Fields(), "", nil)
	// There is no partitioner if a source column has been dropped.
	partitioner, _ := f.Partition.Spec.Partitioner(schema)
	err := c.state.StoredRows(ctx, f, schema, func(pos int64, row []any) error {
		for _, column := range columns {
			if !column.holds(primitive.At(row, column.path)) {
				return problemf(wrongBounds, "%s of row %d lies outside the bounds in the manifest, so filters can miss it", column.name, pos)
			}
		}
		if partitioner == nil {
			return nil
		}
		part, err := partitioner.Of(row)
		if err == nil && part.Key != f.Partition.Key {
			err = problemf(wrongBounds, "row %d belongs in partition %s, not %s, so filters can miss it", pos, part, f.Partition)
		}
		return err
	})
	for _, column := range columns {
		if err == nil && column.nulls != nil && *column.nulls != column.foundNulls {
			err = problemf(wrongCount, "%s has %d NULLs where the manifest records %d", column.name, column.foundNulls, *column.nulls)
		}
	}
	return err
}

func (c *claim) holds(v any) bool {
	if v == nil {
		c.foundNulls++
	}
	return v == nil || primitive.IsNaN(v) ||
		(c.lower == nil || primitive.Compare(c.lower, v) <= 0) && (c.upper == nil || primitive.Compare(v, c.upper) <= 0)
}
