package storage

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Transaction collects batches for one commit to one branch of a table, and
// reads its own writes. It must end with Commit or Rollback, and is not safe for
// concurrent use.
type Transaction struct {
	base    *Table
	draft   dml.Draft
	view    *Table // base with draft
	staged  []*fileio.Staging
	guarded bool
}

// Begin starts a transaction that reads t.
func (t *Table) Begin() *Transaction { return &Transaction{base: t, view: t} }

// Table returns the table with the transaction's writes so far.
func (tx *Transaction) Table() *Table { return tx.view }

// Covers reports whether t is some version of the transaction's table and branch.
func (tx *Transaction) Covers(t *Table) bool {
	return t.Name() == tx.base.Name() && t.branch == tx.base.branch
}

// Empty reports whether Commit would have nothing to write or check.
func (tx *Transaction) Empty() bool { return tx.draft.Empty() && !tx.guarded }

// NewBatch starts a batch on Table, whose Commit adds it to the transaction.
func (tx *Transaction) NewBatch() *Batch {
	b := tx.view.NewBatch()
	b.tx = tx
	return b
}

// Guard makes the transaction fail if another writer adds, changes or deletes any row.
func (tx *Transaction) Guard() { tx.guarded = true }

func (tx *Transaction) set(base *Table, draft dml.Draft) {
	tx.base = base
	tx.draft = draft
	tx.view = base
	if !draft.Empty() {
		tx.view = base.withState(base.state)
		tx.view.draft = &overlay{base, draft}
	}
}

// An overlay is what the Table of a transaction reads.
type overlay struct {
	base *Table
	dml.Draft
}

func (t *Table) withState(state catalog.State) *Table {
	with := newTable(t.catalog, state)
	with.reader = t.reader
	with.branch = t.branch
	return with
}

// add takes over the files of a batch.
func (tx *Transaction) add(b *Batch, added []*snapshot.File) error {
	if b.table != tx.view {
		return errors.New("the transaction has changed since the batch began")
	}
	tx.set(tx.base, tx.draft.With(added, b.deleter))
	tx.staged = append(tx.staged, b.staging)
	b.staging = fileio.NewStaging(b.table.state.Files)
	return nil
}

// A Savepoint is a moment of a transaction. The zero value is its beginning.
type Savepoint struct {
	base   *Table
	draft  dml.Draft
	staged int
}

// Savepoint returns the present moment.
func (tx *Transaction) Savepoint() Savepoint { return Savepoint{tx.base, tx.draft, len(tx.staged)} }

// RollbackTo undoes the batches since a savepoint. Later savepoints must not be used again.
func (tx *Transaction) RollbackTo(to Savepoint) {
	for _, s := range tx.staged[to.staged:] {
		s.Sweep(context.Background())
	}
	tx.staged = tx.staged[:to.staged]
	if to.draft.Empty() {
		to.base = tx.base
	}
	tx.set(to.base, to.draft)
}

// Rollback removes the transaction's files. After Commit it does nothing.
func (tx *Transaction) Rollback() { tx.RollbackTo(Savepoint{}) }

// Refresh puts the transaction's writes on top of the table's newest version.
// It fails with ErrConflict if Commit would.
func (tx *Transaction) Refresh(ctx context.Context) error {
	state, err := tx.base.catalog.tables.Load(ctx, tx.base.state.Name)
	if err != nil || state.Version() == tx.base.Version() {
		return err
	}
	next := tx.base.withState(state)
	draft := tx.draft
	if draft.Deleted, err = tx.follow(ctx, next); err != nil {
		return err
	}
	tx.set(next, draft)
	return nil
}

// follow checks the transaction against a later version, and finds there the rows that it deletes.
func (tx *Transaction) follow(ctx context.Context, next *Table) (dml.Marks, error) {
	if next.Metadata().TableUUID() != tx.base.Metadata().TableUUID() {
		return nil, fault.Errorf(ErrConflict, "%s was dropped and created again meanwhile", next.Name())
	}
	if len(tx.draft.Added) > 0 {
		if err := tx.base.checkRowsFit(next.schema); err != nil {
			return nil, err
		}
	}
	if err := tx.checkGuard(next.Metadata()); err != nil || len(tx.draft.Deleted) == 0 {
		return nil, err
	}
	from, err := tx.base.loaded(ctx)
	if err != nil {
		return nil, err
	}
	to, err := next.loaded(ctx)
	if err != nil {
		return nil, err
	}
	return tx.draft.Deleted.Follow(ctx, next.reader, from, to)
}

