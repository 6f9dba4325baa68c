package storage

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

var errBatchEnded = errors.New("the batch has ended")

// A Batch collects row changes for one atomic commit. It must end with Commit
// or Abort, and is not safe for concurrent use. After any error it cannot commit.
type Batch struct {
	table   *Table
	scanned *Table       // whose scans give the RowIDs: table, or what DeleteFiles left of it
	tx      *Transaction // that Commit adds the batch to, or nil
	staging *fileio.Staging
	namer   *naming.Namer
	// inserted takes new rows, and updated those that keep a row id.
	inserted, updated *dml.Inserter
	deleter           *dml.Deleter
	// deleteMethod and updateMethod read the table's modes on first use.
	deleteMethod, updateMethod func() (dml.Method, error)
	err                        error
}

// NewBatch starts a batch. RowIDs given to it come from scans of the same Table.
// It deletes and updates rows as write.delete.mode and write.update.mode say.
func (t *Table) NewBatch() *Batch {
	staging := fileio.NewStaging(t.state.Files)
	m := t.state.Metadata
	return &Batch{
		table:        t,
		scanned:      t,
		staging:      staging,
		namer:        naming.NewNamer(staging, m, "part"),
		deleteMethod: sync.OnceValues(func() (dml.Method, error) { return dml.DeleteMethod(m) }),
		updateMethod: sync.OnceValues(func() (dml.Method, error) { return dml.UpdateMethod(m) }),
	}
}

// step runs f unless the batch has failed, so that half a change never commits.
func (b *Batch) step(f func() error) error {
	if b.err == nil {
		b.err = f()
	}
	return b.err
}

// Insert adds a row of the table's schema.
func (b *Batch) Insert(ctx context.Context, row Row) error {
	return b.step(func() error { return b.insert(ctx, row) })
}

func (b *Batch) insert(ctx context.Context, row Row) (err error) {
	if b.inserted == nil {
		if b.inserted, err = b.newInserter(b.table.schema); err != nil {
			return err
		}
	}
	return b.inserted.Insert(ctx, row)
}

func (b *Batch) newInserter(schema *iceberg.Schema) (*dml.Inserter, error) {
	return dml.NewInserter(b.table.state.Metadata, schema, b.namer, b.memory())
}

func (b *Batch) memory() int64 {
	const share = 4
	return b.table.catalog.budget.Bytes() / share
}

// Update replaces a row. A row already changed in this batch is left as it is.
func (b *Batch) Update(ctx context.Context, id RowID, row Row) error {
	return b.step(func() error {
		dataFile, err := b.delete(id, b.updateMethod)
		if err != nil || dataFile == nil {
			return err
		}
		if b.table.state.Metadata.Version() < 3 {
			return b.insert(ctx, row)
		}
		rowID, err := b.deleter.RowID(ctx, dataFile, id.Pos)
		if err != nil {
			return err
		}
		if b.updated == nil {
			if b.updated, err = b.newInserter(iceberg.SchemaWithRowLineage(b.table.schema)); err != nil {
				return err
			}
		}
		// A NULL sequence number takes that of the commit.
		return b.updated.Insert(ctx, append(slices.Clip(row), rowID, nil))
	})
}

// Delete removes a row. Repeating it does nothing.
func (b *Batch) Delete(id RowID) error {
	return b.step(func() error {
		_, err := b.delete(id, b.deleteMethod)
		return err
	})
}

// delete returns the row's base, or nil if the batch has deleted the row before.
func (b *Batch) delete(id RowID, method func() (dml.Method, error)) (*snapshot.File, error) {
	b.scanned.mu.Lock()
	scanned := b.scanned.files
	b.scanned.mu.Unlock()
	if scanned == nil || id.File < 0 || id.File >= len(scanned.DataFiles) || id.Pos < 0 || id.Pos >= scanned.DataFiles[id.File].Rows {
		return nil, fault.Errorf(ErrInvalid, "row %v does not come from a scan of %s", id, b.table.Name())
	}
	if err := b.startDeleting(scanned, method); err != nil {
		return nil, err
	}
	dataFile := scanned.DataFiles[id.File]
	if fresh, err := b.deleter.Delete(dataFile, id.Pos); !fresh {
		return nil, err
	}
	return dataFile, nil
}

