package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
)

const (
	// auditGrace is how long maintenance makes way for a change that has not been published.
	auditGrace = 24 * time.Hour
	// doubtfulAuditGrace is the same for a branch that may have been published already.
	// It is short, or a pipeline that publishes daily would never be compacted.
	doubtfulAuditGrace = time.Hour
)

// An Audit is a change that was written beside main, and is being checked before it is published.
// Iceberg calls this write-audit-publish, or WAP. The change is either a branch or a staged
// snapshot, which is one that no ref points to.
type Audit struct {
	// Subject names the branch or the snapshot for messages.
	Subject string
	// Snapshots are those that publishing needs.
	Snapshots []int64
	// NeedsHead says that publishing fails, or may, once main has moved.
	NeedsHead bool
	// Until is when maintenance stops making way for the change.
	Until time.Time
}

// Audits returns the branches and the staged snapshots that are less than a day old and could be published now.
func Audits(h History, now time.Time) []Audit {
	head, hasHead := h.Refs[table.MainBranch]
	if !hasHead {
		return nil
	}
	byID := h.byID()
	all := slices.Concat(branchesAhead(h, byID, head.SnapshotID), staged(h, byID, head.SnapshotID))
	return slices.DeleteFunc(all, func(a Audit) bool { return now.After(a.Until) })
}

// branchesAhead returns the branches to which main can be fast-forwarded.
func branchesAhead(h History, byID map[int64]table.Snapshot, head int64) []Audit {
	var audits []Audit
	for _, name := range slices.Sorted(maps.Keys(h.Refs)) {
		ref := h.Refs[name]
		if name == table.MainBranch || ref.SnapshotRefType != table.BranchRef {
			continue
		}
		audit := Audit{
			Subject:   fmt.Sprintf("the branch %q", name),
			NeedsHead: true,
			Until:     newBranchUntil(h, byID[head]),
		}
		// The walk goes back in time, so the branch's oldest commit of its own sets Until.
		for s := range ancestors(byID, ref.SnapshotID) {
			if s.SnapshotID == head {
				audits = append(audits, audit)
				break
			}
			audit.Snapshots = append(audit.Snapshots, s.SnapshotID)
			audit.Until = time.UnixMilli(s.TimestampMs).Add(auditGrace)
		}
	}
	return audits
}

// newBranchUntil returns how long a branch that is at the head of main counts as an audit.
// Iceberg does not record when a branch was made. On a table that is set up for auditing,
// it is taken to be the first change since main last moved, if there has been one.
func newBranchUntil(h History, head table.Snapshot) time.Time {
	if !strings.EqualFold(h.Properties["write.wap.enabled"], "true") || h.ChangedSince.IsZero() {
		return time.Time{}
	}
	// If main was moved onto a snapshot that existed, this may just as well be the branch that was published.
	if h.MainMoved.UnixMilli() > head.TimestampMs {
		return h.ChangedSince.Add(doubtfulAuditGrace)
	}
	return h.ChangedSince.Add(auditGrace)
}

// staged returns the snapshots with a write-audit-publish id that main does not have yet.
func staged(h History, byID map[int64]table.Snapshot, head int64) []Audit {
	published := map[string]bool{}
	for s := range ancestors(byID, head) {
		published[history.Summary(&s, history.WAPKey)] = true
		published[history.Summary(&s, history.PublishedWAPKey)] = true
	}

	var audits []Audit
	for _, s := range h.Snapshots {
		id := history.Summary(&s, history.WAPKey)
		if id == "" || published[id] {
			continue
		}
		// An append can be picked onto any head. A dynamic overwrite can be while its
		// partitions are unchanged, and anything else only onto its own parent.
		appends := s.Summary.Operation == table.OpAppend
		dynamic := history.Summary(&s, "replace-partitions") == "true"
		onHead := s.ParentSnapshotID != nil && *s.ParentSnapshotID == head
		if !appends && !dynamic && !onHead {
			continue
		}
		audits = append(audits, Audit{
			Subject:   fmt.Sprintf("the staged snapshot %d (WAP id %q)", s.SnapshotID, id),
			Snapshots: []int64{s.SnapshotID},
			NeedsHead: !appends,
			Until:     time.UnixMilli(s.TimestampMs).Add(auditGrace),
		})
	}
	return audits
}
