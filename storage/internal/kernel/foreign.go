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

// A Foreign is a file that no manifest describes yet, such as one that is to be imported.
type Foreign struct {
	// Output has only the column sizes among its metrics, until Measure is called.
	Output
	// Unused are the file's columns that the schema lacks.
	Unused []string

	shreddings layout.Shreddings
}

// Describe reads the footer of a foreign file, and checks that its columns are the schema's. It ignores src.Rows.
func Describe(ctx context.Context, src Source, schema *iceberg.Schema) (f Foreign, err error) {
	defer fault.Recover(&err)
	src.PreferStored = true
	l, err := layout.New(schema)
	if err != nil {
		return Foreign{}, err
	}
	in, err := openInput(ctx, &src, 0)
	if err != nil {
		return Foreign{}, err
	}
	defer func() { err = errors.Join(err, in.close()) }()

	// bind checks the footer's rows against src.Rows. It also reports a footer that cannot be decoded.
	var footer meta.Footer
	if _, err := meta.Decode(in.footerBytes(), &footer); err == nil {
		src.Rows = footer.CountRows()
	}
	if err := in.bind(l); err != nil {
		return Foreign{}, err
	}
	f.shreddings = layout.Shreddings{}
	for id, stored := range l.StoredShreddings(in.bindings) {
		// An election turns the columns that can only be read, such as those of milliseconds, into ones to write.
		f.shreddings[id] = layout.Elect([]layout.Vote{{Shredding: stored, Bytes: 1}})
	}
	in.asStored(l)
	if err := in.checkTimeUnits(); err != nil {
		return Foreign{}, in.wrap(err)
	}

	groups := slices.DeleteFunc(footer.Groups, func(g meta.RowGroup) bool {
		return g.Rows == 0 || len(g.Chunks) == 0
	})
	f.Output = in.describeGroups(groups)
	if len(groups) > 0 {
		f.Unused, err = in.checkNames(groups[0].Chunks)
	}
	return f, in.wrap(err)
}

// checkTimeUnits refuses a file that counts time more finely than the table does.
func (in *input) checkTimeUnits() error {
	for _, b := range in.bindings {
		if b.Rounded {
			return fault.Errorf(fault.ErrInvalid,
				"its column %s is in nanoseconds, which Spark would misread as the table's %s; "+
					"write it in microseconds", b.Leaf.Name, b.Leaf.Field.Type)
		}
	}
	return nil
}

// describeGroups returns what the footer tells of a file with the given row groups, which all have chunks.
func (in *input) describeGroups(groups []meta.RowGroup) Output {
	out := Output{Size: in.src.Size, Rows: in.src.Rows}
	out.Metrics.ColumnSizes = map[int]int64{}
	for _, g := range groups {
		out.SplitOffsets = append(out.SplitOffsets, g.Chunks[0].Column.Start())
		for _, b := range in.bindings {
			if !b.Absent {
				out.Metrics.ColumnSizes[b.Leaf.Owner().Field.ID] += g.Chunks[b.Column].Column.Size
			}
		}
	}
	slices.Sort(out.SplitOffsets)
	return out
}

// repeatedGroups turns a Parquet column's path into a field's name, which lacks the groups inside lists and maps.
var repeatedGroups = strings.NewReplacer(".list.", ".", ".key_value.", ".")

// checkNames refuses a file that binds, but in which a column would read as NULL or as another column. It returns
// the names of the columns that nothing reads.
func (in *input) checkNames(chunks []meta.Chunk) ([]string, error) {
	names := make([]string, len(chunks))
	for i, c := range chunks {
		path := strings.Join(c.Column.Path, ".")
		// The path may share the memory of the footer, which is recycled.
		names[i] = strings.Clone(repeatedGroups.Replace(path))
	}

	unused := slices.Clone(names) // A column that is used is set to "".
	for _, b := range in.bindings {
		field := b.Leaf.Owner().Field
		if b.Leaf.Variant != nil && b.Leaf.First > b.Leaf.Variant.First {
			// The variant has been judged by its metadata, which is its first leaf.
			if !b.Absent {
				unused[b.Column] = ""
			}
			continue
		}
		// namesake is the file's column that has the leaf's name, or -1.
		namesake := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, b.Leaf.Name) })
		_, constant := in.src.Constants[field.ID]
		topLevel := field.Name == b.Leaf.Owner().Name
		needsColumn := field.Required && topLevel && !constant && field.InitialDefault == nil

		switch {
		case !b.Absent && (namesake < 0 || strings.EqualFold(names[b.Column], b.Leaf.Name)):
			unused[b.Column] = ""
		case namesake < 0 && needsColumn:
			return nil, fault.Errorf(fault.ErrInvalid, "it lacks the required column %s", field.Name)
		case namesake < 0:
		// The file lacks the column, and may.
		case b.Absent && constant:
			unused[namesake] = ""
		default:
			return nil, fault.Errorf(fault.ErrInvalid,
				"its column %s would not be read as the table's %s: it has another field id, "+
					"or schema.name-mapping.default lacks that exact name", names[namesake], b.Leaf.Name)
		}
	}

	if slices.Equal(unused, names) {
		return nil, fault.Errorf(fault.ErrInvalid,
			"the table has none of its columns: %.200s", strings.Join(names, ", "))
	}
	return slices.DeleteFunc(unused, func(name string) bool { return name == "" }), nil
}

// Measure reads every row of the file to complete its metrics. A footer's own
// statistics would be quicker, but some writers have got them wrong.
func (f *Foreign) Measure(ctx context.Context, src Source, schema *iceberg.Schema, opts Options) error {
	src.Rows = f.Rows
	src.PreferStored = true

	// The rows go to a writer whose output is thrown away, so it may as well be quick and hold little.
	cheap, err := DataOptions(iceberg.Properties{
		dataPrefix + "compression-codec":    "uncompressed",
		dataPrefix + "row-group-size-bytes": "1048576",
	}, schema, nil)
	if err != nil {
		return err
	}
	cheap.metrics = opts.metrics
	w, err := newShreddingWriter(io.Discard, schema, f.shreddings, cheap)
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

	// Keep the metrics of the columns that the file really stores.
	m := out.Metrics
	storedSizes := f.Metrics.ColumnSizes
	keepKeys(m.ValueCounts, storedSizes)
	keepKeys(m.NullCounts, storedSizes)
	keepKeys(m.NaNCounts, storedSizes)
	keepKeys(m.Lower, storedSizes)
	keepKeys(m.Upper, storedSizes)

	// The sizes are the file's own, for the columns that get metrics at all.
	keepKeys(storedSizes, m.ColumnSizes)
	m.ColumnSizes = storedSizes
	f.Metrics = m
	return nil
}

// keepKeys deletes from m the keys that other lacks.
func keepKeys[V any](m map[int]V, other map[int]int64) {
	maps.DeleteFunc(m, func(id int, _ V) bool {
		_, ok := other[id]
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
		}
		if err != nil {
			return err
		}

		for i, field := range fields {
			if want, ok := src.Constants[field.ID]; ok && !reflect.DeepEqual(row[i], want) {
				return fault.Errorf(fault.ErrInvalid,
					"%s has a row whose %s is %v, in the partition of %v", src.Path, field.Name, row[i], want)
			}
		}
		if err := w.Write(row); err != nil {
			return r.rows.in.wrap(err)
		}
	}
}
