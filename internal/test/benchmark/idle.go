package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sinter/sinter/storage"
)

// idleTables is the trial of what the service's checks cost on 1,000 tables that need no work.
func idleTables(ctx context.Context, l *lake) (string, error) {
	for i := range l.opts.scaled(1000) {
		name := storage.Name{Namespace: "db", Table: "t" + strconv.Itoa(i)}
		if err := l.create(ctx, name); err != nil {
			return "", err
		}
		for _, first := range []int{0, 10} {
			if err := l.append(ctx, name, first, 10); err != nil {
				return "", err
			}
		}
	}
	before, err := l.catalog.Versions(ctx, "db")
	if err != nil {
		return "", err
	}

	const checks = 10
	var durations []int
	err = l.serve(ctx, time.Second, func(db *sql.DB) (err error) {
		for len(durations) < checks {
			time.Sleep(time.Second)
			durations, err = checkDurations(ctx, db, len(before))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}

	after, err := l.catalog.Versions(ctx, "db")
	if err != nil {
		return "", err
	}
	if !maps.Equal(before, after) {
		return "", errors.New("an idle table got a commit")
	}
	later := slices.Sorted(slices.Values(durations[1:checks]))
	return fmt.Sprintf("%d tables, no job and no commit. "+
		"The first check took %d ms; the next %d took %d ms at the median and %d ms at most.",
		len(before), durations[0], len(later), later[len(later)/2], slices.Max(later)), nil
}

// checkDurations returns how long each check took. It fails unless the history holds only
// checks that found all tables idle.
func checkDurations(ctx context.Context, db *sql.DB, tables int) (milliseconds []int, err error) {
	const query = `SELECT kind = 'check' AND message LIKE ?, COALESCE(duration_ms, 0), COALESCE(message, kind)
		FROM sinter.jobs ORDER BY id`
	rows, err := db.QueryContext(ctx, query, fmt.Sprintf("%%: %d with nothing due", tables))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var (
			idle    bool
			ms      int
			message string
		)
		if err := rows.Scan(&idle, &ms, &message); err != nil {
			return nil, err
		}
		if !idle {
			return nil, fmt.Errorf("the tables are not all idle: %s", message)
		}
		milliseconds = append(milliseconds, ms)
	}
	return milliseconds, rows.Err()
}
