package storage

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A FileKind is what a file holds.
type FileKind int

// The kinds of file. A base is a data file; the others are deltas.
const (
	DataFile        = FileKind(snapshot.Data)
	PositionDeletes = FileKind(snapshot.Position)
	DeletionVector  = FileKind(snapshot.Vector)
	EqualityDeletes = FileKind(snapshot.Equality)
)

// A File is a live file of a Snapshot, as a planner sees it.
type File struct {
	Path       string
	Kind       FileKind
	Size, Rows int64
	Partition  Partition
	// Deltas, of a base, are the delete files that apply to it.
	DeleteFiles []*File
	// Bases, of a delta, counts the bases that it applies to.
	DataFiles int
	// FileScoped says that a delta names a single base.
	FileScoped bool
	// Packed says that an earlier release of Sinter wrote a deletion vector into one
	// file with others, which Java's expiry can delete too soon. MergeDeltas replaces it.
	Packed bool
	// Obstacle completes "the file is …" with why it cannot be rewritten, or is empty.
	Obstacle string
	// Label is the RewriteOptions.Label that a base was written with, if any. Job
	// is then the same for all outputs of that Rewrite.
	Label, Job string

	file *snapshot.File
}

// Sequence returns the file's data sequence number.
func (f *File) Sequence() int64 { return f.file.Sequence }

// PartitionValues returns the values of the file's partition by field id, as a
// Selection takes them.
func (f *File) PartitionValues() map[int]any {
	values := f.file.Partition.ByID()
	for _, field := range f.file.Partition.Spec.Fields {
		if field.Void() {
			delete(values, field.FieldID)
		}
	}
	return values
}

// A Partition identifies one partition of one spec. It is comparable.
type Partition struct {
	Spec int
	Name string // "day=2024-05-01/region=eu"; empty if the spec has no fields
	key  string
}

// A Snapshot is the state of a table that maintenance plans and writes against.
type Snapshot struct {
	table     *Table
	state     *rewrite.State
	dataFiles []*File
	deletes   []*File

	mu       sync.Mutex
	numbered *rewrite.State // see withRowIDs
}

// Snapshot reads the files of the table's current snapshot.
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	state, err := t.loaded(ctx)
	if err != nil {
		return nil, err
	}
	if err := state.CheckCounts(); err != nil {
		return nil, err
	}
	s := &Snapshot{table: t, state: state}
	partitions := map[string]Partition{}
	describe := func(f *snapshot.File) *File {
		key := f.Partition.Key
		if _, ok := partitions[key]; !ok {
			partitions[key] = Partition{Spec: f.Partition.Spec.ID, Name: f.Partition.String(), key: key}
		}
		return &File{
			Path: f.Path, Kind: FileKind(f.Kind), Size: f.Size, Rows: f.Rows, Partition: partitions[key],
			DataFiles: state.Users(f), FileScoped: f.Target != "", Packed: f.Packed(), Obstacle: f.Unreadable(), file: f,
		}
	}
	deleteFiles := map[*snapshot.File]*File{}
	for _, d := range state.Deletes {
		deleteFiles[d] = describe(d)
		s.deletes = append(s.deletes, deleteFiles[d])
	}
	for _, b := range state.DataFiles {
		dataFile := describe(b)
		dataFile.Label, dataFile.Job = rewrite.Provenance(b.Path)
		for _, d := range state.DeleteFiles(b) {
			dataFile.DeleteFiles = append(dataFile.DeleteFiles, deleteFiles[d])
			if why := d.Unreadable(); why != "" && dataFile.Obstacle == "" {
				dataFile.Obstacle = "subject to deletes that are " + why
			}
		}
		if state.DataFile(b.Path) == nil {
			dataFile.Obstacle = "listed more than once in the snapshot"
		}
		s.dataFiles = append(s.dataFiles, dataFile)
	}
	return s, nil
}

// Manifests counts the snapshot's manifests.
func (s *Snapshot) Manifests() int { return len(s.state.Manifests) }

// A Selection picks whole files. The zero value picks all.
type Selection struct {
	// Where is an unbound filter. It picks the bases that may hold a match.
	Where iceberg.BooleanExpression
	// Partition holds conditions that must all be met. Each maps partition field
	// ids to values, and is met by a file that has any one of them: a field that
	// was dropped and added again has two ids.
	Partition []map[int]any
}

// Select returns the selected bases, and the delete files of the selected partitions.
func (s *Snapshot) Select(sel Selection) (dataFiles, deleteFiles []*File, err error) {
	mayMatch, err := prune.New(s.state.Schema, sel.Where)
	if err != nil {
		return nil, nil, err
	}
	selected := func(f *File) bool {
		return mayMatch(f.file) && !slices.ContainsFunc(sel.Partition, func(want map[int]any) bool { return !has(f.file.Partition, want) })
	}
	for _, f := range s.dataFiles {
		if selected(f) {
			dataFiles = append(dataFiles, f)
		}
	}
	for _, f := range s.deletes {
		if selected(f) {
			deleteFiles = append(deleteFiles, f)
		}
	}
	return dataFiles, deleteFiles, nil
}

// has reports whether a partition has one of the wanted fields with its value.
func has(t partition.Tuple, want map[int]any) bool {
	for i, f := range t.Spec.Fields {
		v, ok := want[f.FieldID]
		if !ok || f.Void() {
			continue
		}
		if v, err := primitive.As(f.Type, v); err == nil && (v == nil) == (t.Values[i] == nil) && (v == nil || primitive.Compare(v, t.Values[i]) == 0) {
			return true
		}
	}
	return false
}

// A PartitionColumn is a partition field that the table has, or has had.
type PartitionColumn struct {
	ID   int
	Name string
	Type iceberg.Type
	// Column is the column whose value the field holds unchanged, if any.
	Column string
}

// PartitionColumns returns the fields of all of the table's partition specs.
func (s *Snapshot) PartitionColumns() []PartitionColumn {
	var columns []PartitionColumn
	for _, f := range s.state.Specs.Union() {
		c := PartitionColumn{ID: f.FieldID, Name: f.Name, Type: f.Type}
		if f.Identity() {
			c.Column, _ = s.state.Schema.FindColumnName(f.Source.ID)
		}
		columns = append(columns, c)
	}
	return columns
}
