package safety

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

// upsert commits a row together with an equality delete of its id.
func upsert(t *testing.T, tbl *testkit.Table, id int64) {
	start := tbl.Head()
	tbl.DeleteKeys(nil, id)
	keys := entries(t, tbl, iceberg.EntryStatusADDED)[0].DataFile()
	tbl.Insert("upserted", id)
	row := entries(t, tbl, iceberg.EntryStatusADDED)[0].DataFile()
	tbl.Branch(table.MainBranch, start)
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddDeletes(keys).AddRows(row).Commit(t.Context())
	})
}

func TestMinorCommitsUnderTheOperationOfItsDeletes(t *testing.T) {
	type step func(*testing.T, *testkit.Table)
	var (
		upsertOne step = func(t *testing.T, tbl *testkit.Table) { upsert(t, tbl, 1) }
		deleteKey step = func(_ *testing.T, tbl *testkit.Table) { tbl.DeleteKeys(nil, 4) }
		deleteRow step = func(_ *testing.T, tbl *testkit.Table) { tbl.Delete(7) }
		insert    step = func(_ *testing.T, tbl *testkit.Table) { tbl.Insert("a", 10) }
		expire    step = func(_ *testing.T, tbl *testkit.Table) { tbl.Call("expire_snapshots", testkit.AllHistory()) }
	)
	for _, c := range []struct {
		name  string
		steps []step
		want  table.Operation
	}{
		{"an upsert", []step{upsertOne, deleteRow}, table.OpOverwrite},
		{"a delete", []step{deleteKey, insert}, table.OpDelete},
		{"the newer is an upsert", []step{deleteKey, upsertOne}, table.OpOverwrite},
		{"the newer is a delete", []step{upsertOne, deleteKey}, table.OpDelete},
		{"an expired upsert", []step{upsertOne, insert, expire}, table.OpOverwrite},
		{"an expired delete", []step{deleteKey, insert, expire}, table.OpDelete},
		{"an expired upsert before a retained delete", []step{upsertOne, deleteRow, expire}, table.OpDelete},
	} {
		t.Run(c.name, func(t *testing.T) {
			tbl := threeDataFiles(t, 2)
			for _, do := range c.steps {
				do(t, tbl)
			}
			before := tbl.Rows()
			require.Positive(t, tbl.Compact("minor", "").Replaced)
			require.Equal(t, c.want, tbl.Metadata().CurrentSnapshot().Summary.Operation)
			require.Equal(t, before, tbl.Rows())
		})
	}
}