// startDeleting makes sure that the batch has a deleter, which uses at least the given method.
func (b *Batch) startDeleting(scanned *rewrite.State, method func() (dml.Method, error)) error {
	required, err := method()
	if err != nil {
		return err
	}
	if b.deleter == nil {
		b.deleter = dml.NewDeleter(scanned, b.staging, b.namer)
	}
	b.deleter.Require(required)
	return nil
}

// DeleteFiles removes the data files whose partition values and column metrics prove
// that all their rows match an unbound filter. A NULL or a NaN satisfies no comparison.
// It returns the number of rows that go, and the table without those files, whose scans
// must give the batch's RowIDs from then on. It must come before any Delete or Update.
func (b *Batch) DeleteFiles(ctx context.Context, filter iceberg.BooleanExpression) (rest *Table, rows int64, _ error) {
	err := b.step(func() (err error) {
		rows, err = b.deleteFiles(ctx, filter)
		return err
	})
	return b.scanned, rows, err
}

func (b *Batch) deleteFiles(ctx context.Context, filter iceberg.BooleanExpression) (rows int64, _ error) {
	if b.deleter != nil {
		return 0, errors.New("the batch has deleted rows already")
	}
	allMatch, err := prune.NewProof(b.table.schema, filter)
	if err != nil {
		return 0, err
	}
	state, err := b.table.loaded(ctx)
	if err != nil {
		return 0, err
	}
	var matching, others []*snapshot.File
	for _, dataFile := range state.DataFiles {
		if allMatch(dataFile) {
			matching = append(matching, dataFile)
		} else {
			others = append(others, dataFile)
		}
	}
	if len(matching) == 0 {
		return 0, nil
	}
	if err := b.startDeleting(state, b.deleteMethod); err != nil {
		return 0, err
	}
	view := *state.View
	view.DataFiles = others
	b.scanned = b.table.withState(b.table.state)
	b.scanned.files = &rewrite.State{View: &view, Loader: state.Loader, Budget: state.Budget}
	return b.deleter.DeleteAll(ctx, matching)
}

// Commit makes the changes visible. It fails with ErrConflict if another writer
// moved or changed the rows that it deletes; the statement can then run again on
// a newly loaded Table. An empty batch commits nothing.
func (b *Batch) Commit(ctx context.Context) error {
	defer b.Abort()
	return b.step(func() error {
		added, err := b.finish()
		if err != nil || len(added) == 0 && b.deleter == nil {
			return err
		}
		if b.tx != nil {
			return b.tx.add(b, added)
		}
		if b.table.draft != nil {
			return errors.New("a transaction's table takes only the transaction's batches")
		}
		if b.deleter != nil {
			if err := b.deleter.Prepare(ctx); err != nil {
				return err
			}
		}
		_, err = b.table.catalog.committer.Snapshot(ctx, b.table.state, []*fileio.Staging{b.staging},
			func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
				return b.produce(ctx, m, fs, added)
			})
		return err
	})
}

func (b *Batch) finish() (added []*snapshot.File, err error) {
	for _, inserter := range []*dml.Inserter{b.inserted, b.updated} {
		if inserter == nil {
			continue
		}
		files, err := inserter.Finish()
		if err != nil {
			return nil, err
		}
		added = append(added, files...)
	}
	return added, nil
}

func (b *Batch) produce(ctx context.Context, m table.Metadata, fs fileio.FS, added []*snapshot.File) (snapshot.Pending, error) {
	if len(added) > 0 {
		if err := b.table.checkRowsFit(m.CurrentSchema()); err != nil {
			return snapshot.Pending{}, err
		}
	}
	if b.deleter == nil {
		return snapshot.Append(ctx, fs, m, b.table.branch, added)
	}
	current, err := b.table.at(ctx, m)
	if err != nil {
		return snapshot.Pending{}, err
	}
	edit, err := b.deleter.Reconcile(ctx, current)
	if err != nil {
		return snapshot.Pending{}, err
	}
	edit.Add = append(edit.Add, added...)
	// Java's deletes do not look for removed data files in a snapshot that says
	// "delete". That is safe only if their rows have not moved to new ones.
	edit.Operation = table.OpDelete
	if slices.ContainsFunc(edit.Add, func(f *snapshot.File) bool { return f.Kind == snapshot.Data }) {
		edit.Operation = table.OpOverwrite
	}
	return current.Write(ctx, fs, edit)
}

// Abort removes the batch's files. After Commit it does nothing.
func (b *Batch) Abort() {
	b.err = errBatchEnded
	b.staging.Sweep(context.Background())
}
