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

// appends lets the service finish all its work after each append, which is when
// it rewrites the most.
func appends(ctx context.Context, l *lake) (report string, _ error) {
	const rowsEach, interval = 1000, 50 * time.Millisecond
	name := storage.Name{Namespace: "db", Table: "t"}
	if err := l.create(ctx, name); err != nil {
		return "", err
	}
	err := l.serve(ctx, interval, func(db *sql.DB) (err error) {
		var jobs int
		for i := range l.thousand() {
			if err := l.append(ctx, name, i*rowsEach, rowsEach); err != nil {
				return err
			}
			if jobs, err = settle(ctx, db, interval, jobs); err != nil {
				return err
			}
			if (i+1)%100 == 0 {
				log.Printf("appends: %d done, with %d jobs", i+1, jobs)
			}
		}
		report, err = amplification(ctx, db, int64(l.thousand()*rowsEach))
		return err
	})
	return report, err
}

// A history sums up sinter.jobs.
type history struct {
	jobs, unfinished, failed int
	lastCheck                sql.NullTime // its start
}

// await polls the history until it is as wanted.
func await(ctx context.Context, db *sql.DB, pause time.Duration, wanted func(history) bool) (h history, _ error) {
	for {
		err := db.QueryRowContext(ctx, `SELECT COUNT(IF(kind = 'check', NULL, 1)), COUNT(IF(state IN ('queued', 'running'), 1, NULL)),
			COUNT(IF(state IN ('failed', 'aborted'), 1, NULL)), MAX(IF(kind = 'check', started_at, NULL)) FROM sinter.jobs`).
			Scan(&h.jobs, &h.unfinished, &h.failed, &h.lastCheck)
		if err == nil && h.failed > 0 {
			err = errors.New("a job or check has failed")
		}
		if err != nil || wanted(h) {
			return h, err
		}
		time.Sleep(pause)
	}
}

// settle waits for a check that starts after all jobs have ended, and adds none.
// It takes and returns the number of jobs so far.
func settle(ctx context.Context, db *sql.DB, pause time.Duration, jobs int) (int, error) {
	for {
		since := time.Now()
		h, err := await(ctx, db, pause, func(h history) bool { return h.unfinished == 0 && h.lastCheck.Time.After(since) })
		if err != nil || h.jobs == jobs {
			return jobs, err
		}
		jobs = h.jobs
	}
}

// amplification takes its figures from the table's snapshots, and checks the rows.
func amplification(ctx context.Context, db *sql.DB, want int64) (string, error) {
	var (
		appended, rewrites, files int
		ingested, rewritten       float64
		rows, sum                 int64
	)
	err := db.QueryRowContext(ctx, `WITH added AS (
			SELECT operation, CAST(summary->>'$."added-files-size"' AS SIGNED) AS bytes FROM db.t.snapshots)
		SELECT * FROM
			(SELECT COUNT(*) AS appended, SUM(bytes) AS ingested FROM added WHERE operation = 'append') AS a,
			(SELECT COUNT(*) AS rewrites, COALESCE(SUM(bytes), 0) AS rewritten FROM added WHERE operation <> 'append' AND bytes > 0) AS r,
			(SELECT COUNT(*) AS files FROM db.t.files) AS f,
			(SELECT COUNT(*) AS n, CAST(SUM(id) AS SIGNED) AS total FROM db.t) AS t`).
		Scan(&appended, &ingested, &rewrites, &rewritten, &files, &rows, &sum)
	if err == nil && (rows != want || sum != want*(want-1)/2) {
		err = fmt.Errorf("the table has %d rows whose ids add up to %d, but got the ids below %d", rows, sum, want)
	}
	return fmt.Sprintf("%d appends wrote %.0f MB. %d rewrites wrote %.0f MB, which is %.2f times as much, and left %d files.",
		appended, ingested/1e6, rewrites, rewritten/1e6, rewritten/ingested, files), err
}
