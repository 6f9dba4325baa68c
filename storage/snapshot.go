package storage

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/rewriter"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A FileKind is what a file holds.
type FileKind int

// The kinds of file. All but the first are delete files.
const (
	// DataFile holds rows.
	DataFile = FileKind(snapshot.Data)
	// PositionDeletes lists deleted rows by their data file and their position in it.
	PositionDeletes = FileKind(snapshot.Position)
	// DeletionVector is a bitmap of the deleted positions of one data file.
	DeletionVector = FileKind(snapshot.Vector)
	// EqualityDeletes lists keys, and deletes the older rows that have them.
	EqualityDeletes = FileKind(snapshot.Equality)
)

// A File is a live file of a Snapshot, with what a planner needs to know of it.
type File struct {
	Path      string
	Kind      FileKind
	Size      int64
	Rows      int64
	Partition Partition
	// Obstacle completes "the file is …" with why it cannot be rewritten. It is empty if it can.
	Obstacle string

	// DeleteFiles, of a data file, are the delete files that apply to it.
	DeleteFiles []*File
	// Label, of a data file, is the RewriteOptions.Label that it was written with, if any.
	Label string
	// Job, of a data file with a label, is the same for all outputs of one Rewrite.
	Job string

	// DataFiles, of a delete file, counts the data files that it applies to.
	DataFiles int
	// FileScoped says that a delete file names a single data file.
	FileScoped bool
	// Packed says that an earlier release of Sinter wrote a deletion vector into one
	// file with others, which Java's expiry can delete too soon. MergeDeletes replaces it.
	Packed bool

	file *snapshot.File
}

// Sequence returns the file's data sequence number, which orders its contents among the table's commits.
func (f *File) Sequence() int64 { return f.file.Sequence }

// PartitionValues returns the values of the file's partition by field id, as a
// [Selection] takes them.
func (f *File) PartitionValues() map[int]any {
	values := f.file.Partition.ByID()
	for _, field := range f.file.Partition.Spec.Fields {
		if field.Void() {
			delete(values, field.FieldID)
		}
	}
	return values
}

func unwrapFiles(files []*File) []*snapshot.File {
	inner := make([]*snapshot.File, len(files))
	for i, f := range files {
		inner[i] = f.file
	}
	return inner
}

// A Partition identifies one partition of one partition spec. It is comparable.
type Partition struct {
	// Spec is the id of the spec. A table gets a new one whenever its partitioning changes.
	Spec int
	// Name is as in "day=2024-05-01/region=eu". It is empty if the spec has no fields.
	Name string

	key string
}

// A Snapshot is the live files of a table, which maintenance plans and writes against.
type Snapshot struct {
	rewriter    *rewriter.Rewriter
	dataFiles   []*File
	deleteFiles []*File
}

// Snapshot reads the manifests of the table's current snapshot.
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	r, err := rewriter.New(ctx, t.loaded)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{rewriter: r}
	s.dataFiles, s.deleteFiles = wrapFiles(r.Planned)
	return s, nil
}

// wrapFiles returns the public form of a snapshot's files.
func wrapFiles(state *rewrite.LiveFiles) (dataFiles, deleteFiles []*File) {
	partitions := map[string]Partition{}
	wrap := func(f *snapshot.File) *File {
		key := f.Partition.Key
		if _, ok := partitions[key]; !ok {
			partitions[key] = Partition{Spec: f.Partition.Spec.ID, Name: f.Partition.String(), key: key}
		}
		return &File{
			Path:       f.Path,
			Kind:       FileKind(f.Kind),
			Size:       f.Size,
			Rows:       f.Rows,
			Partition:  partitions[key],
			Obstacle:   f.Unreadable(),
			DataFiles:  state.Users(f),
			FileScoped: f.Target != "",
			Packed:     f.Packed(),
			file:       f,
		}
	}

	wrapped := map[*snapshot.File]*File{}
	for _, d := range state.Deletes {
		wrapped[d] = wrap(d)
		deleteFiles = append(deleteFiles, wrapped[d])
	}

	for _, f := range state.DataFiles {
		dataFile := wrap(f)
		dataFile.Label, dataFile.Job = rewrite.Provenance(f.Path)
		for _, d := range state.DeleteFiles(f) {
			dataFile.DeleteFiles = append(dataFile.DeleteFiles, wrapped[d])
			if why := d.Unreadable(); why != "" && dataFile.Obstacle == "" {
				dataFile.Obstacle = "subject to deletes that are " + why
			}
		}
		if state.DataFile(f.Path) == nil {
			dataFile.Obstacle = "listed more than once in the snapshot"
		}
		dataFiles = append(dataFiles, dataFile)
	}
	return dataFiles, deleteFiles
}

// Manifests counts the snapshot's manifests.
func (s *Snapshot) Manifests() int { return len(s.rewriter.Planned.Manifests) }

// A Selection picks whole files. The zero value picks all.
type Selection struct {
	// Where is an unbound filter. It picks the data files that may hold a match.
	Where iceberg.BooleanExpression
	// Partition holds conditions that must all be met. Each maps partition field
	// ids to values, and is met by a file that has any one of them: a field that
	// was dropped and added again has two ids.
	Partition []map[int]any
}

// Select returns the selected data files, and the delete files of the selected partitions.
func (s *Snapshot) Select(sel Selection) (dataFiles, deleteFiles []*File, err error) {
	selected, err := s.rewriter.Selector(sel.Where, sel.Partition)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range s.dataFiles {
		if selected(f.file) {
			dataFiles = append(dataFiles, f)
		}
	}
	for _, f := range s.deleteFiles {
		if selected(f.file) {
			deleteFiles = append(deleteFiles, f)
		}
	}
	return dataFiles, deleteFiles, nil
}

// Overlaps groups data files into clusters, from the least values up. The range of
// a cluster's rows in the given order at most touches that of another cluster. Overlaps
// returns nil if the files' bounds cannot tell, as they never can for a curve.
func (s *Snapshot) Overlaps(dataFiles []*File, order Order) [][]*File {
	if order.Curve != "" {
		return nil
	}
	var clusters [][]*File
	for _, indexes := range rewrite.Overlaps(s.rewriter.Planned.Schema, unwrapFiles(dataFiles), order.Fields) {
		var cluster []*File
		for _, i := range indexes {
			cluster = append(cluster, dataFiles[i])
		}
		clusters = append(clusters, cluster)
	}
	return clusters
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
	state := s.rewriter.Planned
	var columns []PartitionColumn
	for _, f := range state.Specs.Union() {
		c := PartitionColumn{ID: f.FieldID, Name: f.Name, Type: f.Type}
		if f.Identity() {
			c.Column, _ = state.Schema.FindColumnName(f.Source.ID)
		}
		columns = append(columns, c)
	}
	return columns
}

// A Tally counts files and their bytes.
type Tally struct {
	Files int
	Bytes int64
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally {
	return Tally{Files: t.Files + other.Files, Bytes: t.Bytes + other.Bytes}
}

func tally(files []*snapshot.File) (dataFiles, deleteFiles Tally) {
	for _, f := range files {
		one := Tally{Files: 1, Bytes: f.Size}
		if f.Kind == snapshot.Data {
			dataFiles = dataFiles.Plus(one)
		} else {
			deleteFiles = deleteFiles.Plus(one)
		}
	}
	return dataFiles, deleteFiles
}
