package snapshot

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A View is the live files of one snapshot that a Selection has picked. It knows which delete
// files apply to which data file. It is safe for concurrent use.
type View struct {
	Metadata table.Metadata
	Snapshot *table.Snapshot // nil if the table has none
	// Branch is the branch that Write commits to.
	Branch string
	// Schema is the table's current schema, even if the snapshot is older.
	Schema *iceberg.Schema
	// Mapping gives field ids to the columns of files that were written without them.
	Mapping   iceberg.NameMapping
	Specs     partition.Specs
	Manifests []Manifest // all of the snapshot's
	DataFiles []*File
	// Deletes are the delete files of all three kinds. Equality deletes with the same scope
	// and key columns lie together, oldest first.
	Deletes []*File

	fs        fileio.FS
	selection Selection
	listings  listings
	// fromWhole says that the view, or the one that it advances, has all data files.
	fromWhole bool

	byPath     map[string][]*File // the data files
	byID       map[ID][]int       // positions in Deletes
	equality   runs.Set           // the positions of the equality deletes
	deleteSets map[*File]runs.Set // by data file
	users      []int              // by position in Deletes; see Users
	// usedIn has, for a delete file that a data file outside the view needs, the manifest of that data file.
	usedIn map[ID]string
	// strays and twins serve Misplaced and ListedOnce.
	strays, twins *lookup

	// These spare work for the views that follow this one.
	movedVectors *sync.Map // shared with the Reader that loaded the view
	names        *nameCache
	advanced     *latestListings
	differences  *sync.Map // maps an earlier *View to a *Difference
}

// NewView returns a view of a table that has no snapshot and no files yet.
func NewView(fs fileio.FS, m table.Metadata) (*View, error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return nil, err
	}
	return &View{
		Metadata:    m,
		Schema:      m.CurrentSchema(),
		Mapping:     nameMapping(m),
		Specs:       specs,
		fs:          fs,
		names:       &nameCache{},
		strays:      &lookup{},
		twins:       &lookup{},
		advanced:    &latestListings{},
		differences: &sync.Map{},
	}, nil
}

// Selection returns what the view was loaded with.
func (v *View) Selection() Selection { return v.selection }

// DataFile returns the view's data file at a path. It returns nil if there is none. It also
// does if the snapshot lists the path twice, because a position delete could then mean either.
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

// CheckAddable refuses to add data files at paths that one of the view's deletion vectors names.
// The vector would be older than its data file, which makes a table unreadable.
func (v *View) CheckAddable(paths map[string]bool) error {
	for _, d := range v.Deletes {
		if d.Kind == Vector && paths[d.Target] {
			return fault.Errorf(fault.ErrRefused,
				"a deletion vector still names %s, so it cannot be added again; COMPACT 'full' drops the vector",
				d.Target)
		}
	}
	return nil
}

// LacksRowIDs reports whether a version 3 table has data files whose rows have no ids yet.
// That is so between an upgrade to version 3 and the next commit.
func (v *View) LacksRowIDs() bool {
	if v.Metadata.Version() < 3 {
		return false
	}
	return slices.ContainsFunc(v.Manifests, func(m Manifest) bool {
		mayHaveFiles := len(m.Live) > 0 || !m.Whole
		return !m.Deletes && m.FirstRowID == nil && mayHaveFiles
	})
}

// Source describes a file to the kernel, which reads Parquet and Avro.
func (v *View) Source(f *File) (kernel.Source, error) {
	if why := f.Unreadable(); why != "" {
		return kernel.Source{}, fault.Errorf(fault.ErrUnsupported, "%s is %s", f.Path, why)
	}
	src := kernel.Source{
		Path:    f.Path,
		Size:    f.Size,
		Avro:    f.Format() == manifest.Avro,
		Rows:    f.Rows,
		Remote:  fileio.Remote(f.Path),
		Mapping: v.Mapping,
		Metrics: func() kernel.Metrics { return kernel.Metrics(f.Metrics()) },
		Open:    func(ctx context.Context) (kernel.File, error) { return v.Open(ctx, f) },
	}
	if f.Kind == Data {
		src.Constants = f.Partition.Constants()
		src.FirstRowID = f.Entry.FirstRowID
		src.Sequence = f.Sequence
	} else if src.Avro {
		src.Mapping = nil // Java reads a delete file that has no ids by the current names.
	}
	return src, nil
}

// Open opens a file, which must have the size that its manifest records.
// If ctx comes from ReadAhead, the file serves from memory whatever was fetched of it.
func (v *View) Open(ctx context.Context, f *File) (fileio.File, error) {
	file, err := v.fs.OpenSized(ctx, f.Path, f.Entry.Size)
	if err != nil {
		return nil, err
	}
	if ahead, ok := ctx.Value(aheadKey{}).(*readAhead); ok {
		return ahead.serve(ctx, f, file)
	}
	return file, nil
}

// nameMapping returns nil only if a table has no name mapping, since files without field ids are then read by
// position. One that cannot be parsed is empty.
func nameMapping(m table.Metadata) iceberg.NameMapping {
	if _, given := m.Properties()[table.DefaultNameMappingKey]; !given {
		return nil
	}
	return append(iceberg.NameMapping{}, m.NameMapping()...)
}
