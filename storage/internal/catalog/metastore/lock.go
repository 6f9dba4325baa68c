package metastore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// lockPolling is how long to wait between asking whether a lock has been granted.
var lockPolling = retry.Backoff{First: 10 * time.Millisecond, Max: 500 * time.Millisecond, Factor: 1.5}

// A lock is the exclusive lock on a table that Iceberg's writers take to commit. The
// metastore queues the requests for it, and drops a lock whose holder sends no heartbeats.
//
// A nil *lock stands for a table that does without. Its confirm and release do nothing.
type lock struct {
	*registry
	table          catalog.Name
	id             int64
	agent          string // marks our requests, so that we can find those whose ids were lost
	stopHeartbeats context.CancelFunc
	// stray says that a request got no answer, and may join the queue at any time.
	stray bool
}

// lock waits for a table's lock, and keeps it alive until it is released.
func (r *registry) lock(ctx context.Context, table catalog.Name) (*lock, error) {
	l := &lock{registry: r, table: table, agent: "Sinter-" + uuid.NewString(), stopHeartbeats: func() {}}
	state, err := l.request(ctx)
	if errors.Is(err, errBroken) {
		state, err = l.request(ctx)
	}
	l.withdrawStrays(ctx)
	if err != nil {
		return nil, r.explain(err, "lock table "+table.String())
	}

	if err := l.await(ctx, state); err != nil {
		l.release(ctx)
		return nil, err
	}

	held, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stopHeartbeats = stop
	go l.keepAlive(held)
	return l, nil
}

// request joins the queue for the lock.
func (l *lock) request(ctx context.Context) (hms.LockState, error) {
	component := hms.NewLockComponent()
	component.Type = hms.LockType_EXCLUSIVE
	component.Level = hms.LockLevel_TABLE
	component.Dbname = l.table.Namespace
	component.Tablename = &l.table.Table
	host, _ := os.Hostname() // The name is only for show.
	request := &hms.LockRequest{
		Component: []*hms.LockComponent{component},
		User:      l.pool.user,
		Hostname:  host,
		AgentInfo: l.agent,
	}

	var state hms.LockState
	err := l.pool.write(ctx, func(ctx context.Context, c *conn) error {
		reply, err := c.Lock(ctx, request)
		if err != nil {
			return err
		}
		l.id = reply.Lockid
		state = reply.State
		return nil
	})
	if err != nil && !errors.Is(err, errUnsent) {
		l.stray = true
	}
	return state, err
}

// withdrawStrays takes our unanswered requests out of the queue, where they would hold up every writer.
func (l *lock) withdrawStrays(ctx context.Context) {
	if !l.stray {
		return
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	for _, queued := range l.queue(ctx) {
		if queued.GetAgentInfo() == l.agent && queued.Lockid != l.id {
			l.unlock(ctx, queued.Lockid)
		}
	}
}

// queue returns the table's locks, held and waiting, or nothing if they cannot be read.
func (l *lock) queue(ctx context.Context) []*hms.ShowLocksResponseElement {
	var locks []*hms.ShowLocksResponseElement
	_ = l.pool.read(ctx, func(ctx context.Context, c *conn) error {
		reply, err := c.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &l.table.Namespace, Tablename: &l.table.Table})
		if err != nil {
			return err
		}
		locks = reply.Locks
		return nil
	})
	return locks
}

// await polls until the lock is granted, starting from the state that its request returned.
func (l *lock) await(ctx context.Context, state hms.LockState) error {
	deadline := time.Now().Add(l.lockTimeout)
	for polls := 0; state != hms.LockState_ACQUIRED; polls++ {
		if state != hms.LockState_WAITING || time.Now().After(deadline) {
			return fault.Errorf(fault.ErrConflict,
				"%s is locked in the Hive Metastore%s, so nothing was changed; "+
					"try again, raise %s, or remove the lock of a writer that has died",
				l.table, l.describeHolder(ctx), lockTimeoutKey)
		}
		if err := retry.Sleep(ctx, lockPolling.Delay(polls)); err != nil {
			return err
		}

		err := l.pool.read(ctx, func(ctx context.Context, c *conn) error {
			reply, err := c.CheckLock(ctx, &hms.CheckLockRequest{Lockid: l.id})
			if err != nil {
				return err
			}
			state = reply.State
			return nil
		})
		if err != nil {
			return l.explain(err, "lock table "+l.table.String())
		}
	}
	return nil
}

// describeHolder says who holds the lock, for an error message. It returns "" if that is not known.
func (l *lock) describeHolder(ctx context.Context) string {
	for _, other := range l.queue(ctx) {
		if other.State == hms.LockState_ACQUIRED && other.Lockid != l.id {
			return fmt.Sprintf(" (lock %d, of %s on %s)", other.Lockid, other.User, other.Hostname)
		}
	}
	return ""
}

// keepAlive sends heartbeats until ctx ends.
func (l *lock) keepAlive(ctx context.Context) {
	ticks := time.Tick(l.heartbeat)
	for {
		select {
		case <-ticks:
			_ = l.confirm(ctx) // A lost lock is noticed by the commit, which confirms it again.
		case <-ctx.Done():
			return
		}
	}
}

// confirm sends a heartbeat. If the server accepts it, the lock has been held all along.
func (l *lock) confirm(ctx context.Context) error {
	if l == nil {
		return nil
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	err := l.pool.read(ctx, func(ctx context.Context, c *conn) error {
		return c.Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &l.id})
	})
	return l.explain(err, "confirm the lock on "+l.table.String())
}

// release gives up the lock, or the place in the queue for it.
func (l *lock) release(ctx context.Context) {
	if l == nil {
		return
	}
	l.stopHeartbeats()
	ctx, cancel := withGrace(ctx)
	defer cancel()
	l.unlock(ctx, l.id)
	l.withdrawStrays(ctx)
}

// unlock removes a lock. It reports no error, because a failure cannot change the
// outcome of a commit, and the lock then times out.
func (l *lock) unlock(ctx context.Context, id int64) {
	_ = l.pool.read(ctx, func(ctx context.Context, c *conn) error {
		return c.Unlock(ctx, &hms.UnlockRequest{Lockid: id})
	})
}
