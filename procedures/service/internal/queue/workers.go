package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/state"
)

// A Worker is a live process that runs jobs.
type Worker struct {
	ID             int64
	Role           Role
	Host           string
	PID            int
	Started, Seen  Time
	Slots, Running int

	pidSpace string
	expired  bool
}

func (q *Queue) name() string {
	return fmt.Sprintf("%s %s:%d", q.cfg.Role, q.process.host, q.process.pid)
}

// roll returns the registered workers, oldest first.
func (q *Queue) roll(ctx context.Context) (live, dead []Worker, _ error) {
	fields := func(w *Worker) []any {
		return []any{&w.ID, &w.Role, &w.Host, &w.PID, &w.pidSpace, &w.Slots, &w.Started, &w.Seen, &w.expired, &w.Running}
	}
	all, err := state.Select(ctx, q.db, fields, `SELECT id, role, host, pid, pid_space, slots, started_at, seen_at, seen_at + $1 < `+q.db.Clock()+`,
		(SELECT COUNT(*) FROM sinter_jobs WHERE state = 'running' AND worker = w.id) FROM sinter_workers w ORDER BY id`, q.cfg.Lease.Milliseconds())
	if err != nil {
		return nil, nil, fmt.Errorf("read the workers: %w", err)
	}
	for _, w := range all {
		if w.expired || q.process.outlives(process{pid: w.PID, pidSpace: w.pidSpace}) {
			dead = append(dead, w)
		} else {
			live = append(live, w)
		}
	}
	return live, dead, nil
}

// Workers returns the live workers, oldest first.
func (q *Queue) Workers(ctx context.Context) ([]Worker, error) { return q.crew(ctx) }

// A crew is the live workers.
type crew []Worker

func (q *Queue) crew(ctx context.Context) (crew, error) {
	live, _, err := q.roll(ctx)
	return live, err
}

// first returns the id of the oldest worker in a role, or 0.
func (c crew) first(role Role) int64 {
	if i := slices.IndexFunc(c, func(w Worker) bool { return w.Role == role }); i >= 0 {
		return c[i].ID
	}
	return 0
}

// route returns the role whose workers should get a ticket for a job. It is
// empty if the job's waiter should run it, or if nobody can.
func (c crew) route(j Job) Role {
	switch {
	case j.Lane == "" || c.first(j.Lane) != 0:
		return j.Lane
	case j.waiter != 0:
		return ""
	case c.first(Server) != 0:
		return Server
	case c.first(Compactor) != 0:
		return Compactor
	}
	return ""
}

// Serving reports whether a server or a compactor is alive.
func (q *Queue) Serving(ctx context.Context) (bool, error) {
	live, err := q.crew(ctx)
	return live.route(Job{Lane: Server}) != "", err
}

// HasOther reports whether another process is alive in a role.
func (q *Queue) HasOther(ctx context.Context, role Role) (bool, error) {
	live, err := q.crew(ctx)
	return slices.ContainsFunc(live, func(w Worker) bool { return w.Role == role && w.ID != q.self.Load() }), err
}

// Leads reports whether this process is the one to do what would go to a lane's
// oldest worker. Two may briefly both think so.
func (q *Queue) Leads(ctx context.Context, lane Role) (bool, error) {
	live, err := q.crew(ctx)
	leader := live.first(live.route(Job{Lane: lane}))
	return leader != 0 && leader == q.self.Load(), err
}

// Join makes this process a worker until Close. It does nothing the second time.
func (q *Queue) Join(ctx context.Context) error {
	q.joining.Lock()
	defer q.joining.Unlock()
	if q.leave != nil {
		return nil
	}
	if err := errors.Join(q.register(ctx), q.prune(ctx)); err != nil {
		return fmt.Errorf("join the workers: %w", err)
	}
	background, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	q.leave = func() { stop(); <-stopped }
	go func() {
		defer close(stopped)
		q.keepUp(background)
	}()
	return nil
}

func (q *Queue) register(ctx context.Context) error {
	var id int64
	err := q.db.QueryRowContext(ctx, `INSERT INTO sinter_workers (role, host, pid, pid_space, slots, started_at, seen_at)
		VALUES ($1, $2, $3, $4, $5, `+q.db.Clock()+`, `+q.db.Clock()+`) RETURNING id`,
		string(q.cfg.Role), q.process.host, q.process.pid, q.process.pidSpace, q.slots.Load()).Scan(&id)
	if err == nil {
		q.self.Store(id)
		q.noteBeat()
	}
	return err
}

// beat renews this process's lease. One that was given up for dead starts afresh.
func (q *Queue) beat(ctx context.Context) error {
	known, err := q.db.Change(ctx, `UPDATE sinter_workers SET seen_at = `+q.db.Clock()+`, slots = $1 WHERE id = $2`, q.slots.Load(), q.self.Load())
	if err != nil {
		return err
	}
	if known {
		q.noteBeat()
		return nil
	}
	q.cfg.Log.Warn("this process was silent for too long, and others have taken over its jobs")
	return q.register(ctx)
}

func (q *Queue) noteBeat() {
	now := time.Now().UnixMilli()
	if q.silent(now) {
		q.resumed.Store(now)
	}
	q.beaten.Store(now)
}

func (q *Queue) silent(now int64) bool {
	last := q.beaten.Load()
	return last != 0 && now-last > q.cfg.Lease.Milliseconds()/2
}

// trustsLeases reports whether an expired lease means a dead worker. What has kept
// this process silent may have kept the others so, and they need time to beat too.
func (q *Queue) trustsLeases() bool {
	now := time.Now().UnixMilli()
	return !q.silent(now) && now-q.resumed.Load() >= 5*q.cfg.Pulse.Milliseconds()
}

// keepUp renews the lease, and sees to the jobs of those who have not.
func (q *Queue) keepUp(ctx context.Context) {
	pruned := time.Now()
	failing := false
	for sleep(ctx, q.cfg.Pulse) {
		err := q.beat(ctx)
		if err == nil {
			err = errors.Join(q.reap(ctx), q.dispatch(ctx))
		}
		if err == nil && time.Since(pruned) > time.Hour {
			pruned = time.Now()
			err = q.prune(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			q.cfg.Log.Warn("cannot reach the state database; trying again", "error", err)
		}
		failing = err != nil
	}
}
