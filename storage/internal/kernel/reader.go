package kernel

import (
	"context"
	"io"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A Reader streams the surviving rows of one file.
type Reader struct {
	rows     *rowCursor
	variants *unshredder // nil until the first variant
	err      error
}

// NewReader reads src as schema, which may hold any subset of a table's
// top-level fields, or none, and the row lineage fields.
func NewReader(ctx context.Context, src Source, schema *iceberg.Schema) (*Reader, error) {
	rows, err := openRows(ctx, &src, schema)
	if err != nil {
		return nil, err
	}
	if err := rows.in.loadDeleted(ctx); err != nil {
		_ = rows.in.close() // The first error says more.
		return nil, err
	}
	return &Reader{rows: rows}, nil
}

// Next returns a row, which the caller may keep, and its position in the file.
// After the last row it returns io.EOF.
func (r *Reader) Next(ctx context.Context) (row []any, pos int64, err error) {
	if r.err == nil {
		row, r.err = r.next(ctx)
	}
	if r.err != nil {
		return nil, 0, r.err
	}
	return row, r.rows.pos, nil
}

func (r *Reader) next(ctx context.Context) (row []any, err error) {
	defer fault.Recover(&err)
	rows := r.rows
	for rows.next(ctx) {
		deleted := rows.in.deleted
		if deleted == nil || !deleted.Contains(uint64(rows.pos)) {
			row = r.assembleFields(rows.layout.Fields)
			return row, rows.err
		}
		for i := range rows.leaves {
			rows.leaves[i].skipRow()
		}
	}
	if rows.err != nil {
		return nil, rows.err
	}
	return nil, io.EOF
}

func (r *Reader) assembleFields(fields []*layout.Node) []any {
	values := make([]any, len(fields))
	for i, n := range fields {
		values[i] = r.assemble(n)
	}
	return values
}

// assemble returns the next value of a field, and takes its entries from the leaves under n. The levels of the first
// of those leaves tell whether the value is NULL, and how many elements a list or map has.
func (r *Reader) assemble(n *layout.Node) any {
	if n.First == n.End {
		return nil // The field's type is unknown.
	}

	first := &r.rows.leaves[n.First]
	def := first.def()
	switch {
	case r.rows.err != nil:
		return nil
	case def < n.Def:
		r.skipUndefined(n, def)
		return nil
	case n.Kind == layout.Primitive:
		return r.rows.layout.Leaves[n.First].Value(first.take())
	case n.Kind == layout.Variant:
		if r.variants == nil {
			r.variants = newUnshredder(r.rows)
		}
		return r.variants.whole(n)
	case n.Kind == layout.Struct:
		return r.assembleFields(n.Children)
	}

	// What is left is a list or a map. At its own definition level it is empty, and each further element of it has
	// the repetition level n.Rep+1.
	more := def > n.Def
	if !more {
		r.skipUndefined(n, def)
	}
	if n.Kind == layout.List {
		list := []any{}
		for ; more; more = first.repeats(n.Rep + 1) {
			list = append(list, r.assemble(n.Children[0]))
		}
		return list
	}
	pairs := [][2]any{}
	for ; more; more = first.repeats(n.Rep + 1) {
		key := r.assemble(n.Children[0])
		value := r.assemble(n.Children[1])
		pairs = append(pairs, [2]any{key, value})
	}
	return pairs
}

// skipUndefined takes the one entry that each leaf under n has if n is NULL or empty. All must have the level def.
func (r *Reader) skipUndefined(n *layout.Node, def byte) {
	valid := def == n.Def || (def == n.Def-1 && !n.Field.Required)
	for i := n.First; i < n.End; i++ {
		c := &r.rows.leaves[i]
		if !valid || c.def() != def {
			c.fail(errMisaligned)
		}
		c.take()
	}
}

// Close releases the file.
func (r *Reader) Close() error {
	r.err = errClosed
	return r.rows.in.close()
}
