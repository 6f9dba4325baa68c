package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/dustin/go-humanize"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// A shape describes the files of one kind of stressTable.
type shape struct {
	kind        string
	description string
	// digits has an element for each column: the length of its hex strings, or 0 if it holds numbers.
	digits []int
	// Every fourth column of numbers is random. The others have this many distinct values.
	distinct int64
	rows     int // in each file
	files    int // at scale 1
	copies   int // how many of the files are links to the same template
}

var shapes = []shape{
	{"many", "files of 4,000 rows", append(make([]int, 15), 4), 50, 4000, 15_000, 50},
	{"strings", "files of 1 MB strings", []int{0, 1_000_000}, 50, 64, 30, 3},
	{"wide", "files of 500 columns", make([]int, 500), 4000, 25_000, 20, 10},
}

// stressTables creates the tables of the memory trial, and returns them by kind.
func (l *lake) stressTables(ctx context.Context, limit int64) (_ map[string]stressPair, err error) {
	var host kitHost
	defer host.finish(&err)
	w := testkit.In(&host, l.warehouse)

	tables := map[string]stressPair{}
	for _, s := range shapes {
		tenthFiles := max(int(float64(s.files)*l.opts.scale/10), 1)
		templates, err := l.writeTemplates(ctx, w, s, max(10*tenthFiles/s.copies, 1))
		if err != nil {
			return nil, err
		}
		tenth, err := l.linkedTable(ctx, w, s, s.kind+"_tenth", templates[:(len(templates)+9)/10], tenthFiles)
		if err != nil {
			return nil, err
		}
		whole, err := l.linkedTable(ctx, w, s, s.kind, templates, 10*tenthFiles)
		if err != nil {
			return nil, err
		}
		tables[s.kind] = stressPair{tenth: tenth, whole: whole}
	}

	tenth, err := l.keyedTable(w, "keyed_tenth", 4*limit/10, 6)
	if err != nil {
		return nil, err
	}
	whole, err := l.keyedTable(w, "keyed", 4*limit, 60)
	if err != nil {
		return nil, err
	}
	tables["keyed"] = stressPair{tenth: tenth, whole: whole}
	return tables, nil
}

func (l *lake) createShape(ctx context.Context, name string, s shape, codec string) error {
	var fields []iceberg.NestedField
	for i, digits := range s.digits {
		field := iceberg.NestedField{ID: i + 1, Name: "c" + strconv.Itoa(i), Type: iceberg.PrimitiveTypes.Int64}
		if digits > 0 {
			field.Type = iceberg.PrimitiveTypes.String
		}
		fields = append(fields, field)
	}
	return l.catalog.CreateTable(ctx, storage.Name{Namespace: "db", Table: name}, storage.Definition{
		Schema:     iceberg.NewSchema(0, fields...),
		Properties: map[string]string{"write.parquet.compression-codec": codec},
	})
}

// writeTemplates writes n files of a shape, for linkedTable to link to. They are in Snappy and
// its tables are in zstd, so a rewrite must decode every page and encode it again.
func (l *lake) writeTemplates(ctx context.Context, w *testkit.World, s shape, n int) ([]*storage.File, error) {
	name := storage.Name{Namespace: "db", Table: s.kind + "_models"}
	if err := l.createShape(ctx, name.Table, s, "snappy"); err != nil {
		return nil, err
	}
	for range n {
		if err := l.appendShape(ctx, name, s); err != nil {
			return nil, err
		}
	}
	templates, _ := w.Table(name.Table).Files()
	return templates, nil
}

