package queue

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/procedures"
)

// mostStoredRows is how many rows of a stream reach a statement in another process. They
// travel in the job's row, so both processes and the state database hold all of them at once.
const mostStoredRows = 100_000

// sendRows gets the stream of a job's result on its way to the statement that waits for it.
// It returns the result to store in the reply.
func (q *Queue) sendRows(ctx context.Context, j Job, r procedures.Result) procedures.Result {
	if r.More == nil || j.waiter == 0 || q.handOver(j, r.More) {
		return r
	}

	errTooMany := fmt.Errorf("a job that runs in another process returns at most %d; "+
		"EXPLAIN lists all files of a plan", mostStoredRows)
	var stored [][]any
	err := r.More(ctx, func(row []any) error {
		if len(stored) == mostStoredRows {
			return errTooMany
		}
		stored = append(stored, row)
		return nil
	})
	r.Rows = slices.Concat(r.Rows, stored)
	// The job has done its work, so even a stream that cannot be read is no failure.
	if err != nil {
		r.Warnings = append(slices.Clip(r.Warnings), "The result lacks some rows: "+err.Error())
	}
	return r
}

// expectRows lets this process's workers hand over the rows of a job, until release is called.
func (q *Queue) expectRows(token string) (release func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.handed[token] = map[int]procedures.RowStream{}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.handed, token)
	}
}

// handOver gives an attempt's rows to the job's statement. It reports false unless that waits in this process.
func (q *Queue) handOver(j Job, rows procedures.RowStream) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	byAttempt, waits := q.handed[j.Token]
	if waits {
		byAttempt[j.Attempts] = rows
	}
	return waits
}

// handedRows returns the rows of the attempt that ended a job, or nil if it has handed none over.
func (q *Queue) handedRows(ended Job) procedures.RowStream {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.handed[ended.Token][ended.Attempts]
}
