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
	Arguments Limits
	// Policy applies where there is no argument.
	Policy Limits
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
//
// Each rule puts a hold on the snapshots that it keeps. A snapshot whose holds have all ended expires.
func Expiry(h History, r ExpiryRequest) (Decision, error) {
	e, err := newExpiry(h, r)
	if err != nil {
		return Decision{}, err
	}

	for _, name := range slices.Sorted(maps.Keys(h.Refs)) {
		if err := e.judgeRef(name, h.Refs[name]); err != nil {
			return Decision{}, err
		}
	}
	e.holdOffBranch(h.Snapshots)

	// The holds for other engines come last, so that they are reported only where they are the one reason.
	for _, ofBranch := range e.markers {
		if err := e.holdForWriters(ofBranch); err != nil {
			return Decision{}, err
		}
	}
	if !r.Arguments.Age.IsSet() {
		for _, a := range Audits(h, r.Now) {
			e.holdFor(a.Snapshots, a.Until.UnixMilli(), a.Subject+" can still be published")
		}
	}

	for _, s := range h.Snapshots {
		e.Verdicts = append(e.Verdicts, e.judgeSnapshot(s.SnapshotID))
	}
	return e.Decision, nil
}

// An expiry is one call of Expiry, with the Decision that it has made so far.
type expiry struct {
	ExpiryRequest
	Decision

	age       bound
	count     bound
	maxRefAge Limit

	byID    map[int64]table.Snapshot
	named   map[int64]bool // has IDs
	holds   map[int64]hold // by snapshot id
	markers [][]marker     // of each branch that has been judged
}

// newExpiry works out the limits that are in force.
func newExpiry(h History, r ExpiryRequest) (*expiry, error) {
	own, err := ParseTableLimits(h.Properties)
	if err != nil {
		return nil, err
	}
	e := &expiry{
		ExpiryRequest: r,
		age:           newBound(r.Arguments.Age, r.Policy.Age, own.Iceberg.Age, own.Athena.Age, defaultAge),
		count:         newBound(r.Arguments.Count, r.Policy.Count, own.Iceberg.Count, own.Athena.Count, defaultCount),
		maxRefAge:     own.MaxRefAge,
		byID:          h.byID(),
		holds:         make(map[int64]hold, len(h.Snapshots)),
		named:         make(map[int64]bool, len(r.IDs)),
	}
	for _, id := range r.IDs {
		e.named[id] = true
	}
	e.noteOverride(e.age.Limit, r.Arguments.Age, r.Policy.Age)
	e.noteOverride(e.count.Limit, r.Arguments.Count, r.Policy.Count)
	return e, nil
}

// noteOverride adds a note if the limit that was applied is one that keeps more than the policy's.
func (e *expiry) noteOverride(applied, argument, policy Limit) {
	if !policy.IsSet() || argument.IsSet() || applied == policy {
		return
	}
	value := applied.Value
	if applied.By == AthenaMaxAge {
		value /= millisPerSecond
	}
	note := fmt.Sprintf("%s (%d) applied, since it keeps more than %s", applied.By, value, policy.By)
	e.Notes = append(e.Notes, note)
}

func (e *expiry) permits(v Verdict) bool {
	return e.Permits == nil || e.Permits(v)
}

// judgeSnapshot returns the verdict on a snapshot, once all holds are known.
func (e *expiry) judgeSnapshot(id int64) Verdict {
	h := e.holds[id]
	v := Verdict{Snapshot: id, Expires: true}
	switch {
	case e.named[id]:
		v.Reason = "snapshot_ids names it"
	case e.OnlyIDs:
		return Verdict{Snapshot: id, Reason: "snapshot_ids does not name it"}
	case !e.passed(h.until):
		e.noteNext(h.until)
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

// time formats a time in milliseconds, in the caller's time zone.
func (e *expiry) time(ms int64) string {
	return Time(time.UnixMilli(ms).In(e.Now.Location()))
}

// cutoff formats the time before which a snapshot has passed an age, and names the setting.
func (e *expiry) cutoff(age Limit) string {
	return fmt.Sprintf("%s (see %s)", e.time(e.Now.UnixMilli()-age.Value), age.By)
}

// tooYoung is the reason for keeping a snapshot that has not reached an age.
func (e *expiry) tooYoung(age Limit) string {
	return "it is not older than " + e.cutoff(age)
}
