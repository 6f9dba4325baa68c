package procedures

import (
	"fmt"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Holds say what a table's automatic maintenance leaves undone for the sake of other engines.
type Holds struct {
	// Audit says why compaction and expiry wait, or is empty.
	Audit string
	// History says which snapshots an expiry keeps beyond their age, or is empty.
	History string
	// Until is when, with no commit, either may change; zero for never.
	Until time.Time
}

// FindHolds reads only a table's metadata. It ignores a bad setting, which the table's expiry will report.
func FindHolds(m table.Metadata, policy Policy, now time.Time) Holds {
	waiting, until := waitingAudit(m, now)
	h := Holds{Audit: waiting, Until: until}
	decision, err := policy.decide(m, now)
	if err != nil || policy.KeepsHistory {
		return h
	}
	h.History = strings.Join(decision.Holds, "; ")
	if policy.Retention != nil || h.History != "" {
		h.Until = earlier(h.Until, decision.Next)
	}
	return h
}

// waitingAudit says which unpublished change a commit to main would spoil, and when maintenance
// stops waiting for it. The reason is empty if there is none. See plan.Audit.
func waitingAudit(m table.Metadata, now time.Time) (reason string, until time.Time) {
	if !mayHaveAudit(m) {
		return "", time.Time{}
	}
	var longest plan.Audit
	for _, a := range plan.Audits(historyOf(m), now) {
		if a.NeedsHead && a.Until.After(longest.Until) {
			longest = a
		}
	}
	if longest.Until.IsZero() {
		return "", time.Time{}
	}
	reason = fmt.Sprintf("waiting until %s for %s to be published, which would fail once main has moved",
		plan.Time(longest.Until.In(now.Location())), longest.Subject)
	return reason, longest.Until.Add(time.Millisecond)
}

// mayHaveAudit reports whether a table has a second branch or a snapshot with a WAP id. Most
// have neither, and their commits need not wait for the whole history to be decoded.
func mayHaveAudit(m table.Metadata) bool {
	for name, ref := range m.Refs() {
		if name != table.MainBranch && ref.SnapshotRefType == table.BranchRef {
			return true
		}
	}
	return len(history.WithKey(m, history.WAPKey)) > 0
}

// yieldingToAudits returns a table whose rewrites commit nothing if an audit begins while they run.
func yieldingToAudits(t *storage.Table, now time.Time) *storage.Table {
	return t.WithCommitCheck(func(m table.Metadata) error {
		waiting, _ := waitingAudit(m, now)
		if waiting == "" {
			return nil
		}
		return fault.Errorf(fault.ErrConflict,
			"nothing was committed to %s, since maintenance is now %s", t.Name(), waiting)
	})
}

// earlier returns the earlier of two times, of which the zero time stands for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || !b.Before(a) {
		return a
	}
	return b
}
