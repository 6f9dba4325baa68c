// Package commit is the one way in which Sinter changes a table.
//
// A change is worked out afresh against the newest metadata on every attempt,
// and lands only on exactly that metadata (but see catalog.Server). It has three outcomes:
// a nil error is committed, fault.ErrUnknownOutcome is unknown, and any other error is rejected.
package commit

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/metrics"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Committer commits to the tables of one catalog.
type Committer struct {
	Catalog catalog.Catalog
	turns   sync.Map // catalog.Name to chan struct{}
	guarded sync.Map // catalog.Name to the time.Time at which it last had no second name
}

// An Attempt validates a change against the newest metadata and returns its
// updates. With none, nothing is committed.
type Attempt func(ctx context.Context, current table.Metadata) ([]table.Update, error)

// Do commits a change to the table that was loaded as from.
func (c *Committer) Do(ctx context.Context, from catalog.State, attempt Attempt) error {
	_, err := c.Land(ctx, from, attempt)
	return err
}

// A Landing is a commit: the version that it was worked out on, and one that has it.
type Landing struct{ Base, Next catalog.State }

// Land is Do, and returns the commit, or nil if there was nothing to commit.
func (c *Committer) Land(ctx context.Context, from catalog.State, attempt Attempt) (*Landing, error) {
	policy, err := RetryPolicy(from.Metadata.Properties())
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(policy.timeout)
	for tries := 1; ; tries++ {
		if landing, err := c.try(ctx, from, attempt); !errors.Is(err, catalog.ErrStale) {
			if errors.Is(err, fault.ErrConflict) {
				metrics.Rejections.Inc()
			}
			return landing, err
		}
		if int64(tries) > policy.retries || time.Now().After(deadline) {
			metrics.Rejections.Inc()
			return nil, fault.Errorf(fault.ErrConflict, "other writers committed to %s first, %d times in a row, and nothing was changed; try again or raise %s",
				from.Name, tries, numRetries)
		}
		metrics.Retries.Inc()
		select {
		case <-time.After(policy.wait(tries)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Committer) try(ctx context.Context, from catalog.State, attempt Attempt) (*Landing, error) {
	// Writers in this process queue up rather than spoil each other's attempts.
	entry, _ := c.turns.LoadOrStore(from.Name, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	current, err := c.Catalog.Load(ctx, from.Name)
	if err != nil {
		return nil, err
	}
	if current.Metadata.TableUUID() != from.Metadata.TableUUID() {
		return nil, fault.Errorf(fault.ErrConflict, "%s was dropped and created again meanwhile", from.Name)
	}
	updates, err := attempt(ctx, current.Metadata)
	if errors.Is(err, fs.ErrNotExist) && c.moved(ctx, current) {
		return nil, catalog.ErrStale // An expiry has removed what the attempt was reading.
	}
	if err != nil || len(updates) == 0 {
		return nil, err
	}
	next, err := c.Catalog.Commit(ctx, current, updates)
	if err != nil {
		return nil, err
	}
	if _, served := c.Catalog.(catalog.Server); !served {
		c.dropOldMetadata(context.WithoutCancel(ctx), current, next)
	}
	return &Landing{current, next}, nil
}

func (c *Committer) moved(ctx context.Context, state catalog.State) bool {
	now, err := c.Catalog.Load(ctx, state.Name)
	return err == nil && now.Version() != state.Version()
}

// A Producer is an Attempt that writes a snapshot, through fs. The zero Pending
// commits nothing.
type Producer func(ctx context.Context, current table.Metadata, fs fileio.FS) (snapshot.Pending, error)

// Snapshot commits a new snapshot and returns its id. It then removes every
// staged file that the table did not come to use, unless the outcome is unknown.
func (c *Committer) Snapshot(ctx context.Context, from catalog.State, staged []*fileio.Staging, produce Producer) (int64, error) {
	manifests := fileio.NewStaging(from.Files)
	var last snapshot.Pending
	err := c.Do(ctx, from, func(ctx context.Context, current table.Metadata) (_ []table.Update, err error) {
		// The table may have got its key after the staged files were written.
		if err := catalog.CheckUnencrypted(from.Name, current); err != nil {
			return nil, err
		}
		last, err = produce(ctx, current, manifests)
		return last.Updates, err
	})
	for _, s := range append([]*fileio.Staging{manifests}, staged...) {
		switch {
		case err == nil:
			s.Keep(last.Files...)
		case errors.Is(err, fault.ErrUnknownOutcome):
			s.KeepAll()
		}
		s.Sweep(ctx)
	}
	return last.ID, err
}
