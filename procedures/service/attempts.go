package service

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// earlierCommits are what the earlier attempts at a job have committed. They are found
// in the table, since a worker that dies records nothing in the job's row.
type earlierCommits struct {
	snapshots int
	lastID    int64
	// files has only Replaced, Before and After.
	files procedures.Result
}

// earlierCommits loads a job's table to find them, unless this is the first attempt.
func (s *Service) earlierCommits(ctx context.Context, j queue.Job) (earlierCommits, error) {
	if j.Attempts <= 1 {
		return earlierCommits{}, nil
	}
	t, err := s.catalog.Table(ctx, j.Table)
	if err != nil {
		return earlierCommits{}, err
	}
	return earlierCommitsOf(j, t.Metadata()), nil
}

func earlierCommitsOf(j queue.Job, m table.Metadata) earlierCommits {
	var c earlierCommits
	if j.Attempts <= 1 {
		return c
	}
	for _, snapshot := range history.WithKey(m, procedures.JobProperty) {
		if history.Summary(&snapshot, procedures.JobProperty) != j.Token {
			continue
		}
		summary := snapshot.Summary.Properties
		tally := func(dataFiles, deleteFiles, size string) storage.Tally {
			return storage.Tally{
				Files: summary.GetInt(dataFiles, 0) + summary.GetInt(deleteFiles, 0),
				Bytes: summary.GetInt64(size, 0),
			}
		}
		c.snapshots++
		c.lastID = snapshot.SnapshotID
		c.files.Before = c.files.Before.Plus(tally("deleted-data-files", "removed-delete-files", "removed-files-size"))
		c.files.After = c.files.After.Plus(tally("added-data-files", "added-delete-files", "added-files-size"))
	}
	c.files.Replaced = int64(c.files.Before.Files)
	return c
}

// asWholeJob returns the result of a job that is complete with its one commit.
func (c earlierCommits) asWholeJob() procedures.Result {
	r := c.files
	r.Message = fmt.Sprintf("An earlier worker had committed the job, as snapshot %d", c.lastID)
	return r
}

// addTo makes the outcome of this attempt that of the whole job.
func (c earlierCommits) addTo(r procedures.Result, err error) (procedures.Result, error) {
	if c.snapshots == 0 {
		return r, err
	}
	r.Replaced += c.files.Replaced
	r.Before = r.Before.Plus(c.files.Before)
	r.After = r.After.Plus(c.files.After)

	note := "An earlier worker had committed work that " + queue.Replacement(c.files)
	if err != nil {
		return r, fmt.Errorf("%w. %s", err, note)
	}
	r.Message += ". " + note
	return r, nil
}
