package check

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/verify"
)

// checkFile returns what is wrong with a data file or delete file. Any read checks the
// file's size, so it looks at the size itself only to explain a failure.
func (c *checker) checkFile(ctx context.Context, f *snapshot.File) error {
	err := c.checkContents(ctx, f)
	if err == nil {
		return nil
	}
	if sizeErr := c.checkSize(ctx, f.Path, f.Entry.Size); sizeErr != nil {
		return sizeErr
	}
	return err
}

func (c *checker) checkSize(ctx context.Context, location string, want int64) error {
	f, err := c.fs.Open(ctx, location)
	if err != nil {
		return err
	}
	size := f.Size()
	if err := f.Close(); err != nil {
		return err
	}
	if size == want {
		return nil
	}

	kind := truncated
	if size > want {
		kind = unreadable
	}
	return problemf(kind, "it has %d bytes where the table records %d", size, want)
}

func (c *checker) checkContents(ctx context.Context, f *snapshot.File) error {
	if f.Kind == snapshot.Vector {
		return c.state.Loader.Check(ctx, f)
	}
	// Source refuses a file that Sinter cannot read at all, such as one in ORC.
	if _, err := c.state.Source(f); err != nil {
		return err
	}

	rows, err := verify.Rows(ctx, c.state.View, f)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return problemf(unreadable, "%v", err)
	}
	if rows != f.Rows {
		return problemf(wrongCount, "it has %d rows where its manifest records %d", rows, f.Rows)
	}

	if !c.deep {
		return nil
	}
	if f.Kind != snapshot.Data {
		return c.state.Loader.Check(ctx, f)
	}
	return c.checkRows(ctx, f)
}

// checkRows reads a data file, and compares its rows with the column metrics and the
// partition in its manifest entry. Readers skip files by those, so wrong ones hide rows.
func (c *checker) checkRows(ctx context.Context, f *snapshot.File) error {
	schema := c.state.Schema
	columns := claims(f, schema.Fields(), "", nil)
	// There is no partitioner if a partition field's column has been dropped.
	partitioner, _ := f.Partition.Spec.Partitioner(schema)

	err := c.state.StoredRows(ctx, f, schema, func(pos int64, row []any) error {
		for _, column := range columns {
			v := primitive.At(row, column.path)
			if v == nil {
				column.foundNulls++
			} else if !column.admits(v) {
				return problemf(wrongBounds,
					"%s of row %d lies outside the bounds in the manifest, so filters can miss it", column.name, pos)
			}
		}

		if partitioner == nil {
			return nil
		}
		part, err := partitioner.Of(row)
		if err != nil {
			return err
		}
		if part.Key != f.Partition.Key {
			return problemf(wrongBounds,
				"row %d belongs in partition %s, not %s, so filters can miss it", pos, part, f.Partition)
		}
		return nil
	})
	if err != nil {
		return err
	}

	for _, column := range columns {
		if column.nulls != nil && *column.nulls != column.foundNulls {
			return problemf(wrongCount,
				"%s has %d NULLs where the manifest records %d", column.name, column.foundNulls, *column.nulls)
		}
	}
	return nil
}

// A claim is what a file's manifest entry says of one column. Whatever it does not say is nil.
type claim struct {
	name         string
	path         []int // the column's index in a row, and then in each struct
	lower, upper any
	nulls        *int64

	foundNulls int64
}

// claims returns a claim for each primitive column among fields, and inside the structs among
// them. prefix and path are those of the struct that has the fields, and empty for a table.
func claims(f *snapshot.File, fields []iceberg.NestedField, prefix string, path []int) []*claim {
	metrics := f.Metrics()
	var all []*claim
	for i, field := range fields {
		name := prefix + field.Name
		fieldPath := append(slices.Clone(path), i)

		switch typ := field.Type.(type) {
		case *iceberg.StructType:
			all = append(all, claims(f, typ.FieldList, name+".", fieldPath)...)
		case iceberg.PrimitiveType:
			c := &claim{
				name:  name,
				path:  fieldPath,
				lower: primitive.FromBound(typ, metrics.Lower[field.ID]),
				upper: primitive.FromBound(typ, metrics.Upper[field.ID]),
			}
			// Writers disagree on whether a NULL struct counts for its fields, so only top-level counts are checked.
			if nulls, ok := metrics.NullCounts[field.ID]; ok && len(path) == 0 {
				c.nulls = &nulls
			}
			all = append(all, c)
		}
	}
	return all
}

// admits reports whether a value that is not NULL lies within the bounds. Bounds say nothing of NaN.
func (c *claim) admits(v any) bool {
	if primitive.IsNaN(v) {
		return true
	}
	if c.lower != nil && primitive.Compare(c.lower, v) > 0 {
		return false
	}
	return c.upper == nil || primitive.Compare(v, c.upper) <= 0
}
