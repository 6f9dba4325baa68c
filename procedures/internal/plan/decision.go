package plan

import (
	"time"
)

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
