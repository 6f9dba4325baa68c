package safety

import (
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// The outcomes of row changes that some history of the model must reach.
const (
	copiedInARace = "was copy-on-write and committed after other writers"
	conflicted    = "met a conflict"
	droppedUnread = "dropped a data file by its metadata"
)

// changed is committed for a DELETE or an UPDATE of some rows.
func (m *model) changed(next rows, ids []int64) {
	parent := m.head
	m.committed(next)
	if m.head != parent {
		m.checkLineageKept(parent, ids...)
	}
}

func (m *model) changeMode() {
	m.tbl.SetMode(rapid.SampledFrom([]string{"copy-on-write", "merge-on-read"}).Draw(m.T, "mode"))
}

// loadForChange loads the table from a catalog, or else with so little memory that it counts as large.
// It is then scanned in pieces, and a commit sees only the files that it touches.
func (m *model) loadForChange(c *storage.Catalog) *storage.Table {
	if rapid.Bool().Draw(m.T, "in pieces") {
		var err error
		c, err = storage.Open(testkit.Quick(), storage.Config{Warehouse: m.tbl.Dir, MemoryLimit: 16 << 10})
		require.NoError(m, err)
		m.Cleanup(func() { require.NoError(m, c.Close()) })
	}
	loaded, err := c.Table(testkit.Quick(), m.tbl.Name)
	require.NoError(m, err)
	return loaded
}

// deleteFiles deletes the rows up to an id, as whole files where it can.
func (m *model) deleteFiles() {
	ctx := testkit.Quick()
	last := rapid.Int64Range(3, 8).Draw(m.T, "last id")
	b := m.loadForChange(m.tbl.Rival).NewBatch()
	defer b.Abort()
	rest, deleted, err := b.DeleteFiles(ctx, iceberg.LessThanEqual(iceberg.Reference("id"), last))
	require.NoError(m, err)
	if deleted > 0 {
		m.changes[droppedUnread]++
	}
	require.NoError(m, testkit.Edit(func(r testkit.Row) (testkit.Row, bool) {
		if r.ID() <= last {
			deleted++
		}
		return nil, r.ID() <= last
	}).Apply(ctx, rest, b))
	require.NoError(m, b.Commit(ctx))

	next := m.without(span(1, last))
	require.EqualValues(m, len(m.current())-len(next), deleted)
	m.changed(next, span(1, last))
}

// racedChange has the Sinter under test delete or update rows, alone or in a transaction,
// while others write after its scan and during its commit. It takes full effect or none.
func (m *model) racedChange() {
	m.changeMode()
	loaded := m.loadForChange(m.tbl.Catalog)
	ids := slices.DeleteFunc(m.someIDs(), func(id int64) bool { return m.current()[id] == nil })
	updated := rows{}
	for _, id := range ids {
		if rapid.Bool().Draw(m.T, "update") {
			updated[id] = m.fill(id)
		}
	}
	edit := testkit.Edit(func(r testkit.Row) (testkit.Row, bool) { return updated[r.ID()], slices.Contains(ids, r.ID()) })

	b := loaded.NewBatch()
	commit := b.Commit
	if rapid.Bool().Draw(m.T, "transaction") {
		tx := loaded.Begin()
		require.NoError(m, edit.AddTo(testkit.Quick(), tx))
		commit = tx.Commit
	} else {
		require.NoError(m, edit.Apply(testkit.Quick(), loaded, b))
	}
	scanned := m.head
	m.writes(0, 2)
	err := commit(testkit.Racing(func() { m.writes(0, 2) }))
	if err != nil {
		require.ErrorIs(m, err, storage.ErrConflict)
		require.Equal(m, m.head, m.tbl.Head())
		m.changes[conflicted]++
		return
	}
	if len(ids) > 0 && m.head != scanned && loaded.Metadata().Properties()["write.delete.mode"] == "copy-on-write" {
		m.changes[copiedInARace]++
	}
	next := m.without(ids)
	require.Len(m, next, len(m.current())-len(slices.Compact(slices.Sorted(slices.Values(ids)))), "a row was changed after its deletion")
	maps.Copy(next, updated)
	m.changed(next, ids)
}
