package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
)

// judgeRef lets a branch or tag expire, or else holds the snapshots that it needs.
func (e *expiry) judgeRef(name string, ref table.SnapshotRef) error {
	life, whyOver := e.refLife(name, ref)
	if whyOver == "" {
		e.noteNext(life)
		return e.holdRef(name, ref, life)
	}

	v := Verdict{Snapshot: ref.SnapshotID, Ref: name, Expires: true, Reason: whyOver}
	if e.OnlyIDs || !e.permits(v) {
		return e.holdRef(name, ref, forever)
	}
	e.Verdicts = append(e.Verdicts, v)
	return nil
}

// refLife returns the last millisecond of a ref's life or, if that is over, the reason.
func (e *expiry) refLife(name string, ref table.SnapshotRef) (life int64, whyOver string) {
	if name == table.MainBranch {
		return forever, ""
	}
	head, exists := e.byID[ref.SnapshotID]
	if !exists {
		return 0, "its snapshot does not exist"
	}

	age := e.maxRefAge
	if ref.MaxRefAgeMs != nil {
		age = Limit{Value: *ref.MaxRefAgeMs, By: "its max-ref-age-ms"}
	}
	if !age.IsSet() {
		return forever, ""
	}
	life = after(head, age.Value)
	if e.passed(life) {
		return 0, fmt.Sprintf("its snapshot is older than %s (%d)", age.By, age.Value)
	}
	return life, ""
}

// holdRef holds what a ref that stays needs, at most for the ref's own life.
func (e *expiry) holdRef(name string, ref table.SnapshotRef, life int64) error {
	if e.named[ref.SnapshotID] {
		return fault.Errorf(fault.ErrRefused,
			"snapshot %d cannot expire: the %s %q points to it; take it out of snapshot_ids",
			ref.SnapshotID, ref.SnapshotRefType, name)
	}
	e.keep(ref.SnapshotID, life, fmt.Sprintf("the %s %q points to it", ref.SnapshotRefType, name))
	if ref.SnapshotRefType == table.BranchRef {
		e.holdBranch(name, ref, life)
	}
	return nil
}

// holdBranch holds the ancestors of a branch, and collects the markers of its streaming writers.
func (e *expiry) holdBranch(name string, ref table.SnapshotRef, life int64) {
	age, count := e.branchLimits(name, ref)
	young := e.tooYoung(age)
	recent := fmt.Sprintf("it is among the last %d of %q (see %s)", count.Value, name, count.By)
	beyond := fmt.Sprintf("it is older than %s, and not among the last %d (see %s)",
		e.cutoff(age), count.Value, count.By)

	lineage := slices.Collect(ancestors(e.byID, ref.SnapshotID))
	for i, s := range lineage {
		if int64(i) < count.Value {
			e.keep(s.SnapshotID, life, recent)
		}
		e.keep(s.SnapshotID, min(life, after(s, age.Value)), young)

		h := e.holds[s.SnapshotID]
		h.onBranch = true
		h.beyond = cmp.Or(h.beyond, beyond)
		e.holds[s.SnapshotID] = h
	}

	if e.IgnoreWriters {
		return
	}
	// With an older_than in the future, the age is negative.
	markerAge := setting.Millis(max(age.Value, 0)) + writerGrace
	found := markers(lineage)
	for i, m := range found {
		found[i].until = min(life, after(m.commit, markerAge.Milliseconds()))
	}
	e.markers = append(e.markers, found)
}

// branchLimits returns the limits of a branch, which may have settings of its own.
func (e *expiry) branchLimits(name string, ref table.SnapshotRef) (age, count Limit) {
	age = e.age.Limit
	if ref.MaxSnapshotAgeMs != nil {
		age = e.age.forBranch(Limit{
			Value: *ref.MaxSnapshotAgeMs,
			By:    fmt.Sprintf("the max-snapshot-age-ms of %q", name),
		})
	}
	if age != e.age.Limit {
		e.noteOverride(age, e.Arguments.Age, e.Policy.Age)
	}

	count = e.count.Limit
	if ref.MinSnapshotsToKeep != nil {
		count = e.count.forBranch(Limit{
			Value: int64(*ref.MinSnapshotsToKeep),
			By:    fmt.Sprintf("the min-snapshots-to-keep of %q", name),
		})
	}
	if count != e.count.Limit {
		e.noteOverride(count, e.Arguments.Count, e.Policy.Count)
	}
	return age, count
}
