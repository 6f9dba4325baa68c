package procedures

import (
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

const (
	defaultOrphanAge = 3 * 24 * time.Hour
	// leastOrphanAge protects running writes, whose files no snapshot has yet.
	leastOrphanAge = 24 * time.Hour

	defaultTrashDays = 7
)

// An orphanRequest is what a statement or the service asks of an orphan removal.
// The age and the days in the trash that it leaves out come from the table's policy.
type orphanRequest struct {
	// search says where to look. newOrphanPlan adds the times.
	search    storage.OrphanOptions
	olderThan *time.Time
	// leastAge, if set, is the age unless the policy keeps more. See leastAgeArg.
	leastAge  plan.Limit
	trashDays *int32
	dryRun    bool
	parallel  int      // how many files to remove at once; 0 for the default
	warnings  []string // about the arguments
}

// cutoff returns the time before which a file can be an orphan, and the setting that gave it.
func (r orphanRequest) cutoff(now time.Time, sweep *Sweep) (olderThan time.Time, by string) {
	switch {
	case r.olderThan != nil:
		return *r.olderThan, "older_than"
	case sweep != nil && sweep.Age >= setting.Millis(r.leastAge.Value):
		return now.Add(-sweep.Age), "the policy's older_than_days"
	case r.leastAge.IsSet():
		return now.Add(-setting.Millis(r.leastAge.Value)), r.leastAge.By
	}
	return now.Add(-defaultOrphanAge), "older_than"
}

// daysInTrash returns how long the orphans of this run stay in the trash, and
// how long the table and its policy keep at least whatever is there already.
func (r orphanRequest) daysInTrash(t *storage.Table, sweep *Sweep) (days, least int64, err error) {
	least, err = setting.Int(t.Metadata().Properties(), plan.TrashDays, 0, 1)
	if err != nil {
		return 0, 0, err
	}
	if sweep != nil {
		least = max(least, int64(sweep.TrashDays))
	}

	switch {
	case t.KeepsDeleted():
		// The file would stay where it is, and be copied to the trash again by every run.
		days = 0
	case r.trashDays != nil:
		days = int64(*r.trashDays)
	case sweep != nil || least > 0:
		days = least
	default:
		days = defaultTrashDays
	}
	return days, least, nil
}

// sweep returns the policy's settings for orphans, or nil if it has none. Those of a policy
// that has been switched off still count where they keep more than the defaults.
func (p Policy) sweep() *Sweep {
	if p.Sweep != nil {
		return p.Sweep
	}
	former := p.Suggested.Sweep
	if former.Age <= defaultOrphanAge && former.TrashDays <= defaultTrashDays {
		return nil
	}
	return &Sweep{
		Age:       max(former.Age, defaultOrphanAge),
		TrashDays: max(former.TrashDays, defaultTrashDays),
	}
}

// checkOrphanAge refuses a cutoff that is too recent to be safe. by is the setting that gave it.
func checkOrphanAge(now, olderThan time.Time, by string) error {
	latest := now.Add(-leastOrphanAge)
	if !olderThan.After(latest) {
		return nil
	}
	return fault.Errorf(fault.ErrRefused,
		"%s must be at least 24 hours ago, so %s or earlier: "+
			"newer files may belong to a write that has not committed yet",
		by, plan.Time(latest))
}
