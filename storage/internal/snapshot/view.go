package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A View is the live files of one snapshot. A base is a data file, and its
// deltas are the delete files that apply to it.
type View struct {
	Metadata table.Metadata
	Snapshot *table.Snapshot // nil if the table has none
	// Branch is the branch that Write commits to.
	Branch    string
	Schema    *iceberg.Schema
	Mapping   iceberg.NameMapping
	Specs     partition.Specs
	Manifests []Manifest
	DataFiles []*File
	Deletes   []*File

	fs          fileio.FS
	vectors     map[string]bool // the paths that they name
	byPath      map[string][]*File
	deleteFiles map[*File][]*File
	users       map[*File]int
	copies      *sync.Map // of the Reader
}

// NewView returns a view of a table that has no snapshot and no files yet.
func NewView(fs fileio.FS, m table.Metadata) (*View, error) {
	specs, err := partition.Resolve(m)
	return &View{Metadata: m, Schema: m.CurrentSchema(), Mapping: m.NameMapping(), Specs: specs, fs: fs}, err
}

// Deltas returns the delete files that apply to a base.
func (v *View) DeleteFiles(dataFile *File) []*File { return v.deleteFiles[dataFile] }

// Users counts the bases that a delete file applies to. With none it is dangling.
func (v *View) Users(deleteFile *File) int { return v.users[deleteFile] }

// Base returns the live data file at a path. It returns nil if there is none,
// or if the snapshot lists the path twice, which makes positions ambiguous.
func (v *View) DataFile(path string) *File {
	if files := v.byPath[path]; len(files) == 1 {
		return files[0]
	}
	return nil
}

// Sequence returns the snapshot's sequence number.
func (v *View) Sequence() int64 {
	if v.Snapshot == nil {
		return 0
	}
	return v.Snapshot.SequenceNumber
}

// CheckAddable refuses a path that a live deletion vector names. A vector older
// than its base makes a table unreadable.
func (v *View) CheckAddable(path string) error {
	if v.vectors[path] {
		return fault.Errorf(fault.ErrRefused, "a deletion vector still names %s, so it cannot be added again; COMPACT 'full' drops the vector", path)
	}
	return nil
}

// LacksRowIDs reports whether a version 3 table has bases that await row ids.
func (v *View) LacksRowIDs() bool {
	return v.Metadata.Version() >= 3 && slices.ContainsFunc(v.Manifests, func(m Manifest) bool {
		return !m.Deletes && m.FirstRowID == nil && len(m.Live) > 0
	})
}

// Source describes a file to the kernel.
func (v *View) Source(f *File) (kernel.Source, error) {
	if why := f.Unreadable(); why != "" {
		return kernel.Source{}, fault.Errorf(fault.ErrUnsupported, "%s is %s", f.Path, why)
	}
	src := kernel.Source{
		Path: f.Path, Size: f.Size, Rows: f.Rows, Remote: fileio.Remote(f.Path), Mapping: v.Mapping,
		Metrics: func() kernel.Metrics { return kernel.Metrics(f.Entry.Metrics()) },
		Open:    func(ctx context.Context) (kernel.File, error) { return v.Open(ctx, f) },
	}
	if f.Kind == Data {
		src.Constants = f.Partition.Constants()
		src.FirstRowID = f.Entry.FirstRowID
		src.Sequence = f.Sequence
	}
	return src, nil
}

// Open opens a file, which must have the size that its manifest records.
func (v *View) Open(ctx context.Context, f *File) (fileio.File, error) {
	file, err := v.fs.OpenSized(ctx, f.Path, f.Entry.Size)
	if ahead, ok := ctx.Value(aheadKey{}).(*readAhead); ok && err == nil {
		return ahead.serve(ctx, f, file)
	}
	return file, err
}

// narrow reads the position-delete files that seem to apply to a base younger
// than they are. A rewrite's output keeps an old sequence number, so metadata
// alone would attach the partition's old deletes to it for ever.
func (r *Reader) narrow(ctx context.Context, v *View) error {
	doubtful := map[*File]bool{}
	for dataFile, deleteFiles := range v.deleteFiles {
		for _, d := range deleteFiles {
			if d.Kind == Position && d.Target == "" && d.Entry.FileSequence < dataFile.Entry.FileSequence {
				doubtful[d] = true
			}
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	named := map[*File]map[string]bool{}
	for d := range doubtful {
		// A file that cannot be read goes on applying to all that it might name.
		if paths, err := r.namedBy(ctx, v, d); err == nil {
			named[d] = paths
		}
	}
	for dataFile, deleteFiles := range v.deleteFiles {
		v.deleteFiles[dataFile] = slices.DeleteFunc(deleteFiles, func(d *File) bool {
			paths, known := named[d]
			if !known || paths[dataFile.Path] {
				return false
			}
			v.users[d]--
			return true
		})
	}
	return ctx.Err()
}

func (r *Reader) namedBy(ctx context.Context, v *View, d *File) (map[string]bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if paths, ok := r.named[d.ID]; ok {
		return paths, nil
	}
	src, err := v.Source(d)
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	err = kernel.ReadPositions(ctx, src, func(path []byte, _ int64) {
		if !paths[string(path)] {
			paths[string(path)] = true
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read position deletes: %w", err)
	}
	r.named[d.ID] = paths
	return paths, nil
}

// Rows calls yield for each row of a base that is not in deleted, until it
// returns an error.
func (v *View) Rows(ctx context.Context, dataFile *File, schema *iceberg.Schema, deleted *roaring64.Bitmap, yield func(pos int64, row []any) error) error {
	src, err := v.Source(dataFile)
	if err != nil {
		return err
	}
	src.Deleted = func(context.Context) (*roaring64.Bitmap, error) { return deleted, nil }
	return readRows(ctx, src, schema, yield)
}

// StoredRows calls yield for each row of a data file, with the values that the file
// holds even where its identity partition has others.
func (v *View) StoredRows(ctx context.Context, dataFile *File, schema *iceberg.Schema, yield func(pos int64, row []any) error) error {
	src, err := v.Source(dataFile)
	if err != nil {
		return err
	}
	src.PreferStored = true
	return readRows(ctx, src, schema, yield)
}

func readRows(ctx context.Context, src kernel.Source, schema *iceberg.Schema, yield func(pos int64, row []any) error) error {
	rows, err := kernel.NewReader(ctx, src, schema)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // It was only read.
	for {
		row, pos, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := yield(pos, row); err != nil {
			return err
		}
	}
}
