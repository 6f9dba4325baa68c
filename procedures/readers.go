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

// awaitReaders returns once no query reads an expired snapshot of a table. No new query
// can find one, so the wait only gets shorter. If it gives up, it returns a warning.
func (e Env) awaitReaders(ctx context.Context, t *storage.Table, expired []int64) (warnings []string) {
	m := t.Metadata()
	// A snapshot that an earlier expiry removed may need the files that this one releases.
	gone := func(p storage.Pin) bool {
		if p.Table != m.TableUUID() {
			return false
		}
		removedEarlier := p.Millis <= m.LastUpdatedMillis() && m.SnapshotByID(p.Snapshot) == nil
		return removedEarlier || slices.Contains(expired, p.Snapshot)
	}
	deadline := time.Now().Add(readerPatience)
	for {
		pins, err := e.pins(ctx)
		if err == nil && !slices.ContainsFunc(pins, gone) {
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
