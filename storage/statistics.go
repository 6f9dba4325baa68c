package storage

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/statistics"
)

// The properties that Sinter gives some of its sketches, beside the number of distinct values.
const (
	// RemovedRowsKey has the SketchRequest.RemovedRows, unless that is 0.
	RemovedRowsKey = statistics.RemovedRowsKey
	// UUIDBytesKey marks a sketch of the 16 bytes of UUIDs, which the spec asks for. Spark sketches their text.
	UUIDBytesKey = statistics.UUIDBytesKey
)

// Sketchable reports whether a sketch can be made of a type's values.
func Sketchable(typ iceberg.Type) bool { return statistics.Sketchable(typ) }

// A SketchRequest says what a snapshot's statistics file is to hold. A sketch is a small sample of the
// hashes of a column's values, from which engines estimate how many distinct values there are.
type SketchRequest struct {
	Snapshot int64
	// Fields are the ids of the columns to sketch, in the snapshot's schema.
	Fields []int
	// Earlier, if not nil, is a file whose blobs are taken over, except for its sketches.
	Earlier *table.StatisticsFile
	// Unchanged are the ids of the columns whose earlier sketches are taken over all the same.
	Unchanged []int
	// AddedBy, unless it is empty, has the ids of the snapshot and of its nearest ancestors. Only
	// the data files that they have added are read, and their values join the earlier sketches.
	AddedBy []int64
	// RemovedRows is about how many rows have been removed whose values the earlier sketches have.
	RemovedRows int64
	// Yield says not to replace a file that another writer gives the snapshot meanwhile.
	Yield bool
}

// A Sketching is a plan to write the statistics file of a snapshot.
type Sketching struct {
	// DataFiles are the ones to read.
	DataFiles Tally
	// OtherBlobs has the type of each blob that is taken over from the earlier file, and is no sketch.
	OtherBlobs []string
	// Unusable is why the earlier file cannot be used, or nil. Then all data files are read.
	Unusable error

	plan *statistics.Sketching
}

// PlanSketching plans a request. It fails with ErrUnsupported if Sinter cannot read one of the data files.
func (t *Table) PlanSketching(ctx context.Context, r SketchRequest) (*Sketching, error) {
	plan, err := statistics.PlanSketching(ctx, t.loaded, statistics.SketchRequest(r))
	if err != nil {
		return nil, err
	}
	return &Sketching{
		DataFiles:  Tally{Files: plan.Files, Bytes: plan.Bytes},
		OtherBlobs: plan.OtherBlobs,
		Unusable:   plan.Unusable,
		plan:       plan,
	}, nil
}

// Run writes the file and commits it. It returns the file's location, or "" if it has yielded to another.
func (s *Sketching) Run(ctx context.Context) (string, error) { return s.plan.Run(ctx) }

// A Counting is a plan to write the partition statistics of a snapshot,
// which count the files and rows of each partition.
type Counting struct {
	// Existing is the location of the file that the snapshot has already, if any. Then there is nothing to run.
	Existing string
	// Earlier is the ancestor whose statistics are brought up to date, or nil if all files are counted.
	Earlier *int64
	// Manifests are the ones to read.
	Manifests Tally

	plan *statistics.Counting
}

// Counted is what a Counting has done.
type Counted struct {
	// Location is that of the file. It is empty if the snapshot has no partition, and so got no file.
	Location   string
	Partitions int64
	// Unusable is why all files were counted although the plan had an earlier file, or nil.
	Unusable error
}

// PlanCounting plans the partition statistics of a snapshot. It fails with ErrInvalid for a table without partitions.
func (t *Table) PlanCounting(ctx context.Context, snapshotID int64) (*Counting, error) {
	plan, err := statistics.PlanCounting(ctx, t.loaded, snapshotID)
	if err != nil {
		return nil, err
	}
	manifests := Tally{Files: plan.Manifests, Bytes: plan.Bytes}
	return &Counting{Existing: plan.Existing, Earlier: plan.Earlier, Manifests: manifests, plan: plan}, nil
}

// Run writes the file and commits it.
func (c *Counting) Run(ctx context.Context) (Counted, error) {
	counted, err := c.plan.Run(ctx)
	location := counted.File.StatisticsPath
	return Counted{Location: location, Partitions: counted.Partitions, Unusable: counted.Unusable}, err
}
