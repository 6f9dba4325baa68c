package kernel

import (
	"context"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A Foreign is a file that no manifest describes yet.
type Foreign struct {
	// Output has only the column sizes among its metrics, until Measure.
	Output
	// Unused are the file's columns that the schema lacks.
	Unused []string
}

// Describe reads the footer of a foreign file, whose src.Rows is not yet known,
// and checks that its columns are the schema's.
func Describe(ctx context.Context, src Source, schema *iceberg.Schema) (f Foreign, err error) {
	defer fault.Recover(&err)
	src.PreferStored = true
	l, err := layout.New(schema)
	if err != nil {
		return f, err
	}
	in, err := openInput(ctx, &src, 0)
	if err != nil {
		return f, err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	var footer meta.Footer
	n := in.footerLength()
	if _, err := meta.Decode(in.tail.slice(src.Size-trailerBytes-n, n), &footer); err == nil {
		src.Rows = footer.Rows // Otherwise bind reports the damage.
	}
	if err := in.bind(l); err != nil {
		return f, err
	}
	for _, b := range in.bindings {
		if b.Rounded {
			return f, in.wrap(fault.Errorf(fault.ErrInvalid, "its column %s is in nanoseconds, which Spark would misread as the table's %s; write it in microseconds", b.Leaf.Name, b.Leaf.Field.Type))
		}
	}
	f.Output = Output{Size: src.Size, Rows: src.Rows, Metrics: Metrics{ColumnSizes: map[int]int64{}}}
	groups := slices.DeleteFunc(footer.Groups, func(g meta.RowGroup) bool { return g.Rows == 0 || len(g.Chunks) == 0 })
	for _, g := range groups {
		f.SplitOffsets = append(f.SplitOffsets, g.Chunks[0].Column.Start())
		for _, b := range in.bindings {
			if !b.Absent {
				f.Metrics.ColumnSizes[b.Leaf.Field.ID] += g.Chunks[b.Column].Column.Size
			}
		}
	}
	slices.Sort(f.SplitOffsets)
	if len(groups) > 0 {
		f.Unused, err = in.checkNames(groups[0].Chunks)
	}
	return f, in.wrap(err)
}

// repeatedGroups drops the parts of a column's path that a schema's names lack.
var repeatedGroups = strings.NewReplacer(".list.", ".", ".key_value.", ".")

// checkNames refuses a file that binds, but in which a column would read as NULL
// or as another column. It returns the columns that nothing reads.
func (in *input) checkNames(chunks []meta.Chunk) (unused []string, _ error) {
	names := make([]string, len(chunks))
	for i, c := range chunks {
		names[i] = strings.Clone(repeatedGroups.Replace(strings.Join(c.Column.Path, ".")))
	}
	unused = slices.Clone(names)
	for _, b := range in.bindings {
		namesake := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, b.Leaf.Name) })
		_, constant := in.src.Constants[b.Leaf.Field.ID]
		field := b.Leaf.Field
		switch {
		case !b.Absent && (namesake < 0 || strings.EqualFold(names[b.Column], b.Leaf.Name)):
			unused[b.Column] = ""
		case namesake < 0 && field.Required && field.Name == b.Leaf.Name && !constant && field.InitialDefault == nil:
			return nil, fault.Errorf(fault.ErrInvalid, "it lacks the required column %s", field.Name)
		case namesake < 0:
		case b.Absent && constant:
			unused[namesake] = ""
		default:
			return nil, fault.Errorf(fault.ErrInvalid, "its column %s would not be read as the table's %s: it has another field id, "+
				"or schema.name-mapping.default lacks that exact name", names[namesake], b.Leaf.Name)
		}
	}
	if slices.Equal(unused, names) {
		return nil, fault.Errorf(fault.ErrInvalid, "the table has none of its columns: %.200s", strings.Join(names, ", "))
	}
	return slices.DeleteFunc(unused, func(name string) bool { return name == "" }), nil
}

// Measure reads every row of the file to complete its metrics. A footer's own
// statistics would be quicker, but some writers have got them wrong.
func (f *Foreign) Measure(ctx context.Context, src Source, schema *iceberg.Schema, opts Options) (err error) {
	src.Rows = f.Rows
	src.PreferStored = true
	// Only the writer's statistics are wanted, so it may as well be quick and small.
	plain, err := DataOptions(iceberg.Properties{dataPrefix + "compression-codec": "uncompressed", dataPrefix + "row-group-size-bytes": "1048576"}, schema, nil)
	if err != nil {
		return err
	}
	plain.metrics = opts.metrics
	w, err := NewWriter(io.Discard, schema, plain)
	if err != nil {
		return err
	}
	if err := copyRows(ctx, src, schema, w); err != nil {
		return err
	}
	out, err := w.Close()
	if err != nil {
		return err
	}
	m := out.Metrics
	stored := f.Metrics.ColumnSizes
	for _, counts := range []map[int]int64{m.ColumnSizes, m.ValueCounts, m.NullCounts, m.NaNCounts} {
		keepKeys(counts, stored)
	}
	keepKeys(m.Lower, stored)
	keepKeys(m.Upper, stored)
	keepKeys(stored, m.ColumnSizes)
	f.Metrics, f.Metrics.ColumnSizes = m, stored
	return nil
}

func keepKeys[V any](m map[int]V, of map[int]int64) {
	maps.DeleteFunc(m, func(id int, _ V) bool {
		_, ok := of[id]
		return !ok
	})
}

// copyRows writes the rows of src, each of which must lie in the file's partition.
func copyRows(ctx context.Context, src Source, schema *iceberg.Schema, w *Writer) (err error) {
	r, err := NewReader(ctx, src, schema)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	fields := schema.Fields()
	for {
		row, _, err := r.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, field := range fields {
			if want, ok := src.Constants[field.ID]; ok && !reflect.DeepEqual(row[i], want) {
				return fault.Errorf(fault.ErrInvalid, "%s has a row whose %s is %v, in the partition of %v", src.Path, field.Name, row[i], want)
			}
		}
		if err := w.Write(row); err != nil {
			return r.rows.in.wrap(err)
		}
	}
}
