package procedures

import (
	"context"
	"fmt"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(computePartitionStats()) }

func computePartitionStats() *Procedure {
	return &Procedure{
		Name: "compute_partition_stats",
		Help: "Stores the numbers of files, rows and bytes in each partition of a snapshot. " +
			"It reads only manifests, and only the new ones if an ancestor has such statistics.",
		Access:  Alters,
		job:     true,
		Params:  []Param{tableParam, statisticsSnapshotParam},
		Columns: []Column{{Name: "partition_statistics_file", Type: String, Nullable: true}},
		Explain: []Column{
			{Name: "snapshot_id", Type: Long},
			{Name: "manifests", Type: Int},
			{Name: "input_bytes", Type: Long},
			{Name: "reason", Type: String},
		},
		Planner: planPartitionStats,
	}
}

func planPartitionStats(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	id, ok := snapshotToDescribe(t, args)
	if !ok {
		return idlePlan(noSnapshot), nil
	}
	return newCountPlan(ctx, env, t, id)
}

// A countPlan writes a snapshot's partition statistics.
type countPlan struct {
	env      Env
	table    storage.Name
	snapshot int64
	counting *storage.Counting
}

func newCountPlan(ctx context.Context, env Env, t *storage.Table, snapshotID int64) (*countPlan, error) {
	counting, err := t.PlanCounting(ctx, snapshotID)
	if err != nil {
		return nil, err
	}
	return &countPlan{env: env, table: t.Name(), snapshot: snapshotID, counting: counting}, nil
}

func (p *countPlan) reason() string {
	switch {
	case p.counting.Existing != "":
		return "the snapshot has partition statistics already"
	case p.counting.Earlier != nil:
		return fmt.Sprintf("the changes since snapshot %d are added to its statistics", *p.counting.Earlier)
	}
	return "all files are counted, since no ancestor has statistics to start from"
}

func (p *countPlan) Explain() Result {
	inputs := p.counting.Manifests
	return Result{Rows: [][]any{{p.snapshot, int32(inputs.Files), inputs.Bytes, p.reason()}}}
}

func (p *countPlan) Run(ctx context.Context) (Result, error) {
	if existing := p.counting.Existing; existing != "" {
		return Result{Rows: [][]any{{existing}}, Message: "Nothing to do: " + p.reason()}, nil
	}
	counted, err := p.counting.Run(p.env.enter(ctx, p.table, progress.Write))
	if err != nil {
		return Result{}, err
	}
	if counted.Location == "" {
		return Result{Message: "Nothing to do: the snapshot has no files, and so no partitions"}, nil
	}

	partitions := plan.Count(counted.Partitions, "partition")
	r := Result{
		Rows:    [][]any{{counted.Location}},
		Message: fmt.Sprintf("Gave snapshot %d statistics of %s", p.snapshot, partitions),
	}
	if counted.Unusable != nil {
		r.Warnings = append(r.Warnings,
			"The earlier statistics could not be used, so all files were counted: "+counted.Unusable.Error())
	}
	return r, nil
}
