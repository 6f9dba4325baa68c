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

// A RowID names a row by the index of its data file in a loaded table, and its position in that file.
type RowID struct {
	File int
	Pos  int64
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
	dataFile, err := b.delete(id, b.updateMethod)
	if err != nil || dataFile == nil {
		return err
	}
	if b.table.Metadata().Version() < 3 {
		return b.insert(ctx, row)
	}

	// From format version 3 on, a row has an id that its new version must keep.
	rowID, err := b.deleter.rowID(ctx, dataFile, id.Pos)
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

// delete marks a row and returns its data file, or nil if the batch has marked the row before.
func (b *Batch) delete(id RowID, chooseMethod func() (method, error)) (*snapshot.File, error) {
	scanned := b.scanned.FilesIfRead()
	if !id.within(scanned) {
		return nil, fault.Errorf(fault.ErrInvalid, "row %v does not come from a scan of %s", id, b.table.Name())
	}
	if err := b.startDeleting(scanned, chooseMethod); err != nil {
		return nil, err
	}

	dataFile := scanned.DataFiles[id.File]
	marked, err := b.deleter.marksOf(dataFile)
	if err != nil {
		return nil, err
	}
	if added := marked.CheckedAdd(uint64(id.Pos)); !added {
		return nil, nil
	}
	return dataFile, nil
}

// within reports whether a snapshot, which may be nil, has a row at id.
func (id RowID) within(s *rewrite.LiveFiles) bool {
	if s == nil || id.File < 0 || id.File >= len(s.DataFiles) {
		return false
	}
	return id.Pos >= 0 && id.Pos < s.DataFiles[id.File].Rows
}

// startDeleting makes sure that the batch has a deleter, which uses at least the chosen method.
func (b *Batch) startDeleting(scanned *rewrite.LiveFiles, chooseMethod func() (method, error)) error {
	required, err := chooseMethod()
	if err != nil {
		return err
	}
	if b.deleter == nil {
		b.deleter = newDeleter(scanned, b.staging, b.namer)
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
	rest := *state.View
	rest.DataFiles = others
	b.scanned = b.table.WithFiles(&rewrite.LiveFiles{View: &rest, Loader: state.Loader, Budget: state.Budget})
	return b.deleter.markAll(ctx, matching)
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
		return b.tx.add(b, added)
	}
	if b.table.HasOverlay() {
		return errors.New("a transaction's table takes only the transaction's batches")
	}

	if b.deleter != nil {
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

	current, err := b.table.FilesAt(ctx, m)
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
