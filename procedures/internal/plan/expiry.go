package plan

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
)

// forever is the end of a hold that has none.
const forever = math.MaxInt64

// History is what an expiry chooses from.
type History struct {
	Snapshots  []table.Snapshot
	Refs       map[string]table.SnapshotRef
	Properties map[string]string
	// MainMoved is when main last moved. ChangedSince is the table's first change after that, or zero.
	MainMoved, ChangedSince time.Time
}

// byID indexes the snapshots.
func (h History) byID() map[int64]table.Snapshot {
	byID := make(map[int64]table.Snapshot, len(h.Snapshots))
	for _, s := range h.Snapshots {
		byID[s.SnapshotID] = s
	}
	return byID
}

// An ExpiryRequest is what a statement or a policy asks of an expiry.
type ExpiryRequest struct {
	Now time.Time
	// Arguments win over all other settings but a branch's own.
	Arguments Retention
	// Policy applies where there is no argument.
	Policy Retention
	// IDs are snapshots that expire whatever their age.
	IDs []int64
	// OnlyIDs keeps every ref, and every snapshot that IDs does not name.
	OnlyIDs bool
	// IgnoreWriters lets the last commits of streaming writers expire.
	IgnoreWriters bool
	// Permits, if not nil, keeps the snapshots and refs that it rejects.
	Permits func(Verdict) bool
}

// A Verdict is the fate of one snapshot or ref.
type Verdict struct {
	Snapshot int64
	Ref      string // empty for a snapshot
	Expires  bool
	Reason   string
}

// A Decision is what an expiry makes of a table's history.
type Decision struct {
	// Verdicts has one for each ref that expires, and then one for every snapshot.
	Verdicts []Verdict
	// Next is when, with no commit, one more would expire; zero for never.
	Next time.Time
	// Notes name the settings that keep more than the policy would.
	Notes []string
	// Holds say what is kept only because another engine still needs it.
	Holds []string
}

// Expiring returns the snapshots and the refs that expire.
func (d Decision) Expiring() (snapshots []int64, refs []string) {
	for _, v := range d.Verdicts {
		if v.Ref != "" {
			refs = append(refs, v.Ref)
		} else if v.Expires {
			snapshots = append(snapshots, v.Snapshot)
		}
	}
	return snapshots, refs
}

// Expiry decides every kind of expiry. A snapshot expires only if it is older than the age,
// is outside the last few of each branch, has no ref, and no other engine is about to look for it.
func Expiry(h History, r ExpiryRequest) (Decision, error) {
	own, err := ParseRetention(h.Properties)
	if err != nil {
		return Decision{}, err
	}
	e := &expiry{
		ExpiryRequest: r,
		age:           newBound(r.Arguments.Age, r.Policy.Age, own.Iceberg.Age, own.Athena.Age, defaultAge),
		count:         newBound(r.Arguments.Count, r.Policy.Count, own.Iceberg.Count, own.Athena.Count, defaultCount),
		maxRefAge:     own.MaxRefAge,
		byID:          h.byID(),
		holds:         make(map[int64]hold, len(h.Snapshots)),
	}
	e.noteOverride(e.age.Limit, r.Arguments.Age, r.Policy.Age)
	e.noteOverride(e.count.Limit, r.Arguments.Count, r.Policy.Count)
	for _, name := range slices.Sorted(maps.Keys(h.Refs)) {
		if err := e.judgeRef(name, h.Refs[name]); err != nil {
			return Decision{}, err
		}
	}
	young := e.young(e.age.Limit)
	for _, s := range h.Snapshots {
		if !e.holds[s.SnapshotID].onBranch {
			e.keep(s.SnapshotID, after(s, e.age.Value), young)
		}
	}
	// These come last, so that they are reported only where they are the one reason.
	for _, m := range e.markers {
		if err := e.holdForWriter(m); err != nil {
			return Decision{}, err
		}
	}
	if !r.Arguments.Age.IsSet() {
		for _, a := range Audits(h, r.Now) {
			e.holdFor(a.Snapshots, a.Until.UnixMilli(), a.Subject+" can still be published")
		}
	}
	for _, s := range h.Snapshots {
		e.Verdicts = append(e.Verdicts, e.judge(s.SnapshotID))
	}
	return e.Decision, nil
}

type expiry struct {
	ExpiryRequest
	Decision
	age, count bound
	maxRefAge  Limit
	byID       map[int64]table.Snapshot
	holds      map[int64]hold
	markers    []marker
}

// A hold keeps a snapshot up to and including a millisecond.
type hold struct {
	until  int64
	reason string
	// onBranch says that a branch's limits apply to the snapshot, and beyond how it has passed them.
	onBranch bool
	beyond   string
}

