package dml

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Transaction collects batches for one commit to one branch of a table, and
// reads its own writes. It must end with Commit or Rollback, and is not safe for
// concurrent use.
type Transaction struct {
	base    *loaded.Table
	draft   Draft
	view    *loaded.Table // base with draft
	staged  []*fileio.Staging
	guarded bool
}

// Begin starts a transaction that reads t.
func Begin(t *loaded.Table) *Transaction { return &Transaction{base: t, view: t} }

// Table returns the table with the transaction's writes so far.
func (tx *Transaction) Table() *loaded.Table { return tx.view }

// Covers reports whether t is some version of the transaction's table and branch.
func (tx *Transaction) Covers(t *loaded.Table) bool {
	return t.Name() == tx.base.Name() && t.Branch == tx.base.Branch
}

// Empty reports whether Commit would have nothing to write or check.
func (tx *Transaction) Empty() bool { return tx.draft.Empty() && !tx.guarded }

// NewBatch starts a batch on Table, whose Commit adds it to the transaction.
func (tx *Transaction) NewBatch() *Batch {
	b := NewBatch(tx.view)
	b.tx = tx
	return b
}

// Guard makes the transaction fail if another writer adds, changes or deletes any row.
func (tx *Transaction) Guard() { tx.guarded = true }

func (tx *Transaction) set(base *loaded.Table, draft Draft) {
	tx.base = base
	tx.draft = draft
	tx.view = base
	if !draft.Empty() {
		tx.view = base.WithOverlay(draft.Over)
	}
}

// add takes over the files of a batch.
func (tx *Transaction) add(b *Batch, added []*snapshot.File) error {
	if b.table != tx.view {
		return errors.New("the transaction has changed since the batch began")
	}
	tx.set(tx.base, tx.draft.With(added, b.deleter))
	tx.staged = append(tx.staged, b.staging)
	b.staging = fileio.NewStaging(b.table.State.Files)
	return nil
}

// A Savepoint is a moment of a transaction. The zero value is its beginning.
type Savepoint struct {
	base   *loaded.Table
	draft  Draft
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
// It fails with fault.ErrConflict if Commit would.
func (tx *Transaction) Refresh(ctx context.Context) error {
	state, err := tx.base.Catalog().Load(ctx, tx.base.State.Name)
	if err != nil || state.Version() == tx.base.State.Version() {
		return err
	}
	next := tx.base.WithState(state)
	draft := tx.draft
	if draft.Deleted, err = tx.follow(ctx, next); err != nil {
		return err
	}
	tx.set(next, draft)
	return nil
}

// follow checks the transaction against a later version, and finds there the rows that it deletes.
func (tx *Transaction) follow(ctx context.Context, next *loaded.Table) (Marks, error) {
	if next.Metadata().TableUUID() != tx.base.Metadata().TableUUID() {
		return nil, fault.Errorf(fault.ErrConflict, "%s was dropped and created again meanwhile", next.Name())
	}
	if len(tx.draft.Added) > 0 {
		if err := checkRowsFit(tx.base, next.Schema); err != nil {
			return nil, err
		}
	}
	if err := tx.checkGuard(next.Metadata()); err != nil || len(tx.draft.Deleted) == 0 {
		return nil, err
	}
	from, err := tx.base.Files(ctx)
	if err != nil {
		return nil, err
	}
	to, err := next.Files(ctx)
	if err != nil {
		return nil, err
	}
	return tx.draft.Deleted.Follow(ctx, next.Reader, from, to)
}

func (tx *Transaction) checkGuard(m table.Metadata) error {
	if !tx.guarded {
		return nil
	}
	from, fromErr := snapshot.Head(tx.base.Metadata(), tx.base.Branch)
	head, err := snapshot.Head(m, tx.base.Branch)
	if err := errors.Join(fromErr, err); err != nil {
		return err
	}
	if line, ok := Since(m, from, head); !ok || len(slices.DeleteFunc(line, KeepsRows)) > 0 {
		return fault.Errorf(fault.ErrConflict, "another writer changed %s, which was read for update", tx.base.Name())
	}
	return nil
}

// Commit makes all batches visible as one snapshot. It fails with fault.ErrConflict if
// another writer changed rows that they update or delete; a compaction that only
// moved those rows is no conflict. Either way the transaction has ended.
func (tx *Transaction) Commit(ctx context.Context) error {
	defer tx.Rollback()
	b := NewBatch(tx.base)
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
	_, err = tx.base.Committer.Snapshot(ctx, tx.base.State, append(tx.staged, b.staging),
		func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
			if err := tx.aim(ctx, b, m, added); err != nil {
				return snapshot.Pending{}, err
			}
			return b.produce(ctx, m, fs, added)
		})
	return err
}

func (tx *Transaction) settle(ctx context.Context, b *Batch) ([]*snapshot.File, error) {
	view, err := snapshot.NewView(tx.base.State.Files, tx.base.Metadata())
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
		file, err := tx.base.State.Files.Open(ctx, f.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Errorf(fault.ErrConflict, "the uncommitted file %s was removed meanwhile", f.Path)
		} else if err != nil {
			return err
		}
		_ = file.Close() // It was not even read.
	}
	state := tx.base.State
	state.Metadata = m
	b.table = tx.base.WithState(state)
	marks, err := tx.follow(ctx, b.table)
	if err != nil {
		return err
	}
	return tx.adopt(ctx, b, b.table, marks)
}

// adopt makes the marked rows of a version of the table those that b deletes.
func (tx *Transaction) adopt(ctx context.Context, b *Batch, version *loaded.Table, marks Marks) error {
	if len(marks) == 0 {
		b.deleter = nil
		return nil
	}
	state, err := version.Files(ctx)
	if err != nil {
		return err
	}
	if b.deleter == nil {
		b.deleter = NewDeleter(state, b.staging, b.namer)
		b.deleter.Require(tx.draft.Method)
	}
	b.deleter.Adopt(state, marks)
	return nil
}
