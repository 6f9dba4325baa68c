package main

import (
	"context"
	"encoding/hex"
	"errors"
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

// A shape is the files of a strain. Its columns are strings of so many hex digits,
// or with 0 numbers: every fourth at random, and the others below distinct.
type shape struct {
	table, what string
	digits      []int
	distinct    int64
	// files are those at scale 1, and copies how many of them are alike.
	rows, files, copies int
}

var shapes = []shape{
	{"many", "files of 4,000 rows", append(make([]int, 15), 4), 50, 4000, 15_000, 50},
	{"strings", "files of 1 MB strings", []int{0, 1_000_000}, 50, 64, 30, 3},
	{"wide", "files of 500 columns", make([]int, 500), 4000, 25_000, 20, 10},
}

// strains returns each strain by its name, and beside it one of a tenth the size.
func (l *lake) strains(ctx context.Context, limit int64) (strains map[string]pair, err error) {
	var kit scene
	defer kit.end(&err)
	w := testkit.In(&kit, l.warehouse)
	strains = map[string]pair{}
	for _, s := range shapes {
		tenth := max(int(float64(s.files)*l.opts.scale/10), 1)
		models, err := l.models(ctx, w, s, max(10*tenth/s.copies, 1))
		if err != nil {
			return nil, err
		}
		var p pair
		if p.tenth, err = l.link(ctx, w, s, s.table+"_tenth", models[:(len(models)+9)/10], tenth); err != nil {
			return nil, err
		}
		if p.whole, err = l.link(ctx, w, s, s.table, models, 10*tenth); err != nil {
			return nil, err
		}
		strains[s.table] = p
	}
	var p pair
	if p.tenth, err = l.keyed(w, "keyed_tenth", 4*limit/10, 6); err != nil {
		return nil, err
	}
	p.whole, err = l.keyed(w, "keyed", 4*limit, 60)
	strains["keyed"] = p
	return strains, err
}

func (l *lake) createShape(ctx context.Context, name string, s shape, codec string) error {
	var fields []iceberg.NestedField
	for i, digits := range s.digits {
		fields = append(fields, iceberg.NestedField{ID: i + 1, Name: "c" + strconv.Itoa(i), Type: iceberg.PrimitiveTypes.Int64})
		if digits > 0 {
			fields[i].Type = iceberg.PrimitiveTypes.String
		}
	}
	return l.catalog.CreateTable(ctx, storage.Name{Namespace: "db", Table: name}, storage.Definition{
		Schema: iceberg.NewSchema(0, fields...), Properties: map[string]string{"write.parquet.compression-codec": codec},
	})
}

// models writes files in snappy. The strains are in zstd, so every page is decoded and encoded again.
func (l *lake) models(ctx context.Context, w *testkit.World, s shape, n int) ([]*storage.File, error) {
	name := storage.Name{Namespace: "db", Table: s.table + "_models"}
	if err := l.createShape(ctx, name.Table, s, "snappy"); err != nil {
		return nil, err
	}
	for range n {
		if err := l.appendShape(ctx, name, s); err != nil {
			return nil, err
		}
	}
	models, _ := w.Table(name.Table).Files()
	return models, nil
}

// link makes a table of n links to some models.
func (l *lake) link(ctx context.Context, w *testkit.World, s shape, name string, models []*storage.File, n int) (st strain, _ error) {
	dir := filepath.Join(l.warehouse, "links", name)
	if err := errors.Join(l.createShape(ctx, name, s, "zstd"), os.MkdirAll(dir, 0o777)); err != nil {
		return st, err
	}
	var (
		files []iceberg.DataFile
		size  int64
	)
	for i := range n {
		from := models[i%len(models)]
		link := filepath.Join(dir, strconv.Itoa(i)+".parquet")
		b, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, link, iceberg.ParquetFile, nil, nil, nil, from.Rows, from.Size)
		if err := errors.Join(err, os.Link(from.Path, link)); err != nil {
			return st, err
		}
		files = append(files, b.Build())
		size += from.Size
		st.rows += from.Rows
	}
	tbl := w.Table(name)
	tbl.Transact(func(tx *table.Transaction) error { return tx.AddDataFiles(ctx, files, nil) })
	st.table = name
	st.snapshot = tbl.Head()
	st.what = fmt.Sprintf("%s %s, %s", humanize.Comma(int64(n)), s.what, humanize.IBytes(uint64(size)))
	return st, nil
}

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
			switch n := int64(l.random.Uint64() >> 40); {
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

// A scene lets the test kit, which can write equality deletes, run outside a test.
type scene struct {
	err      error
	cleanups []func()
}

func (s *scene) Errorf(format string, args ...any) { s.err = fmt.Errorf(format, args...) }
func (s *scene) FailNow()                          { panic(s.err) }
func (s *scene) Helper()                           {}
func (s *scene) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }

// end must be deferred. It cleans up, and turns a failure of the kit into an error.
func (s *scene) end(err *error) {
	if s.err != nil {
		_ = recover()
		*err = s.err
	}
	for _, f := range s.cleanups {
		f()
	}
}

// keyed makes a table whose equality deletes have so many bytes of keys.
// Each file of them deletes half of the rows of one base.
func (l *lake) keyed(w *testkit.World, name string, size int64, files int) (strain, error) {
	type key struct {
		Part string `parquet:"part,id(2)"`
	}
	const keyBytes, rowsEach = 128, 20_000
	tbl := w.Create(name, 2)
	keysEach := max(int(size)/keyBytes/files+1, rowsEach/2)
	matching := make([][]key, files)
	for f := range files {
		rows := make([]testkit.Row, rowsEach)
		for i := range rows {
			text := randomText(l.random, keyBytes)
			rows[i] = (testkit.Row{testkit.PartField: text})
			if i%2 == 0 {
				matching[f] = append(matching[f], key{text})
			}
		}
		if err := testkit.Change(testkit.Quick(), tbl.Load(), rows, nil); err != nil {
			return strain{}, err
		}
	}
	for _, keys := range matching {
		for len(keys) < keysEach {
			keys = append(keys, key{randomText(l.random, keyBytes)})
		}
		testkit.DeleteBy(tbl, []int{testkit.PartField}, keys)
	}
	st := strain{table: name, snapshot: tbl.Head(), rows: int64(files * rowsEach / 2)}
	st.what = fmt.Sprintf("%s of equality-delete keys, on %d files", humanize.IBytes(uint64(files*keysEach*keyBytes)), files)
	return st, nil
}
