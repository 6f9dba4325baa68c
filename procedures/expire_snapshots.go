package procedures

import (
	"context"
	"fmt"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(expireSnapshots()) }

// expiryCounts are the result columns, each with the kind of file that it counts.
var expiryCounts = []struct {
	column string
	kind   storage.GarbageKind
}{
	{"deleted_data_files_count", storage.GarbageData},
	{"deleted_position_delete_files_count", storage.GarbagePositionDeletes},
	{"deleted_equality_delete_files_count", storage.GarbageEqualityDeletes},
	{"deleted_manifest_files_count", storage.GarbageManifest},
	{"deleted_manifest_lists_count", storage.GarbageManifestList},
	{"deleted_statistics_files_count", storage.GarbageStatistics},
}

func expireSnapshots() *Procedure {
	var columns []Column
	for _, c := range expiryCounts {
		columns = append(columns, Column{Name: c.column, Type: Long, Nullable: true})
	}
	return &Procedure{
		Name: "expire_snapshots",
		Help: "Removes old snapshots, and deletes the files that only they need. " +
			"Tags, branches and the current snapshot stay.",
		Access: Discards,
		job:    true,
		Params: []Param{
			tableParam,
			{
				Name:    "older_than",
				Type:    Timestamp,
				Default: "now less the longer of the policy's age and the table's, else 5 days",
				Help:    "Snapshots before this time may expire.",
			},
			{
				Name:    "retain_last",
				Type:    Int,
				Default: "the larger of the policy's and the table's, else 1",
				Help:    "How many snapshots each branch keeps, however old.",
			},
			deletesParam,
			streamParam,
			{
				Name: "snapshot_ids",
				Type: LongArray,
				Help: "Snapshots to expire whatever their age. Without `older_than`, no others expire.",
			},
			{
				Name:    "clean_expired_metadata",
				Type:    Bool,
				Default: "false",
				Help:    "Also remove the schemas and partition specs that nothing retained uses.",
			},
			{
				Name:    "only_ids",
				Type:    Bool,
				Default: "true with `snapshot_ids` and without `older_than`",
				Help:    "Expire nothing but `snapshot_ids`.",
			},
			{
				Name:    "delete_imported",
				Type:    Bool,
				Default: "false",
				Help: "Also delete the files outside the table's location and write paths, " +
					"such as those that `add_files` imported.",
			},
			{
				Name:    "ignore_writers",
				Type:    Bool,
				Default: "false",
				Help: "Also expire the last commits of Flink, Spark streaming and Kafka Connect. " +
					"A writer that restarts may then repeat rows.",
			},
		},
		Columns: columns,
		Explain: cleanupColumns(),
		Planner: planExpiry,
	}
}

func planExpiry(ctx context.Context, env Env, args Args) (Plan, error) {
	parallel, err := positive(args, deletesParam.Name)
	if err != nil {
		return nil, err
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return nil, err
	}
	request, err := readExpiryRequest(args, policy, env.now())
	if err != nil {
		return nil, err
	}

	// Where expiry is switched off, only the caller's own age or ids take a snapshot.
	if policy.KeepsHistory && !request.Arguments.Age.IsSet() {
		if len(request.IDs) == 0 {
			return idleExpiry(expiryIsOff(t.Name()) + "; give older_than to expire all the same"), nil
		}
		request.OnlyIDs = true
	}

	p := &expiryPlan{
		env:      env,
		table:    t,
		policy:   policy,
		parallel: parallel,
		warnings: append(noEffect(args, streamParam.Name), idWarnings(t, request)...),
	}
	opts := storage.ExpiryOptions{
		CleanUnused:    arg[bool](args, "clean_expired_metadata"),
		DeleteImported: arg[bool](args, "delete_imported"),
	}
	if err := p.prepare(ctx, request, opts); err != nil {
		return nil, err
	}
	return p, nil
}

// readExpiryRequest adds a call's arguments to what the policy asks.
func readExpiryRequest(args Args, policy Policy, now time.Time) (plan.ExpiryRequest, error) {
	r, err := policy.expiryRequest(now)
	if err != nil {
		return r, err
	}
	r.IgnoreWriters = arg[bool](args, "ignore_writers")

	retainLast, err := positive(args, "retain_last")
	if err != nil {
		return r, err
	}
	byCount := retainLast > 0
	if byCount {
		r.Arguments.Count = plan.Limit{Value: int64(retainLast), By: "retain_last"}
	}

	olderThan, byAge := args["older_than"].(time.Time)
	if byAge {
		r.Arguments.Age = plan.Limit{Value: now.UnixMilli() - olderThan.UnixMilli(), By: "older_than"}
	}
	if age, given := args[leastAgeArg].(plan.Limit); given {
		r.Policy.Age = plan.Generous(r.Policy.Age, age)
	}

	ids, byID := args["snapshot_ids"].([]int64)
	onlyIDs, given := args["only_ids"].(bool)
	if onlyIDs && (!byID || byAge || byCount) {
		return r, fault.Errorf(fault.ErrInvalid,
			"only_ids needs snapshot_ids, and takes neither older_than nor retain_last")
	}
	if !given {
		onlyIDs = byID && !byAge
	}
	r.IDs = ids
	r.OnlyIDs = onlyIDs
	return r, nil
}

// idWarnings warns of a use of snapshot_ids that may not do what the caller expects.
func idWarnings(t *storage.Table, request plan.ExpiryRequest) []string {
	var warnings []string
	for _, id := range request.IDs {
		if t.Metadata().SnapshotByID(id) == nil {
			warnings = append(warnings,
				fmt.Sprintf("snapshot_ids names %d, which is not a snapshot of %s", id, t.Name()))
		}
	}
	if request.OnlyIDs && request.Arguments.Count.IsSet() {
		warnings = append(warnings, "retain_last has no effect, "+
			"since snapshot_ids without older_than expires only the snapshots that it names")
	}
	return warnings
}

// An idleExpiry is the reason why a statement expires nothing. Scripts still get their row of counts.
type idleExpiry string

func (p idleExpiry) Explain() Result { return idlePlan(string(p)).Explain() }

func (p idleExpiry) Run(context.Context) (Result, error) {
	r := p.Explain()
	r.Rows = [][]any{expiryRow(storage.Disposal{})}
	return r, nil
}

// expiryRow counts the deleted files by kind.
func expiryRow(deleted storage.Disposal) []any {
	var row []any
	for _, c := range expiryCounts {
		row = append(row, int64(deleted.Kinds[c.kind]))
	}
	return row
}
