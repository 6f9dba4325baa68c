package dml

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A RowID names a row within one loaded Table.
type RowID struct {
	File int
	Pos  int64
}

var errBatchEnded = errors.New("the batch has ended")

// A Batch collects row changes for one atomic commit. It must end with Commit
// or Abort, and is not safe for concurrent use. After any error it cannot commit.
type Batch struct {
	table   *loaded.Table
	scanned *loaded.Table // whose scans give the RowIDs: table, or what DeleteFiles left of it
	tx      *Transaction  // that Commit adds the batch to, or nil
	staging *fileio.Staging
	namer   *naming.Namer
	// inserted takes new rows, and updated those that keep a row id.
	inserted, updated *Inserter
	deleter           *Deleter
	// deleteMethod and updateMethod read the table's modes on first use.
	deleteMethod, updateMethod func() (Method, error)
	err                        error
}

// NewBatch starts a batch. RowIDs given to it come from scans of the same Table.
// It deletes and updates rows as write.delete.mode and write.update.mode say.
func NewBatch(t *loaded.Table) *Batch {
	staging := fileio.NewStaging(t.State.Files)
	m := t.State.Metadata
	return &Batch{
		table:        t,
		scanned:      t,
		staging:      staging,
		namer:        naming.NewNamer(staging, m, "part"),
		deleteMethod: sync.OnceValues(func() (Method, error) { return DeleteMethod(m) }),
		updateMethod: sync.OnceValues(func() (Method, error) { return UpdateMethod(m) }),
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
func (b *Batch) Insert(ctx context.Context, row []any) error {
	return b.step(func() error { return b.insert(ctx, row) })
}

func (b *Batch) insert(ctx context.Context, row []any) (err error) {
	if b.inserted == nil {
		if b.inserted, err = b.newInserter(b.table.Schema); err != nil {
			return err
		}
	}
	return b.inserted.Insert(ctx, row)
}

func (b *Batch) newInserter(schema *iceberg.Schema) (*Inserter, error) {
	return NewInserter(b.table.State.Metadata, schema, b.namer, b.memory())
}

func (b *Batch) memory() int64 {
	const share = 4
	return b.table.Budget.Bytes() / share
}

// Update replaces a row. A row already changed in this batch is left as it is.
func (b *Batch) Update(ctx context.Context, id RowID, row []any) error {
	return b.step(func() error {
		dataFile, err := b.delete(id, b.updateMethod)
		if err != nil || dataFile == nil {
			return err
		}
		if b.table.State.Metadata.Version() < 3 {
			return b.insert(ctx, row)
		}
		rowID, err := b.deleter.RowID(ctx, dataFile, id.Pos)
		if err != nil {
			return err
		}
		if b.updated == nil {
			if b.updated, err = b.newInserter(iceberg.SchemaWithRowLineage(b.table.Schema)); err != nil {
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
func (b *Batch) delete(id RowID, method func() (Method, error)) (*snapshot.File, error) {
	scanned := b.scanned.FilesIfRead()
	if scanned == nil || id.File < 0 || id.File >= len(scanned.DataFiles) || id.Pos < 0 || id.Pos >= scanned.DataFiles[id.File].Rows {
		return nil, fault.Errorf(fault.ErrInvalid, "row %v does not come from a scan of %s", id, b.table.Name())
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
func (b *Batch) startDeleting(scanned *rewrite.State, method func() (Method, error)) error {
	required, err := method()
	if err != nil {
		return err
	}
	if b.deleter == nil {
		b.deleter = NewDeleter(scanned, b.staging, b.namer)
	}
	b.deleter.Require(required)
	return nil
}

// DeleteFiles removes the data files whose partition values and column metrics prove
// that all their rows match an unbound filter. A NULL or a NaN satisfies no comparison.
// It returns the number of rows that go, and the table without those files, whose scans
// must give the batch's RowIDs from then on. It must come before any Delete or Update.
func (b *Batch) DeleteFiles(ctx context.Context, filter iceberg.BooleanExpression) (rest *loaded.Table, rows int64, _ error) {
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
	allMatch, err := prune.NewProof(b.table.Schema, filter)
	if err != nil {
		return 0, err
	}
	state, err := b.table.Files(ctx)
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
	b.scanned = b.table.WithFiles(&rewrite.State{View: &view, Loader: state.Loader, Budget: state.Budget})
	return b.deleter.DeleteAll(ctx, matching)
}

// Commit makes the changes visible. It fails with fault.ErrConflict if another writer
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
		if b.table.HasOverlay() {
			return errors.New("a transaction's table takes only the transaction's batches")
		}
		if b.deleter != nil {
			if err := b.deleter.Prepare(ctx); err != nil {
				return err
			}
		}
		_, err = b.table.Committer.Snapshot(ctx, b.table.State, []*fileio.Staging{b.staging},
			func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
				return b.produce(ctx, m, fs, added)
			})
		return err
	})
}

func (b *Batch) finish() (added []*snapshot.File, err error) {
	for _, inserter := range []*Inserter{b.inserted, b.updated} {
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
		if err := checkRowsFit(b.table, m.CurrentSchema()); err != nil {
			return snapshot.Pending{}, err
		}
	}
	if b.deleter == nil {
		return snapshot.Append(ctx, fs, m, b.table.Branch, added)
	}
	current, err := b.table.FilesAt(ctx, m)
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

// checkRowsFit refuses rows that were written for t to a table that has since been
// redefined. There they would read as NULLs, or make the table unreadable. Columns
// that were only added, or only dropped, are as if that had come after the rows.
func checkRowsFit(t *loaded.Table, now *iceberg.Schema) error {
	kept := 0
	unfilled := false
	for _, f := range now.Fields() {
		was, ok := t.Schema.FindFieldByID(f.ID)
		if ok {
			kept++
		}
		unfilled = unfilled || f.Required && !was.Required && (ok || f.InitialDefault == nil)
	}
	if unfilled || kept < min(t.Schema.NumFields(), now.NumFields()) {
		return fault.Errorf(fault.ErrConflict, "the columns of %s were redefined meanwhile, and the new rows do not fit them", t.Name())
	}
	return nil
}