func (tx *Transaction) checkGuard(m table.Metadata) error {
	if !tx.guarded {
		return nil
	}
	from, fromErr := snapshot.Head(tx.base.Metadata(), tx.base.branch)
	head, err := snapshot.Head(m, tx.base.branch)
	if err := errors.Join(fromErr, err); err != nil {
		return err
	}
	if line, ok := dml.Since(m, from, head); !ok || len(slices.DeleteFunc(line, dml.KeepsRows)) > 0 {
		return fault.Errorf(ErrConflict, "another writer changed %s, which was read for update", tx.base.Name())
	}
	return nil
}

// Commit makes all batches visible as one snapshot. It fails with ErrConflict if
// another writer changed rows that they update or delete; a compaction that only
// moved those rows is no conflict. Either way the transaction has ended.
func (tx *Transaction) Commit(ctx context.Context) error {
	defer tx.Rollback()
	b := tx.base.NewBatch()
	defer b.Abort()
	// Other writers wait while a commit runs, so the slow parts come before it.
	added, err := tx.settle(ctx, b)
	if err == nil && (tx.guarded || len(tx.draft.Deleted) > 0) {
		// If an expiry has overtaken this look, the commit takes another.
		if err = tx.prepare(ctx, b); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil || len(added)+len(tx.draft.Deleted) == 0 {
		return err
	}
	_, err = tx.base.catalog.committer.Snapshot(ctx, tx.base.state, append(tx.staged, b.staging),
		func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
			if err := tx.aim(ctx, b, m, added); err != nil {
				return snapshot.Pending{}, err
			}
			return b.produce(ctx, m, fs, added)
		})
	return err
}

func (tx *Transaction) settle(ctx context.Context, b *Batch) ([]*snapshot.File, error) {
	view, err := snapshot.NewView(tx.base.state.Files, tx.base.Metadata())
	if err != nil {
		return nil, err
	}
	return tx.draft.Settle(ctx, view, b.namer, b.memory())
}

// prepare catches up with other writers, and writes the copies of data files that the commit needs.
func (tx *Transaction) prepare(ctx context.Context, b *Batch) error {
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	if err := tx.adopt(ctx, b, tx.base, tx.draft.Deleted); err != nil || b.deleter == nil {
		return err
	}
	return b.deleter.Prepare(ctx)
}

// aim makes b the transaction's change to the version that is being committed onto.
func (tx *Transaction) aim(ctx context.Context, b *Batch, m table.Metadata, added []*snapshot.File) error {
	// A transaction can stay open for so long that its files count as orphans.
	for _, f := range added {
		file, err := tx.base.state.Files.Open(ctx, f.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Errorf(ErrConflict, "the uncommitted file %s was removed meanwhile", f.Path)
		} else if err != nil {
			return err
		}
		_ = file.Close() // It was not even read.
	}
	state := tx.base.state
	state.Metadata = m
	b.table = tx.base.withState(state)
	marks, err := tx.follow(ctx, b.table)
	if err != nil {
		return err
	}
	return tx.adopt(ctx, b, b.table, marks)
}

// adopt makes the marked rows of a version of the table those that b deletes.
func (tx *Transaction) adopt(ctx context.Context, b *Batch, version *Table, marks dml.Marks) error {
	if len(marks) == 0 {
		b.deleter = nil
		return nil
	}
	state, err := version.loaded(ctx)
	if err != nil {
		return err
	}
	if b.deleter == nil {
		b.deleter = dml.NewDeleter(state, b.staging, b.namer)
		b.deleter.Require(tx.draft.Method)
	}
	b.deleter.Adopt(state, marks)
	return nil
}
