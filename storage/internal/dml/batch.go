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

var errBatchEnded = errors.New("the batch has ended")

// A RowID names a row by the table that was scanned, the data file that the scan found, and a position in that.
type RowID struct {
	Table *loaded.Table
	File  *snapshot.File
	Pos   int64
}

// A Batch collects row changes for one atomic commit. It must end with Commit
// or Abort, and is not safe for concurrent use. After any error it cannot commit.
type Batch struct {
	table *loaded.Table
	// scanned is the table whose scans give the RowIDs: table, or what DeleteFiles has left of it.
	scanned *loaded.Table
	// tx is the transaction that Commit adds the batch to, or nil.
	tx *Transaction

	staging *fileio.Staging
	namer   *naming.Namer

	// Each of these is nil until it is first needed.
	inserted *inserter // takes new rows
	updated  *inserter // takes the rows that keep a row id
	deleter  *deleter

	// deleteMethod and updateMethod read the table's modes on first use.
	deleteMethod, updateMethod func() (method, error)

	// err is the first failure, which every later call returns, so that half a change never commits.
	err error
}

// NewBatch starts a batch. The RowIDs given to it must come from scans of t.
func NewBatch(t *loaded.Table) *Batch {
	staging := fileio.NewStaging(t.State.Files)
	m := t.Metadata()
	return &Batch{
		table:        t,
		scanned:      t,
		staging:      staging,
		namer:        naming.NewNamer(staging, m, "part"),
		deleteMethod: sync.OnceValues(func() (method, error) { return deleteMethod(m) }),
		updateMethod: sync.OnceValues(func() (method, error) { return updateMethod(m) }),
	}
}

// Insert adds a row of the table's schema.
func (b *Batch) Insert(ctx context.Context, row []any) error {
	if b.err == nil {
		b.err = b.insert(ctx, row)
	}
	return b.err
}

func (b *Batch) insert(ctx context.Context, row []any) error {
	if b.inserted == nil {
		in, err := b.newInserter(b.table.Schema)
		if err != nil {
			return err
		}
		b.inserted = in
	}
	return b.inserted.insert(ctx, row)
}

func (b *Batch) newInserter(schema *iceberg.Schema) (*inserter, error) {
	return newInserter(b.table.Metadata(), schema, b.namer, b.memory())
}

// memory returns the bytes of rows that one of the batch's inserters may buffer.
func (b *Batch) memory() int64 { return b.table.Budget.Bytes() / 4 }

// Update replaces a row. A row that this batch has already changed is left as it is.
func (b *Batch) Update(ctx context.Context, id RowID, row []any) error {
	if b.err == nil {
		b.err = b.update(ctx, id, row)
	}
	return b.err
}

func (b *Batch) update(ctx context.Context, id RowID, row []any) error {
	isNew, err := b.delete(id, b.updateMethod)
	if err != nil || !isNew {
		return err
	}
	if b.table.Metadata().Version() < 3 {
		return b.insert(ctx, row)
	}

	// From format version 3 on, a row has an id that its new version must keep.
	rowID, err := b.deleter.rowID(ctx, id.File, id.Pos)
	if err != nil {
		return err
	}
	if b.updated == nil {
		b.updated, err = b.newInserter(iceberg.SchemaWithRowLineage(b.table.Schema))
		if err != nil {
			return err
		}
	}
	// The last column is the sequence number of the row's last update. A NULL takes that of the commit.
	return b.updated.insert(ctx, append(slices.Clip(row), rowID, nil))
}

// Delete removes a row. Repeating it does nothing.
func (b *Batch) Delete(id RowID) error {
	if b.err == nil {
		_, b.err = b.delete(id, b.deleteMethod)
	}
	return b.err
}

// delete marks a row, and reports whether the batch had not marked it before.
func (b *Batch) delete(id RowID, chooseMethod func() (method, error)) (bool, error) {
	if id.Table != b.scanned || id.Pos < 0 || id.Pos >= id.File.Rows {
		return false, fault.Errorf(fault.ErrInvalid, "the row does not come from a scan of %s", b.table.Name())
	}
	if err := b.startDeleting(chooseMethod); err != nil {
		return false, err
	}
	return b.deleter.marksOf(id.File).CheckedAdd(uint64(id.Pos)), nil
}

// startDeleting makes sure that the batch has a deleter, which uses at least the chosen method.
func (b *Batch) startDeleting(chooseMethod func() (method, error)) error {
	required, err := chooseMethod()
	if err != nil {
		return err
	}
	if b.deleter == nil {
		b.deleter = newDeleter(b.table, b.staging, b.namer)
	}
	b.deleter.require(required)
	return nil
}

// DeleteFiles removes the data files whose metadata proves that all their rows match an
// unbound filter. It returns the table without those files, and the number of rows that go.
// It must come before any Delete or Update, whose RowIDs must then come from that table.
func (b *Batch) DeleteFiles(
	ctx context.Context, filter iceberg.BooleanExpression,
) (rest *loaded.Table, rows int64, err error) {
	if b.err == nil {
		rows, b.err = b.deleteFiles(ctx, filter)
	}
	return b.scanned, rows, b.err
}

