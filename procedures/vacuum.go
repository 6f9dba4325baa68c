package procedures

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(vacuum()) }

// athenaMetadataFiles is Athena's default for vacuum_max_metadata_files_to_keep.
const athenaMetadataFiles = 100

// vacuum is Athena's VACUUM.
func vacuum() *Procedure {
	return &Procedure{
		Name:           "vacuum",
		Syntax:         ownStatement,
		Help:           "Expires snapshots, and removes old metadata files and orphans, by the table's properties.",
		Access:         Discards,
		job:            true,
		kind:           alwaysKind(KindExpiry),
		commitsInSteps: always,
		Params:         []Param{tableParam},
		Explain:        cleanupColumns(),
		Planner:        planVacuum,
	}
}

func planVacuum(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return nil, err
	}
	own, err := plan.ParseTableLimits(t.Metadata().Properties())
	if err != nil {
		return nil, err
	}
	byDefault := plan.Limit{Value: plan.DefaultAge.Milliseconds(), By: plan.AthenaMaxAge}
	age := cmp.Or(plan.Generous(own.Athena.Age, own.Iceberg.Age), byDefault)

	expiry, err := planVacuumExpiry(ctx, env, t, policy, age, own.MetadataFiles)
	if err != nil {
		return nil, err
	}
	steps := sequence{plans: []Plan{expiry}}

	// Both steps are planned on one version, so no file is in both.
	orphans, err := newOrphanPlan(ctx, env, t, policy, vacuumOrphanRequest(t, age))
	switch {
	case errors.Is(err, storage.ErrRefused):
		steps.warnings = []string{"No orphan file was removed: " + accounts.From(ctx).Conceal(err).Error()}
	case err != nil:
		return nil, err
	default:
		steps.plans = append(steps.plans, orphans)
	}
	return steps, nil
}

// planVacuumExpiry differs from planRetention in that the table's age may be below Iceberg's
// default, and that old metadata files go without a policy that asks for it.
func planVacuumExpiry(
	ctx context.Context, env Env, t *storage.Table, policy Policy, age, metadataFiles plan.Limit,
) (Plan, error) {
	if policy.KeepsHistory {
		return idlePlan(expiryIsOff(t.Name())), nil
	}
	request, err := policy.expiryRequest(env.now())
	if err != nil {
		return nil, err
	}
	request.Policy.Age = plan.Generous(request.Policy.Age, age)
	p := &expiryPlan{env: env, table: t, policy: policy}
	if err := p.prepare(ctx, request, storage.ExpiryOptions{}); err != nil {
		return nil, err
	}

	if !metadataFiles.IsSet() {
		logged, err := setting.Int(t.Metadata().Properties(), table.MetadataPreviousVersionsMaxKey, 0, 0)
		if err != nil {
			return nil, err
		}
		metadataFiles.Value = max(logged, athenaMetadataFiles)
	}
	byPolicy, err := policy.metadataFilesToKeep(t.Metadata())
	if err != nil {
		return nil, err
	}
	// A reader may just have been pointed to the last one.
	keep := max(int(metadataFiles.Value), byPolicy, 1)
	return p, p.planOldMetadata(ctx, keep, plan.AthenaMetadataFiles)
}

// vacuumOrphanRequest looks only among the data files, as Athena does. The metadata files have their own limit.
func vacuumOrphanRequest(t *storage.Table, age plan.Limit) orphanRequest {
	floor := plan.Limit{Value: leastOrphanAge.Milliseconds(), By: age.By + ", but at least 24 hours"}
	r := orphanRequest{search: storage.OrphanOptions{Location: t.DataDir()}, leastAge: plan.Generous(age, floor)}
	if !t.Holds(t.DataDir()) {
		r.search.Location = strings.TrimSuffix(t.Metadata().Location(), "/") + "/data"
		r.warnings = []string{"The data path is outside the table's location, so its orphans stay; " +
			"CALL remove_orphan_files with location takes them"}
	}
	return r
}
