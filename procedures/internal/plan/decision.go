package plan

import (
	"time"
)

// A Verdict says whether one snapshot or ref expires, and why.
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

// Recheck decides the request r again, on a history that other writers may have changed since d.
// A later commit may spare a snapshot or a ref, but never add one: nothing expires that d keeps.
func (d Decision) Recheck(h History, r ExpiryRequest) (Decision, error) {
	// A ref that is spared must keep its snapshots too, so it would not be enough
	// to filter the new verdicts afterwards.
	planned := map[subject]bool{}
	for _, v := range d.Verdicts {
		if v.Expires {
			planned[v.subject()] = true
		}
	}
	r.Permits = func(v Verdict) bool { return planned[v.subject()] }
	return Expiry(h, r)
}

// A subject is what a verdict is about: either a ref, wherever it points, or a snapshot.
type subject struct {
	ref      string
	snapshot int64
}

func (v Verdict) subject() subject {
	if v.Ref != "" {
		return subject{ref: v.Ref}
	}
	return subject{snapshot: v.Snapshot}
}
