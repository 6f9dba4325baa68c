package storage

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/dml"
)

// A Batch collects row changes for one atomic commit. It must end with Commit
// or Abort, and is not safe for concurrent use. After any error it cannot commit.
type Batch struct {
	catalog *Catalog
	batch   *dml.Batch
}

// NewBatch starts a batch. The RowIDs given to it must come from scans of the same Table.
// It deletes and updates rows as the properties write.delete.mode and write.update.mode say.
func (t *Table) NewBatch() *Batch {
	return &Batch{catalog: t.catalog, batch: dml.NewBatch(t.loaded)}
}

// Insert adds a row of the table's schema.
func (b *Batch) Insert(ctx context.Context, row Row) error { return b.batch.Insert(ctx, row) }

// Update replaces a row. A row that this batch has already changed is left as it is.
func (b *Batch) Update(ctx context.Context, id RowID, row Row) error {
	return b.batch.Update(ctx, id.id, row)
}

// Delete removes a row. Repeating it does nothing.
func (b *Batch) Delete(id RowID) error { return b.batch.Delete(id.id) }

// DeleteFiles removes the data files whose partition values and column metrics prove
// that all their rows match an unbound filter. A NULL or a NaN satisfies no comparison.
// It must come before any Delete or Update.
//
// It returns the table without those files, and the number of rows that go with them.
// From then on, the batch's RowIDs must come from scans of that table.
func (b *Batch) DeleteFiles(ctx context.Context, filter iceberg.BooleanExpression) (*Table, int64, error) {
	rest, rows, err := b.batch.DeleteFiles(ctx, filter)
	return b.catalog.wrap(rest), rows, err
}

// Commit makes the changes visible. It fails with ErrConflict if another writer
// moved or changed the rows that it deletes; the statement can then run again on
// a newly loaded Table. An empty batch commits nothing.
func (b *Batch) Commit(ctx context.Context) error { return b.batch.Commit(ctx) }

// Abort removes the batch's files. After Commit it does nothing.
func (b *Batch) Abort() { b.batch.Abort() }

// Truncate removes every row in one commit, and keeps the history. As in Spark,
// that includes the rows that others have committed since t was loaded.
func (t *Table) Truncate(ctx context.Context) error { return dml.Truncate(ctx, t.loaded) }

// A Transaction collects batches for one commit to one branch of a table, and
// reads its own writes. It must end with Commit or Rollback, and is not safe for
// concurrent use.
type Transaction struct {
	tx    *dml.Transaction
	table *Table // what Table last returned
}

// Begin starts a transaction that reads t.
func (t *Table) Begin() *Transaction {
	return &Transaction{tx: dml.Begin(t.loaded), table: t}
}

// Table returns the table with the transaction's writes so far. It returns the same
// pointer, at first the one that Begin was called on, until the transaction changes.
func (tx *Transaction) Table() *Table {
	if view := tx.tx.Table(); view != tx.table.loaded {
		tx.table = tx.table.catalog.wrap(view)
	}
	return tx.table
}

// Covers reports whether t is some version of the transaction's table and branch.
func (tx *Transaction) Covers(t *Table) bool { return tx.tx.Covers(t.loaded) }

// Empty reports whether Commit would have nothing to write or check.
func (tx *Transaction) Empty() bool { return tx.tx.Empty() }

// NewBatch starts a batch on [Transaction.Table]. The batch's Commit adds it to the transaction.
func (tx *Transaction) NewBatch() *Batch {
	return &Batch{catalog: tx.table.catalog, batch: tx.tx.NewBatch()}
}

// Guard makes the transaction fail if another writer adds, changes or deletes any row.
func (tx *Transaction) Guard() { tx.tx.Guard() }

// Refresh puts the transaction's writes on top of the table's newest version.
// It fails with ErrConflict if Commit would.
func (tx *Transaction) Refresh(ctx context.Context) error { return tx.tx.Refresh(ctx) }

// A Savepoint is a moment of a transaction. The zero value is its beginning.
type Savepoint struct {
	at dml.Savepoint
}

// Savepoint returns the present moment.
func (tx *Transaction) Savepoint() Savepoint { return Savepoint{at: tx.tx.Savepoint()} }

// RollbackTo undoes the batches since a savepoint. Later savepoints must not be used again.
func (tx *Transaction) RollbackTo(to Savepoint) { tx.tx.RollbackTo(to.at) }

// Rollback removes the transaction's files. After Commit it does nothing.
func (tx *Transaction) Rollback() { tx.tx.Rollback() }

// Commit makes all batches visible as one snapshot. It fails with ErrConflict if
// another writer changed rows that they update or delete; a compaction that only
// moved those rows is no conflict. Either way the transaction has ended.
func (tx *Transaction) Commit(ctx context.Context) error { return tx.tx.Commit(ctx) }
