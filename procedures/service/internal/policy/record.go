package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/procedures"
)

const (
	// An expiry rewrites the table's metadata file, so it waits until a share of
	// the snapshots would go, or until some time has passed.
	expiryShare    = 10
	expiryInterval = time.Hour

	firstBackOff = time.Minute
	maxBackOff   = 6 * time.Hour
	// abortBackOff is longer than firstBackOff, since whoever aborts a job does
	// not want it back with the next check.
	abortBackOff = time.Hour
)

// Findings are the result of assessing one version of a table. They hold until
// the table or its settings change, or until NextExpiry.
type Findings struct {
	Due        []procedures.Due `json:"due,omitempty"` // each stays until a job has done it
	Snapshots  int              `json:"snapshots"`
	Expiring   int              `json:"expiring"`
	NextExpiry time.Time        `json:"next_expiry,omitzero"`
	Waiting    bool             `json:"waiting,omitempty"` // for an audit, with work that is not in Due
}

// Trouble is a run of failures of one kind of work.
type Trouble struct {
	Failures int       `json:"failures"`
	RetryAt  time.Time `json:"retry_at"`
	Cause    string    `json:"cause"`
	Missing  bool      `json:"missing,omitempty"` // the last cause was a missing file
}

// A Record is what is remembered of a table between checks.
type Record struct {
	UUID     string `json:"uuid"`
	Version  string `json:"version"`
	Settings string `json:"settings"` // a fingerprint
	Window   string `json:"window,omitempty"`

	Findings *Findings `json:"findings,omitempty"` // nil until Version has been assessed

	LastExpiry time.Time                   `json:"last_expiry,omitzero"`
	LastSweep  time.Time                   `json:"last_sweep,omitzero"`
	Troubles   map[procedures.Kind]Trouble `json:"troubles,omitempty"` // by kind
	Paused     string                      `json:"paused,omitempty"`   // the reason

	stored string // the text that the record was read from
}

// Identify starts the record afresh if it was that of another table of the same name.
func (r *Record) Identify(uuid string) {
	if r.UUID != "" && r.UUID != uuid {
		*r = Record{stored: r.stored}
	}
	r.UUID = uuid
}

// Found notes an assessment, and forgets the failures of work that is no longer due.
func (r *Record) Found(f Findings, now time.Time) {
	r.Findings = &f
	maps.DeleteFunc(r.Troubles, func(kind procedures.Kind, _ Trouble) bool {
		due := kind == procedures.KindOrphans || slices.ContainsFunc(f.Due, func(w procedures.Due) bool { return w.Kind == kind })
		return !due && !r.Waits(kind, now)
	})
}

// Outdated reports whether the table needs assessing although it has not changed.
func (r *Record) Outdated(now time.Time) bool {
	return r.Findings == nil || !r.Findings.NextExpiry.IsZero() && !now.Before(r.Findings.NextExpiry)
}

// Waits reports whether a kind of work is backing off.
func (r *Record) Waits(kind procedures.Kind, now time.Time) bool {
	return now.Before(r.Troubles[kind].RetryAt)
}

// Due returns the work whose time has come, of the activities that are on.
func (r *Record) Due(on func(Activity) bool, now time.Time) (due []procedures.Due) {
	if r.Findings == nil {
		return nil
	}
	for _, w := range r.Findings.Due {
		if on(ActivityOf(w.Kind)) && (w.Kind != procedures.KindExpiry || r.worthExpiring(now)) {
			due = append(due, w)
		}
	}
	if on(Orphans) && now.Sub(r.LastSweep) >= r.sweepInterval() {
		due = append(due, procedures.Due{Kind: procedures.KindOrphans, Reason: "orphan removal runs once a day"})
	}
	return due
}

// sweepInterval is a day. Within a window it is less, or each sweep would start
// later than the last, until one missed the window.
func (r *Record) sweepInterval() time.Duration {
	if r.Window != "" {
		return 23 * time.Hour
	}
	return 24 * time.Hour
}

func (r *Record) worthExpiring(now time.Time) bool {
	f := r.Findings
	return f.Expiring > 0 && f.Expiring*expiryShare >= f.Snapshots || now.Sub(r.LastExpiry) >= expiryInterval
}

// Done notes that a job succeeded. What it lost to another writer is found again,
// since that writer changed the table's version.
func (r *Record) Done(kind procedures.Kind, now time.Time) {
	switch kind {
	case procedures.KindExpiry:
		r.LastExpiry = now
	case procedures.KindOrphans:
		r.LastSweep = now
	}
	if r.Findings != nil {
		r.Findings.Due = slices.DeleteFunc(r.Findings.Due, func(w procedures.Due) bool { return w.Kind == kind })
	}
	delete(r.Troubles, kind)
}

// Failed backs a kind of work off, or pauses the table if it is damaged.
func (r *Record) Failed(kind procedures.Kind, cause error, now time.Time) {
	// A file that is missing once may be back, or no longer needed, by the next attempt.
	missing := errors.Is(cause, fs.ErrNotExist)
	if !missing && errors.Is(cause, fault.ErrDamaged) || missing && r.Troubles[kind].Missing {
		r.Paused = cause.Error()
		delete(r.Troubles, kind)
		return
	}
	wait := r.backOff(kind)
	if errors.Is(cause, fault.ErrConflict) && r.Troubles[kind].Failures == 0 {
		wait = 0
	}
	r.trouble(kind, Trouble{RetryAt: now.Add(wait), Cause: cause.Error(), Missing: missing})
}

// Aborted backs a kind of work off after its job was stopped from outside.
func (r *Record) Aborted(kind procedures.Kind, reason string, now time.Time) {
	r.trouble(kind, Trouble{RetryAt: now.Add(max(r.backOff(kind), abortBackOff)), Cause: reason})
}

func (r *Record) backOff(kind procedures.Kind) time.Duration {
	return retry.Backoff{First: firstBackOff, Max: maxBackOff}.Delay(r.Troubles[kind].Failures)
}

func (r *Record) trouble(kind procedures.Kind, t Trouble) {
	if r.Troubles == nil {
		r.Troubles = map[procedures.Kind]Trouble{}
	}
	t.Failures = r.Troubles[kind].Failures + 1
	r.Troubles[kind] = t
}

// Resume ends a pause and every back-off.
func (r *Record) Resume() {
	r.Paused = ""
	r.Troubles = nil
	r.Findings = nil
}

// Hold says why one of the activities is held up, or is "" if none is.
func (r *Record) Hold(now time.Time, activities ...Activity) string {
	if r.Paused != "" {
		return "paused: " + r.Paused
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Troubles)) {
		if t := r.Troubles[kind]; r.Waits(kind, now) && (kind == procedures.KindCheck || slices.Contains(activities, ActivityOf(kind))) {
			return fmt.Sprintf("backing off until %s, after failure %d of %s: %s", t.RetryAt.UTC().Format(time.DateTime+" MST"), t.Failures, kind, t.Cause)
		}
	}
	return ""
}
