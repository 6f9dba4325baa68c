package storage

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// A Pin names a snapshot that a running query reads. An expiry may remove the
// snapshot from the table, but waits for the query before it deletes the files.
// The service stores pins, so their JSON is part of the state's format.
type Pin struct {
	Table    uuid.UUID `json:"table"`
	Snapshot int64     `json:"snapshot"`
	Millis   int64     `json:"millis"` // when the snapshot was committed
}

// pinCounts has the number of queries that hold each pin.
type pinCounts struct {
	mu     sync.Mutex
	counts map[Pin]int
}

func newPinCounts() *pinCounts { return &pinCounts{counts: map[Pin]int{}} }

// add changes the count of each of a table's snapshots, by 1 or -1.
func (p *pinCounts) add(id uuid.UUID, snapshots []table.Snapshot, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range snapshots {
		pin := Pin{Table: id, Snapshot: s.SnapshotID, Millis: s.TimestampMs}
		p.counts[pin] += change
		if p.counts[pin] == 0 {
			delete(p.counts, pin)
		}
	}
}

// Pins returns the pins that this process holds, in order of snapshot id.
func (c *Catalog) Pins() []Pin {
	c.pins.mu.Lock()
	defer c.pins.mu.Unlock()
	return slices.SortedFunc(maps.Keys(c.pins.counts), func(a, b Pin) int {
		return cmp.Or(cmp.Compare(a.Snapshot, b.Snapshot), bytes.Compare(a.Table[:], b.Table[:]))
	})
}

// Pin pins the snapshot that t reads, until release is called once.
func (t *Table) Pin() (release func()) {
	s := t.loaded.Past
	if s == nil {
		s = t.Metadata().SnapshotByName(t.Branch())
	}
	if s == nil {
		return func() {}
	}
	return t.pin([]table.Snapshot{*s})
}

// PinHistory is Pin for all of the table's snapshots.
func (t *Table) PinHistory() (release func()) { return t.pin(t.Metadata().Snapshots()) }

func (t *Table) pin(snapshots []table.Snapshot) (release func()) {
	id := t.Metadata().TableUUID()
	t.catalog.pins.add(id, snapshots, 1)
	return func() { t.catalog.pins.add(id, snapshots, -1) }
}
