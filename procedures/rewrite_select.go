package procedures

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// selectedFiles are the files of one snapshot that a rewrite may take, with the
// settings that every rewrite of the table follows. Several plans can share them.
type selectedFiles struct {
	env   Env
	table *storage.Table
	rewriteSettings

	snapshot    *storage.Snapshot
	selection   storage.Selection
	filtered    bool // whether the caller gave a WHERE or a PARTITION
	dataFiles   []*storage.File
	deleteFiles []*storage.File
}

// selectFiles reads the table's current snapshot, and picks the files that may match a
// predicate and have some partition values. Both may be empty.
func selectFiles(
	ctx context.Context, env Env, t *storage.Table, where string, partition []PartitionValue,
) (*selectedFiles, error) {
	var selection storage.Selection
	if where != "" {
		filter, err := predicate.Parse(where, t.Schema(), env.now())
		if err != nil {
			return nil, err
		}
		selection.Where = filter
	}
	settings, err := readRewriteSettings(ctx, env, t)
	if err != nil {
		return nil, err
	}

	snapshot, err := t.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, v := range partition {
		condition, err := partitionCondition(env, snapshot.PartitionColumns(), v)
		if err != nil {
			return nil, err
		}
		selection.Partition = append(selection.Partition, condition)
	}
	dataFiles, deleteFiles, err := snapshot.Select(selection)
	if err != nil {
		return nil, err
	}
	if t.Encrypted() {
		// Spark gets none of them either: through most catalogs it would write plaintext too.
		for _, f := range slices.Concat(dataFiles, deleteFiles) {
			f.Obstacle = "in an encrypted table"
		}
	}

	return &selectedFiles{
		env:             env,
		table:           t,
		rewriteSettings: settings,
		snapshot:        snapshot,
		selection:       selection,
		filtered:        where != "" || len(partition) > 0,
		dataFiles:       dataFiles,
		deleteFiles:     deleteFiles,
	}, nil
}

// allFiles returns the files of the whole snapshot, whether they are selected or not.
func (f *selectedFiles) allFiles() (dataFiles, deleteFiles []*storage.File) {
	// Without a filter, Select cannot fail.
	dataFiles, deleteFiles, _ = f.snapshot.Select(storage.Selection{})
	return dataFiles, deleteFiles
}

// rewriteSettings are what a table's properties and its policy say about every rewrite.
type rewriteSettings struct {
	policy   Policy
	props    map[string]string // the table's, over the policy's defaults
	checksum bool              // whether outputs are verified by checksum
	rate     int64             // input bytes per second, or 0 for no limit
}

func readRewriteSettings(ctx context.Context, env Env, t *storage.Table) (rewriteSettings, error) {
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return rewriteSettings{}, err
	}
	props, err := overlay(policy.Defaults, t.Metadata().Properties())
	if err != nil {
		return rewriteSettings{}, err
	}
	checksum, err := wantsChecksum(props, plan.Verify)
	if err != nil {
		return rewriteSettings{}, err
	}
	rate, err := setting.Int(props, plan.MaxRate, 0, 0)
	if err != nil {
		return rewriteSettings{}, err
	}
	return rewriteSettings{policy: policy, props: props, checksum: checksum, rate: rate}, nil
}

// sizes says which data files are small, and what a full compaction merges them into.
func (s rewriteSettings) sizes() (plan.Sizes, error) {
	return plan.ParseSizes(s.props, s.policy.TargetSize)
}