func (b *Batch) deleteFiles(ctx context.Context, filter iceberg.BooleanExpression) (int64, error) {
	if b.deleter != nil {
		return 0, errors.New("the batch has deleted rows already")
	}
	allMatch, err := prune.NewProof(b.table.Schema, filter)
	if err != nil {
		return 0, err
	}

	var rows int64
	for piece, err := range b.table.Pieces(ctx, filter) {
		if err != nil {
			return 0, err
		}
		matching := slices.DeleteFunc(slices.Clone(piece.DataFiles), func(f *snapshot.File) bool {
			return !allMatch(f)
		})
		if len(matching) == 0 {
			continue
		}
		if err := b.startDeleting(b.deleteMethod); err != nil {
			return 0, err
		}
		marked, err := b.deleter.markAll(ctx, piece, matching)
		if err != nil {
			return 0, err
		}
		rows += marked
	}

	if b.deleter != nil {
		b.scanned = b.table.WithOverlay(without(snapshot.Paths(b.deleter.dataFiles())))
	}
	return rows, nil
}

// without returns the overlay that hides the data files at some paths.
func without(paths map[string]bool) loaded.Overlay {
	return func(piece *rewrite.LiveFiles, _ bool) *rewrite.LiveFiles {
		rest := *piece.View
		rest.DataFiles = slices.DeleteFunc(slices.Clone(piece.DataFiles), func(f *snapshot.File) bool {
			return paths[f.Path]
		})
		files := rewrite.NewLiveFiles(&rest, piece.Budget)
		files.Loader = piece.Loader
		return files
	}
}

// Commit makes the changes visible, or adds them to the batch's transaction. It fails with
// fault.ErrConflict if another writer has moved or changed the rows that it deletes.
func (b *Batch) Commit(ctx context.Context) error {
	defer b.Abort()
	if b.err != nil {
		return b.err
	}
	added, err := b.finishFiles()
	if err != nil {
		return err
	}
	if len(added) == 0 && b.deleter == nil {
		return nil
	}

	if b.tx != nil {
		return b.tx.add(ctx, b, added)
	}
	if b.table.HasOverlay() {
		return errors.New("a transaction's table takes only the transaction's batches")
	}

	if b.deleter != nil {
		scanned, err := hold(ctx, b.table, b.deleter.dataFiles())
		if err != nil {
			return err
		}
		b.deleter.locate(scanned, b.deleter.marks)
		if err := b.deleter.prepare(ctx); err != nil {
			return err
		}
	}
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		return b.produce(ctx, m, fs, added)
	}
	_, err = b.table.CommitSnapshot(ctx, produce, b.staging)
	return err
}

// finishFiles closes the batch's new data files, and returns them.
func (b *Batch) finishFiles() ([]*snapshot.File, error) {
	var added []*snapshot.File
	for _, in := range []*inserter{b.inserted, b.updated} {
		if in == nil {
			continue
		}
		files, err := in.finish()
		if err != nil {
			return nil, err
		}
		added = append(added, files...)
	}
	return added, nil
}

// produce writes the snapshot that applies the batch to the version that is being committed onto.
func (b *Batch) produce(
	ctx context.Context, m table.Metadata, fs fileio.FS, added []*snapshot.File,
) (snapshot.Pending, error) {
	if len(added) > 0 {
		if err := checkRowsFit(b.table, m.CurrentSchema()); err != nil {
			return snapshot.Pending{}, err
		}
	}
	if b.deleter == nil {
		return snapshot.Append(ctx, fs, m, b.table.Branch, added)
	}

	current, err := b.table.Advance(ctx, b.deleter.scanned, m)
	if err != nil {
		return snapshot.Pending{}, err
	}
	edit, err := b.deleter.reconcile(ctx, current)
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

// checkRowsFit refuses to add rows that were written for t to a table that has since been
// redefined. There they would read as NULLs, or make the table unreadable. If columns were
// only added, or only dropped, the rows fit as though that change had come after them.
func checkRowsFit(t *loaded.Table, now *iceberg.Schema) error {
	kept := 0
	mayLackValue := false
	for _, f := range now.Fields() {
		was, existed := t.Schema.FindFieldByID(f.ID)
		if existed {
			kept++
		}
		newlyRequired := f.Required && !was.Required
		filledByDefault := !existed && f.InitialDefault != nil
		if newlyRequired && !filledByDefault {
			mayLackValue = true
		}
	}

	addedAndDropped := kept < min(t.Schema.NumFields(), now.NumFields())
	if mayLackValue || addedAndDropped {
		return fault.Errorf(fault.ErrConflict,
			"the columns of %s were redefined meanwhile, and the new rows do not fit them", t.Name())
	}
	return nil
}
