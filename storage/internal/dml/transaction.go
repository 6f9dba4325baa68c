package dml

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Transaction collects batches for one commit to one branch of a table, and
// reads its own writes. It must end with Commit or Rollback, and is not safe for
// concurrent use.
type Transaction struct {
	committed *loaded.Table // the version that the writes lie on top of
	draft     draft
	view      *loaded.Table     // committed, with draft laid over it
	staged    []*fileio.Staging // the files of each batch
	guarded   bool              // see Guard
}

// Begin starts a transaction that reads t.
func Begin(t *loaded.Table) *Transaction { return &Transaction{committed: t, view: t} }

// Table returns the table with the transaction's writes so far.
func (tx *Transaction) Table() *loaded.Table { return tx.view }

// Covers reports whether t is some version of the transaction's table and branch.
func (tx *Transaction) Covers(t *loaded.Table) bool {
	return t.Name() == tx.committed.Name() && t.Branch == tx.committed.Branch
}

// Empty reports whether Commit would have nothing to write or check.
func (tx *Transaction) Empty() bool { return tx.draft.empty() && !tx.guarded }

// NewBatch starts a batch on Table. The batch's Commit adds it to the transaction.
func (tx *Transaction) NewBatch() *Batch {
	b := NewBatch(tx.view)
	b.tx = tx
	return b
}

// Guard makes the transaction fail if another writer adds, changes or deletes any row.
func (tx *Transaction) Guard() { tx.guarded = true }

// set makes the transaction consist of a draft on top of a version of the table.
func (tx *Transaction) set(committed *loaded.Table, d draft) {
	tx.committed = committed
	tx.draft = d
	tx.view = committed
	if !d.empty() {
		tx.view = committed.WithOverlay(d.over)
	}
}

// add takes over the changes and the files of a batch.
func (tx *Transaction) add(ctx context.Context, b *Batch, added []*snapshot.File) error {
	if b.table != tx.view {
		return errors.New("the transaction has changed since the batch began")
	}
	next, err := tx.draft.with(ctx, tx.committed, added, b.deleter)
	if err != nil {
		return err
	}
	tx.set(tx.committed, next)
	tx.staged = append(tx.staged, b.staging)
	// The batch's end sweeps its staging area, which must no longer have the files.
	b.staging = fileio.NewStaging(b.table.State.Files)
	return nil
}

// A Savepoint is a moment of a transaction. The zero value is its beginning.
type Savepoint struct {
	committed *loaded.Table
	draft     draft
	batches   int
}

// Savepoint returns the present moment.
func (tx *Transaction) Savepoint() Savepoint {
	return Savepoint{committed: tx.committed, draft: tx.draft, batches: len(tx.staged)}
}

// RollbackTo undoes the batches since a savepoint. Later savepoints must not be used again.
func (tx *Transaction) RollbackTo(to Savepoint) {
	for _, s := range tx.staged[to.batches:] {
		s.Sweep(context.Background())
	}
	tx.staged = tx.staged[:to.batches]

	// An empty draft fits any version, so the transaction stays on the one that it has reached.
	if to.draft.empty() {
		to.committed = tx.committed
	}
	tx.set(to.committed, to.draft)
}

// Rollback removes the transaction's files. After Commit it does nothing.
func (tx *Transaction) Rollback() { tx.RollbackTo(Savepoint{}) }

// Refresh puts the transaction's writes on top of the table's newest version.
// It fails with fault.ErrConflict if Commit would.
func (tx *Transaction) Refresh(ctx context.Context) error {
	state, err := tx.committed.Newest(ctx)
	if err != nil {
		return err
	}
	if state.Version() == tx.committed.State.Version() {
		return nil
	}

	next := tx.committed.WithState(state)
	// Advancing the held files would keep a view alive for each refresh of a long transaction.
	d, err := tx.follow(ctx, next, func() (*rewrite.LiveFiles, error) {
		return next.Holding(ctx, tx.draft.deleted.filesIn(tx.draft.held))
	})
	if err != nil {
		return err
	}
	tx.set(next, d)
	return nil
}

// follow checks the transaction against a later version, and returns its draft on top of that.
// read returns what that version has of the data files that the draft holds.
func (tx *Transaction) follow(
	ctx context.Context, next *loaded.Table, read func() (*rewrite.LiveFiles, error),
) (draft, error) {
	if err := tx.check(next); err != nil {
		return draft{}, err
	}
	d := tx.draft
	if len(d.deleted) == 0 {
		return d, nil
	}
	to, err := read()
	if err != nil {
		return draft{}, err
	}
	d.deleted, d.held, err = d.deleted.follow(ctx, next, d.held, to)
	return d, err
}

