package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sinter/sinter/storage"
)

// appends is the trial of how much the service rewrites for what is appended. It lets the
// service finish all its work after each append, which is when it rewrites the most.
func appends(ctx context.Context, l *lake) (string, error) {
	const (
		rowsEach = 1000
		interval = 50 * time.Millisecond
	)
	name := storage.Name{Namespace: "db", Table: "t"}
	if err := l.create(ctx, name); err != nil {
		return "", err
	}

	var report string
	count := l.opts.scaled(1000)
	err := l.serve(ctx, interval, func(db *sql.DB) (err error) {
		jobs := 0
		for i := range count {
			if err := l.append(ctx, name, i*rowsEach, rowsEach); err != nil {
				return err
			}
			jobs, err = waitUntilIdle(ctx, db, interval, jobs)
			if err != nil {
				return err
			}
			if (i+1)%100 == 0 {
				log.Printf("appends: %d done, with %d jobs", i+1, jobs)
			}
		}
		report, err = amplification(ctx, db, int64(count*rowsEach))
		return err
	})
	return report, err
}

// A history sums up sinter.jobs.
type history struct {
	jobs       int // not counting checks
	unfinished int
	failed     int
	lastCheck  sql.NullTime // when it started
}

// pollHistory reads the history until it is as wanted. It fails if a job or a check has.
func pollHistory(ctx context.Context, db *sql.DB, pause time.Duration, wanted func(history) bool) (history, error) {
	const query = `SELECT
			COUNT(IF(kind = 'check', NULL, 1)),
			COUNT(IF(state IN ('queued', 'running'), 1, NULL)),
			COUNT(IF(state IN ('failed', 'aborted'), 1, NULL)),
			MAX(IF(kind = 'check', started_at, NULL))
		FROM sinter.jobs`
	for {
		var h history
		if err := db.QueryRowContext(ctx, query).Scan(&h.jobs, &h.unfinished, &h.failed, &h.lastCheck); err != nil {
			return history{}, err
		}
		if h.failed > 0 {
			return history{}, errors.New("a job or check has failed")
		}
		if wanted(h) {
			return h, nil
		}
		time.Sleep(pause)
	}
}

// waitUntilIdle waits for a check that starts after all jobs have ended, and adds no new one.
// It takes and returns the number of jobs so far.
func waitUntilIdle(ctx context.Context, db *sql.DB, pause time.Duration, jobs int) (int, error) {
	for {
		since := time.Now()
		h, err := pollHistory(ctx, db, pause, func(h history) bool {
			return h.unfinished == 0 && h.lastCheck.Time.After(since)
		})
		if err != nil {
			return 0, err
		}
		if h.jobs == jobs {
			return jobs, nil
		}
		jobs = h.jobs
	}
}

// amplification compares the bytes rewritten with the bytes appended, by the table's snapshots.
// It also checks that the table has the rows with the ids below want.
func amplification(ctx context.Context, db *sql.DB, want int64) (string, error) {
	const query = `WITH added AS (
			SELECT operation, CAST(summary->>'$."added-files-size"' AS SIGNED) AS bytes FROM db.t.snapshots)
		SELECT * FROM
			(SELECT COUNT(*) AS appended, SUM(bytes) AS ingested FROM added WHERE operation = 'append') AS a,
			(SELECT COUNT(*) AS rewrites, COALESCE(SUM(bytes), 0) AS rewritten
				FROM added WHERE operation <> 'append' AND bytes > 0) AS r,
			(SELECT COUNT(*) AS files FROM db.t.files) AS f,
			(SELECT COUNT(*) AS n, CAST(SUM(id) AS SIGNED) AS total FROM db.t) AS t`
	var (
		appended, rewrites, files int
		ingested, rewritten       float64
		rows, sum                 int64
	)
	err := db.QueryRowContext(ctx, query).Scan(&appended, &ingested, &rewrites, &rewritten, &files, &rows, &sum)
	if err != nil {
		return "", err
	}
	if rows != want || sum != want*(want-1)/2 {
		return "", fmt.Errorf("the table has %d rows whose ids add up to %d, but got the ids below %d", rows, sum, want)
	}
	return fmt.Sprintf("%d appends wrote %.0f MB. "+
		"%d rewrites wrote %.0f MB, which is %.2f times as much, and left %d files.",
		appended, ingested/1e6, rewrites, rewritten/1e6, rewritten/ingested, files), nil
}
