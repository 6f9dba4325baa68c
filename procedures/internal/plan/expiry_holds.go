package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
)

// forever is the end of a hold that has none.
const forever = math.MaxInt64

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