// check fails if the transaction does not fit a later version, whatever has become of the rows that it deletes.
func (tx *Transaction) check(next *loaded.Table) error {
	if err := commit.CheckSameTable(tx.committed.State, next.Metadata()); err != nil {
		return err
	}
	if len(tx.draft.added) > 0 {
		if err := checkRowsFit(tx.committed, next.Schema); err != nil {
			return err
		}
	}
	if tx.guarded {
		return tx.checkRowsUnchanged(next.Metadata())
	}
	return nil
}

// checkRowsUnchanged fails unless the branch has had nothing but compactions up to a later version.
func (tx *Transaction) checkRowsUnchanged(later table.Metadata) error {
	branch := tx.committed.Branch
	from, err := snapshot.Head(tx.committed.Metadata(), branch)
	if err != nil {
		return err
	}
	head, err := snapshot.Head(later, branch)
	if err != nil {
		return err
	}

	line, unbroken := snapshotsSince(later, from, head)
	changesRows := func(s *table.Snapshot) bool { return !keepsRows(s) }
	if !unbroken || slices.ContainsFunc(line, changesRows) {
		return fault.Errorf(fault.ErrConflict,
			"another writer changed %s, which was read for update", tx.committed.Name())
	}
	return nil
}

// Commit makes all batches visible as one snapshot. It fails with fault.ErrConflict if
// another writer changed rows that they update or delete; a compaction that only
// moved those rows is no conflict. Either way the transaction has ended.
func (tx *Transaction) Commit(ctx context.Context) error {
	defer tx.Rollback()
	// One last batch carries the whole transaction into the table.
	b := NewBatch(tx.committed)
	defer b.Abort()

	// Other writers wait while a commit runs, so the slow parts come before it.
	added, err := tx.finalFiles(ctx, b)
	if err != nil {
		return err
	}
	if tx.guarded || len(tx.draft.deleted) > 0 {
		// A missing file means that an expiry has overtaken this step. The commit looks again.
		if err := tx.prepare(ctx, b); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(added) == 0 && len(tx.draft.deleted) == 0 {
		return nil
	}

	produce := func(ctx context.Context, m table.Metadata, manifests fileio.FS) (snapshot.Pending, error) {
		if err := tx.checkFilesExist(ctx, added); err != nil {
			return snapshot.Pending{}, err
		}
		if err := tx.rebase(ctx, b, m); err != nil {
			return snapshot.Pending{}, err
		}
		return b.produce(ctx, m, manifests, added)
	}
	staged := append(slices.Clip(tx.staged), b.staging)
	_, err = tx.committed.CommitSnapshot(ctx, produce, staged...)
	return err
}

// finalFiles returns the data files that the transaction adds. b gets those that are written again for it.
func (tx *Transaction) finalFiles(ctx context.Context, b *Batch) ([]*snapshot.File, error) {
	view, err := snapshot.NewView(tx.committed.State.Files, tx.committed.Metadata())
	if err != nil {
		return nil, err
	}
	return tx.draft.consolidate(ctx, view, b.namer, b.memory())
}

// prepare catches up with other writers, and writes the copies of data files that the commit needs.
func (tx *Transaction) prepare(ctx context.Context, b *Batch) error {
	if err := tx.Refresh(ctx); err != nil {
		return err
	}
	b.table = tx.committed
	b.setMarks(tx.draft)
	if b.deleter == nil {
		return nil
	}
	return b.deleter.prepare(ctx)
}

// checkFilesExist fails if an uncommitted file is gone. A transaction can stay open
// for so long that orphan removal takes its files.
func (tx *Transaction) checkFilesExist(ctx context.Context, added []*snapshot.File) error {
	for _, f := range added {
		file, err := tx.committed.State.Files.Open(ctx, f.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return fault.Errorf(fault.ErrConflict, "the uncommitted file %s was removed meanwhile", f.Path)
		}
		if err != nil {
			return err
		}
		_ = file.Close() // The file was only opened.
	}
	return nil
}

// rebase makes b the transaction's change to the version that is being committed onto.
func (tx *Transaction) rebase(ctx context.Context, b *Batch, m table.Metadata) error {
	state := tx.committed.State
	state.Metadata = m
	b.table = tx.committed.WithState(state)

	d, err := tx.follow(ctx, b.table, func() (*rewrite.LiveFiles, error) {
		return b.table.Advance(ctx, tx.draft.held, m)
	})
	if err != nil {
		return err
	}
	b.setMarks(d)
	return nil
}

// setMarks makes the committed rows that a draft deletes those that b does.
func (b *Batch) setMarks(d draft) {
	if len(d.deleted) == 0 {
		b.deleter = nil
		return
	}
	if b.deleter == nil {
		b.deleter = newDeleter(b.table, b.staging, b.namer)
		b.deleter.require(d.method)
	}
	b.deleter.locate(d.held, d.deleted)
}