// after returns the time at which a snapshot reaches an age, both in milliseconds.
func after(s table.Snapshot, age int64) int64 {
	if age > 0 && s.TimestampMs > forever-age {
		return forever
	}
	return s.TimestampMs + age
}

func (e *expiry) keep(id, until int64, reason string) {
	h := e.holds[id]
	if h.reason == "" || until > h.until {
		h.until = until
		h.reason = reason
		e.holds[id] = h
	}
}

// passed reports whether a time is over, and else lets it count for Next.
func (e *expiry) passed(until int64) bool {
	now := e.Now.UnixMilli()
	if now > until {
		return true
	}
	// People write huge ages for "never".
	distant := setting.Millis(until-now).Milliseconds() < until-now
	if until != forever && !distant && (e.Next.IsZero() || until+1 < e.Next.UnixMilli()) {
		e.Next = time.UnixMilli(until + 1)
	}
	return false
}

func (e *expiry) noteOverride(applied, argument, policy Limit) {
	if policy.IsSet() && !argument.IsSet() && applied != policy {
		value := applied.Value
		if applied.By == AthenaMaxAge {
			value /= 1000
		}
		e.Notes = append(e.Notes, fmt.Sprintf("%s (%d) applied, since it keeps more than %s", applied.By, value, policy.By))
	}
}

func (e *expiry) permits(v Verdict) bool { return e.Permits == nil || e.Permits(v) }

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

func (e *expiry) holdForWriter(m marker) error {
	if m.until < e.Now.UnixMilli() {
		return nil
	}
	purpose := fmt.Sprintf("%s can find its last commit, snapshot %d, and repeats no rows when it restarts", m.writer, m.commit.SnapshotID)
	path := make([]int64, len(m.path))
	for i, s := range m.path {
		path[i] = s.SnapshotID
		if slices.Contains(e.IDs, s.SnapshotID) {
			return fault.Errorf(fault.ErrRefused, "snapshot %d stays until %s, so that %s; take it out of snapshot_ids, or pass ignore_writers => true",
				s.SnapshotID, e.time(m.until), purpose)
		}
	}
	e.holdFor(path, m.until, purpose)
	return nil
}

// holdFor keeps snapshots for another engine, and reports those that would otherwise expire now.
func (e *expiry) holdFor(ids []int64, until int64, purpose string) {
	why := fmt.Sprintf("until %s, so that %s", e.time(until), purpose)
	reason := "it is kept " + why
	saved := 0
	for _, id := range ids {
		if e.holds[id].until < e.Now.UnixMilli() {
			saved++
		}
		e.keep(id, until, reason)
	}
	if saved > 0 && !e.OnlyIDs {
		e.Holds = append(e.Holds, fmt.Sprintf("keeping %s %s", Count(saved, "more snapshot"), why))
	}
}

func (e *expiry) judge(id int64) Verdict {
	h := e.holds[id]
	v := Verdict{Snapshot: id, Expires: true}
	switch {
	case slices.Contains(e.IDs, id):
		v.Reason = "snapshot_ids names it"
	case e.OnlyIDs:
		return Verdict{Snapshot: id, Reason: "snapshot_ids does not name it"}
	case !e.passed(h.until):
		return Verdict{Snapshot: id, Reason: h.reason}
	case h.onBranch:
		v.Reason = h.beyond
	default:
		v.Reason = "it is older than " + e.cutoff(e.age.Limit)
	}
	if !e.permits(v) {
		return Verdict{Snapshot: id, Reason: "it was not in the plan"}
	}
	return v
}

func (e *expiry) time(ms int64) string { return Time(time.UnixMilli(ms).In(e.Now.Location())) }

func (e *expiry) cutoff(age Limit) string {
	return fmt.Sprintf("%s (see %s)", e.time(e.Now.UnixMilli()-age.Value), age.By)
}

func (e *expiry) young(age Limit) string { return "it is not older than " + e.cutoff(age) }

// Time spells a time for a message.
func Time(t time.Time) string { return t.Format("2006-01-02 15:04:05.999 -07:00") }

// ancestors yields a snapshot and then its parents, as far as they are retained.
func ancestors(byID map[int64]table.Snapshot, id int64) iter.Seq[table.Snapshot] {
	return func(yield func(table.Snapshot) bool) {
		s, ok := byID[id]
		// The bound on the walk guards against a cycle in damaged metadata.
		for n := 0; ok && n < len(byID) && yield(s) && s.ParentSnapshotID != nil; n++ {
			s, ok = byID[*s.ParentSnapshotID]
		}
	}
}
