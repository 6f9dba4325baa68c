package state

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sinter/sinter/internal/retry"
)

// lock keeps other processes from migrating, which takes several transactions.
// The lock is released if its process dies.
func (db *DB) lock(ctx context.Context) (unlock func() error, err error) {
	if db.postgres {
		return db.lockSession(ctx)
	}
	return db.lockDirectory(ctx)
}

// lockDirectory locks SQLite's directory. It polls, because a blocking flock cannot be cancelled.
func (db *DB) lockDirectory(ctx context.Context) (unlock func() error, err error) {
	dir, err := os.Open(db.dir)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return dir.Close, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.Join(err, dir.Close())
		}
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, errors.Join(err, dir.Close())
		}
	}
}

// lockSession takes one of PostgreSQL's advisory locks, which belongs to one connection.
func (db *DB) lockSession(ctx context.Context) (unlock func() error, err error) {
	const key = 0x53696e746572 // "Sinter"
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, key); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return func() error {
		_, err := conn.ExecContext(context.WithoutCancel(ctx), `SELECT pg_advisory_unlock($1)`, key)
		return errors.Join(err, conn.Close())
	}, nil
}
