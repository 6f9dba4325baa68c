package queue

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/state"
)

// A Worker is a process that runs jobs.
type Worker struct {
	ID      int64
	Role    Role
	Host    string
	PID     int
	Started Time
	Seen    Time // when it last renewed its lease
	Slots   int  // how many queued jobs it runs at once
	Running int

	pidSpace string
	expired  bool // whether its lease has run out
}

// name is what the history calls this process.
func (q *Queue) name() string {
	return fmt.Sprintf("%s %s:%d", q.cfg.Role, q.process.host, q.process.pid)
}

// listWorkers returns the registered workers, oldest first.
func (q *Queue) listWorkers(ctx context.Context) (live, dead []Worker, err error) {
	fields := func(w *Worker) []any {
		return []any{
			&w.ID, &w.Role, &w.Host, &w.PID, &w.pidSpace, &w.Slots, &w.Started, &w.Seen, &w.expired, &w.Running,
		}
	}
	all, err := state.Select(ctx, q.db, fields, `
		SELECT id, role, host, pid, pid_space, slots, started_at, seen_at, seen_at + $1 < `+q.db.Clock()+`,
			(SELECT COUNT(*) FROM sinter_jobs WHERE state = 'running' AND worker = w.id)
		FROM sinter_workers w ORDER BY id`,
		q.cfg.Lease.Milliseconds())
	if err != nil {
		return nil, nil, fmt.Errorf("read the workers: %w", err)
	}
	for _, w := range all {
		if w.expired || q.process.seesEnded(process{pid: w.PID, pidSpace: w.pidSpace}) {
			dead = append(dead, w)
		} else {
			live = append(live, w)
		}
	}
	return live, dead, nil
}

// Workers returns the live workers, oldest first.
func (q *Queue) Workers(ctx context.Context) ([]Worker, error) { return q.liveWorkers(ctx) }

// A workerList is the live workers, oldest first.
type workerList []Worker

func (q *Queue) liveWorkers(ctx context.Context) (workerList, error) {
	live, _, err := q.listWorkers(ctx)
	return live, err
}

// oldest returns the id of the oldest worker in a role, or 0.
func (l workerList) oldest(role Role) int64 {
	if i := slices.IndexFunc(l, func(w Worker) bool { return w.Role == role }); i >= 0 {
		return l[i].ID
	}
	return 0
}

// route returns the role whose workers should take a job. It is empty if the
// statement that waits for the job should run it, or if nobody can.
func (l workerList) route(j Job) Role {
	switch {
	case j.Lane == "" || l.oldest(j.Lane) != 0:
		return j.Lane
	case j.waiter != 0:
		return ""
	case l.oldest(Server) != 0:
		return Server
	case l.oldest(Compactor) != 0:
		return Compactor
	}
	return ""
}

// Serving reports whether a server or a compactor is alive.
func (q *Queue) Serving(ctx context.Context) (bool, error) {
	live, err := q.liveWorkers(ctx)
	return live.route(Job{Lane: Server}) != "", err
}

// HasOther reports whether another process is alive in a role.
func (q *Queue) HasOther(ctx context.Context, role Role) (bool, error) {
	live, err := q.liveWorkers(ctx)
	return slices.ContainsFunc(live, func(w Worker) bool { return w.Role == role && w.ID != q.self.Load() }), err
}

// Leads reports whether this process is the oldest of those that serve a lane, and
// so the one to do what only one should. Two may briefly both think so.
func (q *Queue) Leads(ctx context.Context, lane Role) (bool, error) {
	live, err := q.liveWorkers(ctx)
	leader := live.oldest(live.route(Job{Lane: lane}))
	return leader != 0 && leader == q.self.Load(), err
}
