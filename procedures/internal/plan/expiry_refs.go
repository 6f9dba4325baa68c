package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
)

// judgeRef lets a ref expire, or holds what it needs.
func (e *expiry) judgeRef(name string, ref table.SnapshotRef) error {
	head, exists := e.byID[ref.SnapshotID]
	age := e.maxRefAge
	if ref.MaxRefAgeMs != nil {
		age = Limit{*ref.MaxRefAgeMs, "its max-ref-age-ms"}
	}
	life := int64(forever)
	if name != table.MainBranch && age.IsSet() {
		life = after(head, age.Value)
	}
	v := Verdict{Snapshot: ref.SnapshotID, Ref: name, Expires: true}
	switch {
	case name == table.MainBranch:
	case !exists:
		v.Reason = "its snapshot does not exist"
	case e.passed(life):
		v.Reason = fmt.Sprintf("its snapshot is older than %s (%d)", age.By, age.Value)
	}
	if v.Reason != "" {
		if !e.OnlyIDs && e.permits(v) {
			e.Verdicts = append(e.Verdicts, v)
			return nil
		}
		life = forever
	}
	if slices.Contains(e.IDs, ref.SnapshotID) {
		return fault.Errorf(fault.ErrRefused, "snapshot %d cannot expire: the %s %q points to it; take it out of snapshot_ids", ref.SnapshotID, ref.SnapshotRefType, name)
	}
	e.keep(ref.SnapshotID, life, fmt.Sprintf("the %s %q points to it", ref.SnapshotRefType, name))
	if ref.SnapshotRefType == table.BranchRef {
		e.holdBranch(name, ref, life)
	}
	return nil
}

// holdBranch holds the ancestors of a branch, at most for the branch's own life.
func (e *expiry) holdBranch(name string, ref table.SnapshotRef, life int64) {
	age, count := e.branchLimits(name, ref)
	young := e.young(age)
	recent := fmt.Sprintf("it is among the last %d of %q (see %s)", count.Value, name, count.By)
	beyond := fmt.Sprintf("it is older than %s, and not among the last %d (see %s)", e.cutoff(age), count.Value, count.By)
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
	for _, m := range markers(lineage) {
		// With an older_than in the future, the age is negative.
		beyondAge := setting.Millis(max(age.Value, 0)) + WriterGrace
		m.until = min(life, after(m.commit, beyondAge.Milliseconds()))
		e.markers = append(e.markers, m)
	}
}

func (e *expiry) branchLimits(name string, ref table.SnapshotRef) (age, count Limit) {
	age = e.age.Limit
	count = e.count.Limit
	if ref.MaxSnapshotAgeMs != nil {
		age = e.age.forBranch(Limit{*ref.MaxSnapshotAgeMs, fmt.Sprintf("the max-snapshot-age-ms of %q", name)})
	}
	if ref.MinSnapshotsToKeep != nil {
		count = e.count.forBranch(Limit{int64(*ref.MinSnapshotsToKeep), fmt.Sprintf("the min-snapshots-to-keep of %q", name)})
	}
	if age != e.age.Limit {
		e.noteOverride(age, e.Arguments.Age, e.Policy.Age)
	}
	if count != e.count.Limit {
		e.noteOverride(count, e.Arguments.Count, e.Policy.Count)
	}
	return age, count
}
