// Package commit is the one way in which Sinter changes a table.
//
// Iceberg's writers take no locks. Each prepares a change against the metadata that it
// has loaded, and the catalog accepts the change only if nobody else has committed since
// (but see catalog.Server). So a [Committer] loads the table, asks an [Attempt] to work
// its change out against that version, and starts again if it loses the race.
//
// A commit has three outcomes. A nil error means committed, fault.ErrUnknownOutcome means
// that it may have been, and any other error means that it was rejected.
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
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Committer commits to the tables of one catalog. It is safe for concurrent use.
type Committer struct {
	Catalog catalog.Catalog

	// turns maps a catalog.Name to a chan struct{} that serves as the table's lock.
	turns sync.Map
	// guarded maps a catalog.Name to the time.Time at which the table was last seen to have no second name.
	guarded sync.Map
}

// An Attempt validates a change against the newest metadata and returns its
// updates. With none, nothing is committed.
type Attempt func(ctx context.Context, current table.Metadata) ([]table.Update, error)

// A Landing is a commit that has succeeded.
type Landing struct {
	// Base is the version that the change was worked out on.
	Base catalog.State
	// Next is a version that has the change.
	Next catalog.State
}

// Land commits a change to the table that was loaded as from. The landing is nil if
// there was nothing to commit.
func (c *Committer) Land(ctx context.Context, from catalog.State, role Role, attempt Attempt) (*Landing, error) {
	policy, err := RetryPolicy(role, from.Metadata.Properties())
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(policy.timeout)

	for tries := 1; ; tries++ {
		landing, err := c.try(ctx, from, attempt)
		if !errors.Is(err, catalog.ErrStale) {
			if errors.Is(err, fault.ErrConflict) {
				metrics.Rejections.Inc()
			}
			return landing, err
		}

		if int64(tries) > policy.retries || time.Now().After(deadline) {
			metrics.Rejections.Inc()
			return nil, fault.Errorf(fault.ErrConflict,
				"other writers committed to %s first, %d times in a row, and nothing was changed; "+
					"try again or raise %s", from.Name, tries, policy.retriesKey)
		}
		metrics.Retries.Inc()
		if err := retry.Sleep(ctx, policy.backoff.Delay(tries)); err != nil {
			return nil, err
		}
	}
}

// try makes one attempt. It returns catalog.ErrStale if another is worth making.
func (c *Committer) try(ctx context.Context, from catalog.State, attempt Attempt) (*Landing, error) {
	release, err := c.takeTurn(ctx, from.Name)
	if err != nil {
		return nil, err
	}
	defer release()

	current, err := c.Catalog.Load(ctx, from.Name)
	if err != nil {
		return nil, err
	}
	if err := CheckSameTable(from, current.Metadata); err != nil {
		return nil, err
	}

	updates, err := attempt(ctx, current.Metadata)
	if errors.Is(err, fs.ErrNotExist) && c.hasMovedOn(ctx, current) {
		return nil, catalog.ErrStale // An expiry has removed what the attempt was reading.
	}
	if err != nil || len(updates) == 0 {
		return nil, err
	}

	next, err := c.Catalog.Commit(ctx, current, updates)
	if err != nil {
		return nil, err
	}
	// A server looks after its metadata files itself.
	if _, served := c.Catalog.(catalog.Server); !served {
		c.dropOldMetadata(context.WithoutCancel(ctx), current, next)
	}
	return &Landing{Base: current, Next: next}, nil
}

// takeTurn waits until no other writer in this process is committing to a table.
// Without it they would spoil each other's attempts.
func (c *Committer) takeTurn(ctx context.Context, name catalog.Name) (release func(), err error) {
	entry, _ := c.turns.LoadOrStore(name, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// hasMovedOn reports whether the table is known to have a newer version than state.
func (c *Committer) hasMovedOn(ctx context.Context, state catalog.State) bool {
	now, err := c.Catalog.Load(ctx, state.Name)
	return err == nil && now.Version() != state.Version()
}

// CheckSameTable fails if the metadata that a name has now is that of another table than before.
func CheckSameTable(before catalog.State, now table.Metadata) error {
	if now.TableUUID() != before.Metadata.TableUUID() {
		return fault.Errorf(fault.ErrConflict, "%s was dropped and created again meanwhile", before.Name)
	}
	return nil
}

// A Producer is an Attempt that makes a snapshot, and writes its manifests through fs.
// The zero Pending commits nothing.
type Producer func(ctx context.Context, current table.Metadata, fs fileio.FS) (snapshot.Pending, error)

// CommitSnapshot commits a new snapshot and returns its id. It then removes every
// staged file that the table did not come to use, unless the outcome is unknown.
func (c *Committer) CommitSnapshot(
	ctx context.Context, from catalog.State, role Role, staged []*fileio.Staging, produce Producer,
) (int64, error) {
	manifests := fileio.NewStaging(from.Files)
	attempts := snapshot.NewAttempts(manifests)
	var last snapshot.Pending
	attempt := func(ctx context.Context, current table.Metadata) ([]table.Update, error) {
		// The table may have got an encryption key after the staged files were written.
		err := catalog.CheckUnencrypted(from.Name, current)
		if err != nil {
			return nil, err
		}
		last, err = produce(ctx, current, attempts)
		return last.Updates, err
	}

	// This comes before the first attempt, which must be short to win its race.
	err := fileio.Sync(ctx, staged)
	if err == nil {
		_, err = c.Land(ctx, from, role, attempt)
	}

	used := make(map[string]bool, len(last.Files))
	for _, location := range last.Files {
		used[location] = true
	}
	for _, s := range append([]*fileio.Staging{manifests}, staged...) {
		switch {
		case err == nil:
			s.KeepAmong(used)
		case errors.Is(err, fault.ErrUnknownOutcome):
			s.KeepAll()
		}
		s.Sweep(ctx)
	}
	return last.ID, err
}
