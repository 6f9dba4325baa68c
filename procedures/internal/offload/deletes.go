package offload

import (
	"errors"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// The nearest that Spark has to a minor compaction is rewrite_position_delete_files, which also
// leaves every data file as it is. It is called only for delete files that Sinter cannot merge itself.

var (
	errEquality = errors.New("it cannot merge equality deletes; COMPACT 'major' applies them")
	errBranch   = errors.New("it rewrites delete files only on main")
)

// refuseEqualityDeletes adds to the refused files those of a minor compaction that have equality deletes.
func (route Route) refuseEqualityDeletes(g plan.Group) {
	if g.Action != plan.MergeDeletes {
		return
	}
	for _, f := range g.DataFiles {
		if f.ForeignFormat && runs.Set(f.Deletes).Len() > len(f.PositionDeletes) {
			route.Refused[f] = errEquality
		}
	}
}

// deletesCall returns the call that rewrites all position deletes of the candidates' partitions, or nil.
func (r *router) deletesCall() (*Call, error) {
	if r.Table.Branch() != table.MainBranch {
		return nil, errBranch
	}
	call := r.newCall(always)
	call.deletes = true
	var conditions []condition
	for _, g := range r.candidates {
		f := g.First()
		if call.partitions[f.Partition] {
			continue
		}
		c, err := r.partition(*r.Table.Metadata().PartitionSpecByID(f.Partition.Spec), f.PartitionValues())
		if err != nil {
			r.whyNot[f.Partition] = inexpressible(err)
			continue
		}
		call.partitions[f.Partition] = true
		conditions = append(conditions, c)
	}
	if len(conditions) == 0 {
		return nil, nil
	}
	call.where = balanced(conditions, condition.or)

	options := map[string]any{"rewrite-all": true, "max-concurrent-file-group-rewrites": tierOptions().Concurrency}
	if target := r.candidates[0].TargetSize; target > 0 {
		options["target-file-size-bytes"] = target
	}
	call.SQL = r.callOf("rewrite_position_delete_files", options, call.where)
	return call, nil
}

// inputsOf returns the files that Spark replaces when it does the work of some groups.
func inputsOf(groups ...plan.Group) []*storage.File {
	var files []*storage.File
	for _, g := range groups {
		if g.RewritesData() {
			files = append(files, g.DataFiles...)
			continue
		}
		for _, d := range g.DeleteFiles {
			if d.Kind != storage.EqualityDeletes {
				files = append(files, d)
			}
		}
	}
	return files
}
