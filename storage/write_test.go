package storage_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

// A statement tells by the pointer whether it has already read the transaction's table.
func TestATransactionKeepsItsTableUntilItChanges(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	begun := tbl.Load()
	tx := begun.Begin()
	defer tx.Rollback()
	require.NoError(t, tx.Refresh(t.Context()))
	require.Same(t, begun, tx.Table())

	tbl.Insert("a", 1)
	require.NoError(t, tx.Refresh(t.Context()))
	refreshed := tx.Table()
	require.NotSame(t, begun, refreshed)
	require.Same(t, refreshed, tx.Table())
}
