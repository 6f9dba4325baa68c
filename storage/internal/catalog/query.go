package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// lockTimeout is how long another process may keep the catalog locked.
const lockTimeout = 30 * time.Second

// unlocked runs f until the catalog's lock is free. SQLite could do the waiting
// itself, but then nothing could cancel it.
func unlocked(ctx context.Context, f func() error) error {
	deadline := time.Now().Add(lockTimeout)
	for ctx.Err() == nil {
		if err := f(); !hasCode(err, sqlite3.SQLITE_BUSY) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(time.Millisecond) // SQLite does not wait where that might deadlock.
	}
	return ctx.Err()
}

func hasCode(err error, codes ...int) bool {
	const primary = 0xff
	var e *sqlite.Error
	return errors.As(err, &e) && slices.Contains(codes, e.Code()&primary)
}

// refused reports whether exec failed in a way that leaves no doubt that it
// changed nothing.
func refused(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		hasCode(err, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL)
}

// exec runs a write, and reports whether it changed a row.
func (c *JDBC) exec(ctx context.Context, query string, args ...any) (changed bool, _ error) {
	err := unlocked(ctx, func() error {
		// Cancelling a write under way would blur its outcome.
		result, err := c.db.ExecContext(context.WithoutCancel(ctx), query, args...)
		if err != nil {
			return err
		}
		n, err := result.RowsAffected()
		changed = n > 0
		return err
	})
	if err != nil {
		return false, fmt.Errorf("write the catalog: %w", err)
	}
	return changed, nil
}

// strings returns the values of all rows, one after the other. NULL is "".
func (c *JDBC) strings(ctx context.Context, query string, args ...any) (values []string, _ error) {
	err := unlocked(ctx, func() error {
		rows, err := c.db.QueryContext(context.WithoutCancel(ctx), query, args...)
		if err != nil {
			return err
		}
		values, err = scanStrings(rows)
		return errors.Join(err, rows.Close())
	})
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	return values, nil
}

func scanStrings(rows *sql.Rows) (values []string, _ error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	row := make([]any, len(columns))
	for i := range row {
		row[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(row...); err != nil {
			return nil, err
		}
		for _, v := range row {
			values = append(values, v.(*sql.NullString).String)
		}
	}
	return values, rows.Err()
}
