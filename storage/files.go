package storage

import (
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/rewrite"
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

// Avro is the Format of the files that Sinter reads but does not write.
const Avro = manifest.Avro

// A File is a live file of a Snapshot, with what a planner needs to know of it.
type File struct {
	Path      string
	Kind      FileKind
	Size      int64
	Rows      int64
	Partition Partition
	// Format is PARQUET, AVRO, ORC or PUFFIN.
	Format string
	// Obstacle completes "the file is …" with why it cannot be rewritten. It is empty if it can.
	Obstacle string
	// ForeignFormat says that the only obstacle is the format of the file, or of its
	// delete files. An engine that reads and writes that format can rewrite it.
	ForeignFormat bool

	// Deletes, of a data file, are the delete files that apply to it, as positions in
	// [Snapshot.DeleteFiles]. They are in order, and no run touches the next.
	Deletes []Run
	// PositionDeletes are those of them that are not equality deletes.
	PositionDeletes []*File
	// Label, of a data file, is the RewriteOptions.Label that it was written with, if any.
	Label string
	// Job, of a data file with a label, is the same for all outputs of one Rewrite.
	Job string

	// DataFiles, of a delete file, counts the Snapshot's data files that it applies to.
	DataFiles int
	// OtherDataFiles guesses how many it applies to that the Snapshot leaves out. It is 0 only if there are none.
	OtherDataFiles int
	// FileScoped says that a delete file names a single data file.
	FileScoped bool
	// Packed says that an earlier release of Sinter wrote a deletion vector into one
	// file with others, which Java's expiry can delete too soon. MergeDeletes replaces it.
	Packed bool

	file *snapshot.File
}

// A Run is the positions in a list from Start up to, but not including, End. After many
// upserts a data file has thousands of delete files, but they are one Run.
type Run = struct{ Start, End int }

// Dangling reports whether a delete file applies to no data file of the table.
func (f *File) Dangling() bool { return f.DataFiles == 0 && f.OtherDataFiles == 0 }

// Sequence returns the file's data sequence number, which orders its contents among the table's commits.
func (f *File) Sequence() int64 { return f.file.Sequence }

// Manifest returns the location of the manifest that lists the file.
func (f *File) Manifest() string { return f.file.Manifest }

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

// wrapFiles returns the public form of a snapshot's files.
func wrapFiles(state *rewrite.LiveFiles) (dataFiles, deleteFiles []*File) {
	partitions := map[string]Partition{}
	otherUsers := state.OtherUsers()
	wrap := func(f *snapshot.File) *File {
		key := f.Partition.Key
		if _, ok := partitions[key]; !ok {
			partitions[key] = Partition{Spec: f.Partition.Spec.ID, Name: f.Partition.String(), key: key}
		}
		return &File{
			Path:           f.Path,
			Kind:           FileKind(f.Kind),
			Size:           f.Size,
			Rows:           f.Rows,
			Partition:      partitions[key],
			Format:         f.Format(),
			DataFiles:      state.Users(f),
			OtherDataFiles: otherUsers(f),
			FileScoped:     f.Target != "",
			Packed:         f.Packed(),
			file:           f,
		}
	}

	var equality runs.Set
	for i, d := range state.Deletes {
		deleteFiles = append(deleteFiles, wrap(d))
		if d.Kind == snapshot.Equality {
			equality = equality.With(runs.One(i))
		}
	}

	for _, f := range state.DataFiles {
		dataFile := wrap(f)
		dataFile.Label, dataFile.Job = rewrite.Provenance(f.Path)
		deletes := state.DeleteSet(f)
		dataFile.Deletes = deletes
		dataFile.PositionDeletes = runs.Pick(deleteFiles, deletes.Without(equality))
		dataFiles = append(dataFiles, dataFile)
	}
	markObstacles(state, dataFiles, deleteFiles, "")
	return dataFiles, deleteFiles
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
