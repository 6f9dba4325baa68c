package plan

import (
	"fmt"
	"math"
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
	// onBranch says that a branch's limits apply to the snapshot.
	onBranch bool
	// beyond is the reason to give if the snapshot has passed those limits.
	beyond string
}

// after returns the time at which a snapshot reaches an age, both in milliseconds.
func after(s table.Snapshot, age int64) int64 {
	if age > 0 && s.TimestampMs > forever-age {
		return forever
	}
	return s.TimestampMs + age
}

// keep holds a snapshot until a time. Of several holds, the longest one counts.
func (e *expiry) keep(id, until int64, reason string) {
	h := e.holds[id]
	if h.reason == "" || until > h.until {
		h.until = until
		h.reason = reason
		e.holds[id] = h
	}
}

// passed reports whether a time is over.
func (e *expiry) passed(until int64) bool {
	return e.Now.UnixMilli() > until
}

// noteNext lets the end of a hold that is not over count for Decision.Next.
func (e *expiry) noteNext(until int64) {
	// People write huge ages for "never", and Millis cuts those short.
	wait := until - e.Now.UnixMilli()
	distant := setting.Millis(wait).Milliseconds() < wait
	if until == forever || distant {
		return
	}
	if e.Next.IsZero() || until+1 < e.Next.UnixMilli() {
		e.Next = time.UnixMilli(until + 1)
	}
}

// holdOffBranch holds the snapshots that belong to no branch, until they reach the table's age limit.
func (e *expiry) holdOffBranch(snapshots []table.Snapshot) {
	reason := e.tooYoung(e.age.Limit)
	for _, s := range snapshots {
		if !e.holds[s.SnapshotID].onBranch {
			e.keep(s.SnapshotID, after(s, e.age.Value), reason)
		}
	}
}

// holdForWriters holds the snapshots through which the streaming writers of a branch find their last commits.
func (e *expiry) holdForWriters(markers []marker) error {
	// All paths begin at the head, and a later marker is older, so its hold mostly ends sooner. Then
	// it changes nothing for the snapshots before it, which would take quadratic time to go through.
	held := 0                   // how many snapshots from the head on are held already
	heldUntil := int64(forever) // and for at least how long
	for _, m := range markers {
		if e.passed(m.until) {
			continue
		}
		if m.until > heldUntil {
			held = 0
		}
		if held >= len(m.path) {
			continue
		}
		if err := e.holdForWriter(m, m.path[held:]); err != nil {
			return err
		}
		held = len(m.path)
		heldUntil = m.until
	}
	return nil
}

// holdForWriter holds some snapshots of a marker's path. It refuses a request that names one of them.
func (e *expiry) holdForWriter(m marker, snapshots []table.Snapshot) error {
	purpose := fmt.Sprintf("%s can find its last commit, snapshot %d, and repeats no rows when it restarts",
		m.writer, m.commit.SnapshotID)
	ids := make([]int64, len(snapshots))
	for i, s := range snapshots {
		if e.named[s.SnapshotID] {
			return fault.Errorf(fault.ErrRefused,
				"snapshot %d stays until %s, so that %s; take it out of snapshot_ids, or pass ignore_writers => true",
				s.SnapshotID, e.time(m.until), purpose)
		}
		ids[i] = s.SnapshotID
	}
	e.holdFor(ids, m.until, purpose)
	return nil
}

// holdFor keeps snapshots for another engine, and reports those that would otherwise expire now.
func (e *expiry) holdFor(ids []int64, until int64, purpose string) {
	why := fmt.Sprintf("until %s, so that %s", e.time(until), purpose)
	reason := "it is kept " + why
	saved := 0
	for _, id := range ids {
		if e.passed(e.holds[id].until) {
			saved++
		}
		e.keep(id, until, reason)
	}
	if saved > 0 && !e.OnlyIDs {
		e.Holds = append(e.Holds, fmt.Sprintf("keeping %s %s", Count(saved, "more snapshot"), why))
	}
}
