package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"
)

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
