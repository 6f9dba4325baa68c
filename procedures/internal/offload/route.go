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
	Write     storage.RewriteOptions
	// Large says that Spark is to take all that it can, and not only what needs it.
	Large bool
	// Gone are files that will have been replaced before the job runs.
	Gone []*storage.File
	// Options are those of a call of rewrite_data_files. They are nil for a tier.
	Options *plan.Options
	// Tuning are the call's options that matter only to Spark.
	Tuning map[string]string
}

// A Route divides a job between Spark and this machine, whose part runs first.
type Route struct {
	// Call is Spark's part. It is nil if there is none.
	Call *Call
	// Local says, by the index of a group, why it stays on this machine.
	Local map[int]error
	// Refused has the files that only Spark could rewrite, but that it cannot take, each with the reason.
	Refused map[*storage.File]error
}

// ErrPicks is the most common reason why Spark does not take a group.
var ErrPicks = errors.New("its options cannot express exactly this group")

// These say why a group stays on this machine. In each, "it" is Spark.
var (
	errMinor     = errors.New("it has no minor compaction")
	errOlderSpec = errors.New("it would repartition files of an older partition spec")
	errTakesOld  = errors.New("it would also take files of an older partition spec")
)

// Rewrites reports whether a group is work that Spark might do, or be asked about.
func Rewrites(g plan.Group) bool {
	return g.RewritesData() || g.Action == plan.MergeDeletes
}

// Route gives Spark the work that needs it and, of a large job, as much as it can do.
func (j Job) Route() (Route, error) {
	route := Route{Local: map[int]error{}, Refused: map[*storage.File]error{}}
	candidates := j.candidates(route.Local)
	if len(candidates) > 0 {
		r, err := j.newRouter(candidates)
		if err != nil {
			return route, err
		}
		call, whyNone := r.bestCall()
		route.Call = call
		for _, i := range candidates {
			g := j.Groups[i]
			if call == nil || !call.Takes(g) {
				route.Local[i] = cmp.Or(whyNone, r.whyNot[g.First().Partition], ErrPicks)
			}
		}
	}

	for i, g := range j.Groups {
		route.refuseEqualityDeletes(g)
		if why := route.Local[i]; why != nil {
			for _, f := range foreignFiles(g) {
				route.Refused[f] = why
			}
		}
	}
	return route, nil
}

// candidates returns the indexes of the groups that Spark might take. It adds to local why others stay here.
func (j Job) candidates(local map[int]error) []int {
	needed := j.neededPartitions()
	whole := j.handsOverWhole()
	betterHere := j.whyBetterHere()
	var candidates []int
	for i, g := range j.Groups {
		if !Rewrites(g) && g.Action != plan.RewriteDeleteFiles {
			continue
		}
		optional := !needed[g.First().Partition] && !whole
		switch {
		case optional && !j.Large:
		case optional && g.Action == plan.MergeDeletes:
			local[i] = errMinor
		case g.RewritesData() && j.hasOlderSpec(g.First()) && !whole:
			local[i] = errOlderSpec
		case optional && betterHere != nil:
			local[i] = betterHere
		default:
			candidates = append(candidates, i)
		}
	}
	return candidates
}

// whyBetterHere returns why work that this machine can do should stay on it, however large, or nil.
func (j Job) whyBetterHere() error {
	format := j.Table.Metadata().Properties().Get(table.WriteFormatDefaultKey, "parquet")
	switch {
	case j.Options != nil && j.Options.PartialProgress:
		return errors.New("with partial-progress.enabled it may go on committing after an abort")
	case !strings.EqualFold(format, "parquet"):
		return fmt.Errorf("it would write %s files", format)
	}
	return nil
}

// hasOlderSpec reports whether a file was written before the table's partitioning last changed.
func (j Job) hasOlderSpec(f *storage.File) bool {
	return f.Partition.Spec != j.Table.Metadata().DefaultPartitionSpec()
}

// obstacle returns why Spark can do none of the job, or nil.
func (j Job) obstacle() error {
	m := j.Table.Metadata()
	switch {
	case j.Snapshot.Coverage == storage.SomeFiles:
		return errors.New("what it would pick depends on more files than --memory-limit has room for")
	case j.Write.Checksum:
		return errors.New("it cannot verify by checksum")
	case j.Options != nil && j.Options.OutputSpec != m.DefaultPartitionSpec():
		return errors.New("output-spec-id is an older partition spec")
	}

	fields, err := iceberg.IndexByID(j.Table.Schema())
	if err != nil {
		return err
	}
	for _, f := range fields {
		switch f.Type.(type) {
		case iceberg.TimeType, iceberg.TimestampNsType, iceberg.TimestampTzNsType,
			iceberg.GeometryType, iceberg.GeographyType:
			return errors.New("it cannot rewrite columns of type time, timestamp_ns, geometry or geography")
		}
	}
	return nil
}
