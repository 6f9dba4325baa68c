// Package commit is the one way in which Sinter changes a table.
//
// A change is worked out afresh against the newest metadata on every attempt,
// and lands only on exactly that metadata. It has three outcomes: a nil error is
// committed, fault.ErrUnknownOutcome is unknown, and any other error is rejected.
package commit

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Committer commits to the tables of one catalog.
type Committer struct {
	Catalog catalog.Catalog
	FS      fileio.FS
	turns   sync.Map // catalog.Name to chan struct{}
}

// An Attempt validates a change against the newest metadata and returns its
// updates. With none, nothing is committed.
type Attempt func(ctx context.Context, current table.Metadata) ([]table.Update, error)

// Do commits a change to the table that was loaded as from.
func (c *Committer) Do(ctx context.Context, from catalog.State, attempt Attempt) error {
	policy, err := RetryPolicy(from.Metadata.Properties())
	if err != nil {
		return err
	}
	deadline := time.Now().Add(policy.timeout)
	for tries := 1; ; tries++ {
		if err := c.try(ctx, from, attempt); !errors.Is(err, catalog.ErrStale) {
			return err
		}
		if int64(tries) > policy.retries || time.Now().After(deadline) {
			return fault.Errorf(fault.ErrConflict, "other writers committed to %s first, %d times in a row, and nothing was changed; try again or raise %s",
				from.Name, tries, numRetries)
		}
		select {
		case <-time.After(policy.wait(tries)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Committer) try(ctx context.Context, from catalog.State, attempt Attempt) error {
	// Writers in this process queue up rather than spoil each other's attempts.
	entry, _ := c.turns.LoadOrStore(from.Name, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}

	current, err := c.Catalog.Load(ctx, from.Name)
	if err != nil {
		return err
	}
	if current.Metadata.TableUUID() != from.Metadata.TableUUID() {
		return fault.Errorf(fault.ErrConflict, "%s was dropped and created again meanwhile", from.Name)
	}
	updates, err := attempt(ctx, current.Metadata)
	if errors.Is(err, fs.ErrNotExist) && c.moved(ctx, current) {
		return catalog.ErrStale // An expiry has removed what the attempt was reading.
	}
	if err != nil || len(updates) == 0 {
		return err
	}
	next, err := c.Catalog.Commit(ctx, current, updates)
	if err == nil {
		c.dropOldMetadata(context.WithoutCancel(ctx), current.Metadata, next.Metadata)
	}
	return err
}

func (c *Committer) moved(ctx context.Context, state catalog.State) bool {
	now, err := c.Catalog.Load(ctx, state.Name)
	return err == nil && now.Location != state.Location
}

// dropOldMetadata removes the metadata files that have left the log, if the
// table asks for that. Failures leave orphans, not a failed commit.
func (c *Committer) dropOldMetadata(ctx context.Context, before, after table.Metadata) {
	if !strings.EqualFold(after.Properties()[table.MetadataDeleteAfterCommitEnabledKey], "true") {
		return
	}
	logged := map[string]bool{}
	for entry := range after.PreviousFiles() {
		logged[entry.MetadataFile] = true
	}
	for entry := range before.PreviousFiles() {
		if !logged[entry.MetadataFile] {
			_ = c.FS.Remove(ctx, entry.MetadataFile)
		}
	}
}

// A Producer is an Attempt that writes a snapshot, through fs. The zero Pending
// commits nothing.
type Producer func(ctx context.Context, current table.Metadata, fs fileio.FS) (snapshot.Pending, error)

// Snapshot commits a new snapshot and returns its id. It then removes every
// staged file that the table did not come to use, unless the outcome is unknown.
func (c *Committer) Snapshot(ctx context.Context, from catalog.State, staged []*fileio.Staging, produce Producer) (int64, error) {
	manifests := fileio.NewStaging(c.FS)
	var last snapshot.Pending
	err := c.Do(ctx, from, func(ctx context.Context, current table.Metadata) (_ []table.Update, err error) {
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
