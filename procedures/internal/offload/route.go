// Package offload turns the groups of a rewrite into a call of Spark's
// rewrite_data_files. That takes no list of files, so the package works out what
// Spark would pick, and gives it only the partitions where that is what was planned.
package offload

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Job is a planned rewrite.
type Job struct {
	Catalog   string // as Spark names it
	Table     *storage.Table
	Snapshot  *storage.Snapshot
	Selection storage.Selection
	Groups    []plan.Group
	// Gone are files that will have been replaced before the job runs.
	Gone  []*storage.File
	Write storage.RewriteOptions
	// Options are those of a call of rewrite_data_files, and nil for a tier. Tuning
	// are the ones that matter only to Spark.
	Options *plan.Options
	Tuning  map[string]string
}

// A Route divides a job between Spark and this machine, whose part runs first.
type Route struct {
	// Call is Spark's part. It is nil if there is none.
	Call *Call
	// Local says, by the index of a group, why it stays on this machine.
	Local map[int]error
}

var (
	errMinor     = errors.New("it has no minor compaction")
	errOlderSpec = errors.New("it would repartition files of an older partition spec")
	errPicks     = errors.New("its options cannot express exactly this group")
	errTakesOld  = errors.New("it would also take files of an older partition spec")
)

// Rewrites reports whether a group is work that Spark might do, or be asked about.
func Rewrites(g plan.Group) bool {
	return g.Action == plan.Rewrite || g.Action == plan.RewriteEach || g.Action == plan.MergeDeletes
}

// Route gives Spark as much of the job as it can do.
func (j Job) Route() (Route, error) {
	route := Route{Local: map[int]error{}}
	var candidates []int
	for i, g := range j.Groups {
		switch {
		case !Rewrites(g):
		case g.Action == plan.MergeDeletes:
			route.Local[i] = errMinor
		case j.older(g.DataFiles[0]):
			route.Local[i] = errOlderSpec
		default:
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return route, nil
	}
	r, err := j.newRouter(candidates)
	if err != nil {
		return route, err
	}
	var why map[storage.Partition]error
	route.Call, why, err = r.best()
	for _, i := range candidates {
		if g := j.Groups[i]; route.Call == nil || !route.Call.Takes(g) {
			route.Local[i] = cmp.Or(err, why[g.DataFiles[0].Partition], errPicks)
		}
	}
	return route, nil
}

func (j Job) older(f *storage.File) bool {
	return f.Partition.Spec != j.Table.Metadata().DefaultPartitionSpec()
}

// obstacle returns why Spark can do none of the job, if so.
func (j Job) obstacle() error {
	m := j.Table.Metadata()
	switch format := m.Properties().Get(table.WriteFormatDefaultKey, "parquet"); {
	case j.Write.Checksum:
		return errors.New("it cannot verify by checksum")
	case j.Options != nil && j.Options.PartialProgress:
		return errors.New("with partial-progress.enabled it may go on committing after an abort")
	case j.Options != nil && j.Options.OutputSpec != m.DefaultPartitionSpec():
		return errors.New("output-spec-id is an older partition spec")
	case !strings.EqualFold(format, "parquet"):
		return fmt.Errorf("it would write %s files", format)
	}
	fields, err := iceberg.IndexByID(j.Table.Schema())
	for _, f := range fields {
		switch f.Type.(type) {
		case iceberg.TimeType, iceberg.TimestampNsType, iceberg.TimestampTzNsType, iceberg.GeometryType, iceberg.GeographyType:
			return errors.New("it cannot rewrite columns of type time, timestamp_ns, geometry or geography")
		}
	}
	return err
}
