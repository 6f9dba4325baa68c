package procedures

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage"
)

const (
	// readerPatience bounds the wait for queries, so that a stalled client cannot stop all cleanup.
	readerPatience = 5 * time.Minute
	readerPoll     = 20 * time.Millisecond
)

// awaitReaders returns once no query reads an expired snapshot of a table. No new query
// can find one, so the wait only gets shorter. If it gives up, it returns a warning.
func (e Env) awaitReaders(ctx context.Context, t *storage.Table, expired []int64) (warnings []string) {
	m := t.Metadata()
	readsExpired := func(p storage.Pin) bool {
		if p.Table != m.TableUUID() {
			return false
		}
		// A snapshot that an earlier expiry removed may need the files that this one releases.
		removedEarlier := p.Millis <= m.LastUpdatedMillis() && m.SnapshotByID(p.Snapshot) == nil
		return removedEarlier || slices.Contains(expired, p.Snapshot)
	}

	deadline := time.Now().Add(readerPatience)
	for {
		pins, err := e.pins(ctx)
		if err == nil && !slices.ContainsFunc(pins, readsExpired) {
			return nil
		}
		if time.Now().After(deadline) {
			return []string{gaveUpWaiting(err)}
		}
		e.observe(Event{Table: t.Name(), Phase: progress.Wait})
		if retry.Sleep(ctx, readerPoll) != nil {
			// The context has ended, so the deletion fails too, and says so.
			return nil
		}
	}
}

// gaveUpWaiting returns the warning of awaitReaders. pinsErr is the error of its last look, if any.
func gaveUpWaiting(pinsErr error) string {
	why := "a query was still reading an expired snapshot, and may now fail"
	if pinsErr != nil {
		why = "the queries of other servers could not be seen: " + pinsErr.Error()
	}
	return fmt.Sprintf("Deleted the files after waiting %.0f minutes, although %s", readerPatience.Minutes(), why)
}

// pins returns the snapshots that queries are reading, in this process and in others.
func (e Env) pins(ctx context.Context) ([]storage.Pin, error) {
	if e.OtherPins == nil {
		return e.Catalog.Pins(), nil
	}
	others, err := e.OtherPins(ctx)
	return append(others, e.Catalog.Pins()...), err
}
