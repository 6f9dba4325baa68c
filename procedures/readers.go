package procedures

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage"
)

const (
	// readerPatience bounds the wait for queries, so that a stalled client cannot stop all cleanup.
	readerPatience = 5 * time.Minute
	readerPoll     = 20 * time.Millisecond
)

// awaitReaders returns once no query reads one of a table's expired snapshots. No new query
// can find them, so the wait only gets shorter. If it gives up, it returns a warning.
func (e Env) awaitReaders(ctx context.Context, t *storage.Table, expired []int64) (warnings []string) {
	gone := make(map[storage.Pin]bool, len(expired))
	for _, id := range expired {
		gone[storage.Pin{Table: t.Metadata().TableUUID(), Snapshot: id}] = true
	}
	deadline := time.Now().Add(readerPatience)
	for {
		pins, err := e.pins(ctx)
		if err == nil && !slices.ContainsFunc(pins, func(p storage.Pin) bool { return gone[p] }) {
			return nil
		}
		if time.Now().After(deadline) {
			why := "a query was still reading an expired snapshot, and may now fail"
			if err != nil {
				why = "the queries of other servers could not be seen: " + err.Error()
			}
			return []string{fmt.Sprintf("Deleted the files after waiting %.0f minutes, although %s", readerPatience.Minutes(), why)}
		}
		e.observe(Event{Table: t.Name(), Phase: progress.Wait})
		select {
		case <-time.After(readerPoll):
		case <-ctx.Done():
			return nil // The deletion then fails too, and says so.
		}
	}
}

func (e Env) pins(ctx context.Context) ([]storage.Pin, error) {
	if e.OtherPins == nil {
		return e.Catalog.Pins(), nil
	}
	others, err := e.OtherPins(ctx)
	return append(others, e.Catalog.Pins()...), err
}
