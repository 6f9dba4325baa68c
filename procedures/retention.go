package procedures

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// historyOf returns what the expiry planner needs of a table's metadata.
func historyOf(m table.Metadata) plan.History {
	h := plan.History{
		Snapshots:  m.Snapshots(),
		Refs:       maps.Collect(m.Refs()),
		Properties: m.Properties(),
	}
	// The snapshot log has an entry for each move of main, oldest first.
	for entry := range m.SnapshotLogs() {
		h.MainMoved = time.UnixMilli(entry.TimestampMs)
	}

	// Every change of the table writes a metadata file.
	changes := []int64{m.LastUpdatedMillis()}
	for entry := range m.PreviousFiles() {
		changes = append(changes, entry.TimestampMs)
	}
	for _, millis := range changes {
		if at := time.UnixMilli(millis); at.After(h.MainMoved) {
			h.ChangedSince = earlier(h.ChangedSince, at)
		}
	}
	return h
}

// expiryRequest returns the request of an expiry that has no arguments.
func (p Policy) expiryRequest(now time.Time) (plan.ExpiryRequest, error) {
	request := plan.ExpiryRequest{Now: now}
	r := p.Retention
	if r == nil {
		return request, nil
	}
	if r.Age < 0 || r.RetainLast < 1 {
		return request, fault.Errorf(fault.ErrInvalid,
			"the retention policy has the age %s and keeps the last %d; "+
				"it needs an age of 0 or more, and to keep 1 or more",
			r.Age, r.RetainLast)
	}
	request.Policy = plan.Limits{
		Age:   plan.Limit{Value: r.Age.Milliseconds(), By: "the policy's older_than_days"},
		Count: plan.Limit{Value: int64(r.RetainLast), By: "the policy's retain_last"},
	}
	return request, nil
}

// decide returns what an expiry without arguments makes of a table's history.
func (p Policy) decide(m table.Metadata, now time.Time) (plan.Decision, error) {
	request, err := p.expiryRequest(now)
	if err != nil {
		return plan.Decision{}, err
	}
	return plan.Expiry(historyOf(m), request)
}

// TableRetention returns what a table's own properties ask to keep. What they leave open comes from defaults.
func TableRetention(props map[string]string, defaults Retention) (Retention, error) {
	own, err := plan.ParseTableLimits(props)
	r := defaults
	if age := plan.Generous(own.Iceberg.Age, own.Athena.Age); age.IsSet() {
		r.Age = setting.Millis(age.Value)
	}
	if count := plan.Generous(own.Iceberg.Count, own.Athena.Count); count.IsSet() {
		r.RetainLast = int(count.Value)
	}
	return r, err
}

// metadataFilesToKeep returns how many earlier metadata files the policy leaves a table, or 0 for all.
func (p Policy) metadataFilesToKeep(m table.Metadata) (int, error) {
	if p.Retention == nil || p.Retention.KeepMetadataFiles <= 0 {
		return 0, nil
	}
	own, err := plan.ParseTableLimits(m.Properties())
	return max(p.Retention.KeepMetadataFiles, int(own.MetadataFiles.Value)), err
}

// oldMetadata returns the metadata files that the policy would delete.
func (p Policy) oldMetadata(ctx context.Context, t *storage.Table) (storage.GarbageList, error) {
	keep, err := p.metadataFilesToKeep(t.Metadata())
	if err != nil || keep == 0 {
		return storage.GarbageList{}, err
	}
	return t.OldMetadata(ctx, keep)
}

// planRetention plans the expiry of maintain and of the service. It is
// expire_snapshots without arguments, and also deletes old metadata files.
func planRetention(ctx context.Context, env Env, t *storage.Table, policy Policy) (*expiryPlan, error) {
	request, err := policy.expiryRequest(env.now())
	if err != nil {
		return nil, err
	}
	p := &expiryPlan{env: env, table: t, policy: policy}
	if err := p.prepare(ctx, request, storage.ExpiryOptions{}); err != nil {
		return nil, err
	}

	keep, err := policy.metadataFilesToKeep(t.Metadata())
	if err != nil {
		return nil, err
	}
	return p, p.planOldMetadata(ctx, keep, "the policy's keep_metadata_files")
}

// expiryIsOff is the reason why a policy with KeepsHistory expires nothing.
func expiryIsOff(name storage.Name) string {
	return fmt.Sprintf("snapshot expiry is switched off for %s (see sinter.policies)", name)
}

// beyondRetention is the reason for an expiry, such as "3 snapshots and 1 ref beyond the retention policy".
func beyondRetention(policy *Retention, snapshots, refs, metadataFiles int) string {
	var parts []string
	parts = appendCount(parts, snapshots, "snapshot")
	parts = appendCount(parts, refs, "ref")
	parts = appendCount(parts, metadataFiles, "metadata file")
	if policy == nil {
		return strings.Join(parts, " and ") + " beyond the table's retention"
	}
	return strings.Join(parts, " and ") + " beyond the retention policy"
}