// linkedTable makes a table of n files that are hard links to the templates, which takes little time and disk.
func (l *lake) linkedTable(
	ctx context.Context, w *testkit.World, s shape, name string, templates []*storage.File, n int,
) (stressTable, error) {
	if err := l.createShape(ctx, name, s, "zstd"); err != nil {
		return stressTable{}, err
	}
	dir := filepath.Join(l.warehouse, "links", name)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return stressTable{}, err
	}

	var (
		files []iceberg.DataFile
		size  int64
		rows  int64
	)
	for i := range n {
		from := templates[i%len(templates)]
		link := filepath.Join(dir, strconv.Itoa(i)+".parquet")
		if err := os.Link(from.Path, link); err != nil {
			return stressTable{}, err
		}
		b, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData,
			link, iceberg.ParquetFile, nil, nil, nil, from.Rows, from.Size)
		if err != nil {
			return stressTable{}, err
		}
		files = append(files, b.Build())
		size += from.Size
		rows += from.Rows
	}

	tbl := w.Table(name)
	tbl.Transact(func(tx *table.Transaction) error { return tx.AddDataFiles(ctx, files, nil) })
	return stressTable{
		name:        name,
		description: fmt.Sprintf("%s %s, %s", humanize.Comma(int64(n)), s.description, humanize.IBytes(uint64(size))),
		snapshot:    tbl.Head(),
		rows:        rows,
	}, nil
}

// appendShape commits one file of random rows.
func (l *lake) appendShape(ctx context.Context, name storage.Name, s shape) error {
	t, err := l.catalog.Table(ctx, name)
	if err != nil {
		return err
	}
	batch := t.NewBatch()
	defer batch.Abort()
	for range s.rows {
		row := make(storage.Row, len(s.digits))
		for i, digits := range s.digits {
			n := int64(l.random.Uint64() >> 40)
			switch {
			case digits > 0:
				row[i] = randomText(l.random, digits)
			case i%4 == 0:
				row[i] = n
			default:
				row[i] = n % s.distinct
			}
		}
		if err := batch.Insert(ctx, row); err != nil {
			return err
		}
	}
	return batch.Commit(ctx)
}

func randomText(random *rand.ChaCha8, digits int) string {
	raw := make([]byte, digits/2)
	_, _ = random.Read(raw) // It cannot fail.
	return hex.EncodeToString(raw)
}

// A kitHost stands in for a *testing.T, so that the test kit can run outside a test.
// We need the kit because it can write equality deletes.
type kitHost struct {
	err      error
	cleanups []func()
}

func (h *kitHost) Errorf(format string, args ...any) { h.err = fmt.Errorf(format, args...) }
func (h *kitHost) FailNow()                          { panic(h.err) }
func (h *kitHost) Helper()                           {}
func (h *kitHost) Cleanup(f func())                  { h.cleanups = append(h.cleanups, f) }

// finish must be deferred. It cleans up, and turns a failure of the kit into an error.
func (h *kitHost) finish(err *error) {
	if h.err != nil {
		_ = recover()
		*err = h.err
	}
	for _, f := range h.cleanups {
		f()
	}
}

// keyedTable makes a table whose equality deletes have about size bytes of keys. Each delete file
// deletes half of the rows of one data file, and is filled up with keys that match no row.
func (l *lake) keyedTable(w *testkit.World, name string, size int64, files int) (stressTable, error) {
	type key struct {
		Part string `parquet:"part,id(2)"`
	}
	const (
		keyBytes = 128
		rowsEach = 20_000
	)
	tbl := w.Create(name, 2)

	matching := make([][]key, files)
	for f := range files {
		rows := make([]testkit.Row, rowsEach)
		for i := range rows {
			text := randomText(l.random, keyBytes)
			rows[i] = testkit.Row{testkit.PartField: text}
			if i%2 == 0 {
				matching[f] = append(matching[f], key{text})
			}
		}
		if err := testkit.Change(testkit.Quick(), tbl.Load(), rows, nil); err != nil {
			return stressTable{}, err
		}
	}

	keysEach := max(int(size)/keyBytes/files+1, rowsEach/2)
	for _, keys := range matching {
		for len(keys) < keysEach {
			keys = append(keys, key{randomText(l.random, keyBytes)})
		}
		testkit.DeleteBy(tbl, []int{testkit.PartField}, keys)
	}

	allKeys := humanize.IBytes(uint64(files * keysEach * keyBytes))
	return stressTable{
		name:        name,
		description: fmt.Sprintf("%s of equality-delete keys, on %d files", allKeys, files),
		snapshot:    tbl.Head(),
		rows:        int64(files * rowsEach / 2),
	}, nil
}
