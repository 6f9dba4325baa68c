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
	// An expiry rewrites the table's metadata file, so it waits until at least one in
	// expiryShare snapshots would go, or until expiryInterval has passed.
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
	Settings string `json:"settings"`         // see Effective.Fingerprint
	Window   string `json:"window,omitempty"` // the hours of the day in which maintenance may start

	Findings *Findings `json:"findings,omitempty"` // nil until Version has been assessed

	LastExpiry time.Time                   `json:"last_expiry,omitzero"`
	LastSweep  time.Time                   `json:"last_sweep,omitzero"` // the last orphan removal
	Troubles   map[procedures.Kind]Trouble `json:"troubles,omitempty"`
	Paused     string                      `json:"paused,omitempty"` // why the table is paused, if it is

	stored string // the text that the record was read from
}

// Identify starts the record afresh if it was that of another table of the same name.
func (r *Record) Identify(uuid string) {
	if r.UUID != "" && r.UUID != uuid {
		*r = Record{stored: r.stored}
	}
	r.UUID = uuid
}

// Found records an assessment, and forgets the failures of work that is no longer due.
func (r *Record) Found(f Findings, now time.Time) {
	r.Findings = &f
	for kind := range r.Troubles {
		// Orphan removal and checks go by the clock, so no assessment lists them.
		byClock := kind == procedures.KindOrphans || kind == procedures.KindCheck
		due := byClock || slices.ContainsFunc(f.Due, ofKind(kind))
		if !due && !r.BacksOff(kind, now) {
			delete(r.Troubles, kind)
		}
	}
}

func ofKind(kind procedures.Kind) func(procedures.Due) bool {
	return func(w procedures.Due) bool { return w.Kind == kind }
}

// Outdated reports whether the table needs assessing although it has not changed.
func (r *Record) Outdated(now time.Time) bool {
	if r.Findings == nil || r.Troubles[procedures.KindCheck].Failures > 0 {
		return true
	}
	next := r.Findings.NextExpiry
	return !next.IsZero() && !now.Before(next)
}

// BacksOff reports whether a kind of work must wait because it has failed.
func (r *Record) BacksOff(kind procedures.Kind, now time.Time) bool {
	return now.Before(r.Troubles[kind].RetryAt)
}

// Due returns the work whose time has come, of the activities that are on.
func (r *Record) Due(on func(Activity) bool, now time.Time) []procedures.Due {
	if r.Findings == nil {
		return nil
	}
	var due []procedures.Due
	for _, w := range r.Findings.Due {
		tooEarly := w.Kind == procedures.KindExpiry && !r.worthExpiring(now)
		if on(ActivityOf(w.Kind)) && !tooEarly {
			due = append(due, w)
		}
	}
	if on(Orphans) && now.Sub(r.LastSweep) >= r.sweepInterval() {
		due = append(due, procedures.Due{Kind: procedures.KindOrphans, Reason: "orphan removal runs once a day"})
	}
	return due
}

// sweepInterval is the time between two orphan removals, which is a day. With a window it is
// less. Otherwise each removal would start later than the last, until one missed the window.
func (r *Record) sweepInterval() time.Duration {
	if r.Window != "" {
		return 23 * time.Hour
	}
	return 24 * time.Hour
}

func (r *Record) worthExpiring(now time.Time) bool {
	f := r.Findings
	manyExpire := f.Expiring > 0 && f.Expiring*expiryShare >= f.Snapshots
	return manyExpire || now.Sub(r.LastExpiry) >= expiryInterval
}

// Done records that a job succeeded. If the job gave up some of its work to a conflict, the
// next check finds that work again, because the other writer changed the table's version.
func (r *Record) Done(kind procedures.Kind, now time.Time) {
	switch kind {
	case procedures.KindExpiry:
		r.LastExpiry = now
	case procedures.KindOrphans:
		r.LastSweep = now
	}
	if r.Findings != nil {
		r.Findings.Due = slices.DeleteFunc(r.Findings.Due, ofKind(kind))
	}
	delete(r.Troubles, kind)
}

// Progressed forgets the earlier failures of a kind of work that has got some groups done.
// One file that Sinter may not or cannot read thus does not keep the rest of a busy table waiting for hours.
func (r *Record) Progressed(kind procedures.Kind) {
	if !r.Troubles[kind].Missing { // A file that is missing again must still pause the table.
		delete(r.Troubles, kind)
	}
}

// Failed backs a kind of work off, or pauses the table if it is damaged. Even one damaged data file
// does that, because an expiry could delete the only other copy of its rows.
func (r *Record) Failed(kind procedures.Kind, cause error, now time.Time) {
	missing := errors.Is(cause, fs.ErrNotExist)
	damaged := errors.Is(cause, fault.ErrDamaged)
	if missing {
		// A file that is missing once may be back, or no longer needed, by the next attempt.
		damaged = r.Troubles[kind].Missing
	}
	if damaged {
		r.Paused = cause.Error()
		delete(r.Troubles, kind)
		return
	}

	wait := r.nextDelay(kind)
	if errors.Is(cause, fault.ErrConflict) && r.Troubles[kind].Failures == 0 {
		wait = 0 // One lost race is no sign of trouble.
	}
	r.addFailure(kind, Trouble{RetryAt: now.Add(wait), Cause: cause.Error(), Missing: missing})
}

// Aborted backs a kind of work off after its job was stopped from outside.
func (r *Record) Aborted(kind procedures.Kind, reason string, now time.Time) {
	wait := max(r.nextDelay(kind), abortBackOff)
	r.addFailure(kind, Trouble{RetryAt: now.Add(wait), Cause: reason})
}

func (r *Record) nextDelay(kind procedures.Kind) time.Duration {
	backoff := retry.Backoff{First: firstBackOff, Max: maxBackOff}
	return backoff.Delay(r.Troubles[kind].Failures)
}

func (r *Record) addFailure(kind procedures.Kind, t Trouble) {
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
		// A failing check holds every activity up.
		relevant := kind == procedures.KindCheck || slices.Contains(activities, ActivityOf(kind))
		if relevant && r.BacksOff(kind, now) {
			t := r.Troubles[kind]
			return fmt.Sprintf("backing off until %s, after failure %d of %s: %s",
				t.RetryAt.UTC().Format(time.DateTime+" MST"), t.Failures, kind, t.Cause)
		}
	}
	return ""
}
