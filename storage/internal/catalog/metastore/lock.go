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
	"github.com/sinter/sinter/storage/internal/catalog"
)

// A lock is the exclusive lock on a table that Iceberg's writers take to commit.
// A nil lock is that of a table which does without.
type lock struct {
	*registry
	table catalog.Name
	id    int64
	agent string // tells our requests from others', when their ids are lost
	stop  context.CancelFunc
	// stray says that a request got no answer, and may join the queue at any time.
	stray bool
}

// lock waits for a table's lock, and keeps it alive until it is released.
func (r *registry) lock(ctx context.Context, table catalog.Name) (*lock, error) {
	l := &lock{registry: r, table: table, agent: "Sinter-" + uuid.NewString(), stop: func() {}}
	state, err := l.request(ctx)
	if errors.Is(err, errBroken) {
		state, err = l.request(ctx)
	}
	l.withdraw(ctx)
	if err != nil {
		return nil, r.explain(err, "lock table "+table.String())
	}
	if err := l.await(ctx, state); err != nil {
		l.release(ctx)
		return nil, err
	}
	var held context.Context
	held, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keepAlive(held)
	return l, nil
}

// request joins the queue.
func (l *lock) request(ctx context.Context) (state hms.LockState, _ error) {
	component := hms.NewLockComponent()
	component.Type = hms.LockType_EXCLUSIVE
	component.Level = hms.LockLevel_TABLE
	component.Dbname = l.table.Namespace
	component.Tablename = &l.table.Table
	host, _ := os.Hostname() // It is only for show.
	err := l.pool.write(ctx, func(ctx context.Context, c *conn) error {
		reply, err := c.Lock(ctx, &hms.LockRequest{Component: []*hms.LockComponent{component}, User: l.pool.user, Hostname: host, AgentInfo: l.agent})
		if err == nil {
			l.id = reply.Lockid
			state = reply.State
		}
		return err
	})
	l.stray = l.stray || err != nil && !errors.Is(err, errUnsent)
	return state, err
}

// withdraw takes stray requests out of the queue, where they would hold up every writer.
func (l *lock) withdraw(ctx context.Context) {
	if !l.stray {
		return
	}
	ctx, cancel := linger(ctx)
	defer cancel()
	for _, queued := range l.queue(ctx) {
		if queued.GetAgentInfo() == l.agent && queued.Lockid != l.id {
			l.unlock(ctx, queued.Lockid)
		}
	}
}

// queue returns the table's locks, as far as they can be learned.
func (l *lock) queue(ctx context.Context) (locks []*hms.ShowLocksResponseElement) {
	_ = l.pool.read(ctx, func(ctx context.Context, c *conn) error {
		reply, err := c.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &l.table.Namespace, Tablename: &l.table.Table})
		if err == nil {
			locks = reply.Locks
		}
		return err
	})
	return locks
}

func (l *lock) await(ctx context.Context, state hms.LockState) error {
	const shortest, longest = 10 * time.Millisecond, 500 * time.Millisecond
	deadline := time.Now().Add(l.lockTimeout)
	for wait := shortest; state != hms.LockState_ACQUIRED; wait = min(wait*3/2, longest) {
		if state != hms.LockState_WAITING || time.Now().After(deadline) {
			return fault.Errorf(fault.ErrConflict, "%s is locked in the Hive Metastore%s, so nothing was changed; try again, raise %s, or remove the lock of a writer that has died",
				l.table, l.holder(ctx), lockTimeoutKey)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		err := l.pool.read(ctx, func(ctx context.Context, c *conn) error {
			reply, err := c.CheckLock(ctx, &hms.CheckLockRequest{Lockid: l.id})
			if err == nil {
				state = reply.State
			}
			return err
		})
		if err != nil {
			return l.explain(err, "lock table "+l.table.String())
		}
	}
	return nil
}

func (l *lock) holder(ctx context.Context) string {
	for _, other := range l.queue(ctx) {
		if other.State == hms.LockState_ACQUIRED && other.Lockid != l.id {
			return fmt.Sprintf(" (lock %d, of %s on %s)", other.Lockid, other.User, other.Hostname)
		}
	}
	return ""
}

func (l *lock) keepAlive(ctx context.Context) {
	for ticks := time.Tick(l.heartbeat); ; {
		select {
		case <-ticks:
			_ = l.confirm(ctx) // The holder asks for itself when it matters.
		case <-ctx.Done():
			return
		}
	}
}

// confirm sends a heartbeat. A lock that takes one has been held all along.
func (l *lock) confirm(ctx context.Context) error {
	if l == nil {
		return nil
	}
	ctx, cancel := linger(ctx)
	defer cancel()
	err := l.pool.read(ctx, func(ctx context.Context, c *conn) error {
		return c.Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &l.id})
	})
	return l.explain(err, "confirm the lock on "+l.table.String())
}

func (l *lock) release(ctx context.Context) {
	if l == nil {
		return
	}
	l.stop()
	ctx, cancel := linger(ctx)
	defer cancel()
	l.unlock(ctx, l.id)
	l.withdraw(ctx)
}

// unlock cannot change the outcome of a commit. If it fails, the lock times out.
func (l *lock) unlock(ctx context.Context, id int64) {
	_ = l.pool.read(ctx, func(ctx context.Context, c *conn) error { return c.Unlock(ctx, &hms.UnlockRequest{Lockid: id}) })
}
