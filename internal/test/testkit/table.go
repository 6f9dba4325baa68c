package testkit

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// A Table is a table of a World. Its row changes go through the rival, and its
// maintenance through the Sinter under test.
type Table struct {
	*World
	Name storage.Name
}

// A Row has a value for each field id that is not NULL: an int64 or a string.
type Row map[int]any

// ID returns the row's id.
func (r Row) ID() int64 { return r[IDField].(int64) }

// Load returns the table's current state.
func (t *Table) Load() *storage.Table {
	t.T.Helper()
	loaded, err := t.Rival.Table(Quick(), t.Name)
	require.NoError(t.T, err)
	return loaded
}

// Metadata returns the table's current metadata.
func (t *Table) Metadata() table.Metadata { return t.Load().Metadata() }

// Head returns the id of the current snapshot, or 0.
func (t *Table) Head() int64 {
	if s := t.Metadata().CurrentSnapshot(); s != nil {
		return s.SnapshotID
	}
	return 0
}

// Set sets a table property.
func (t *Table) Set(key, value string) {
	t.T.Helper()
	require.NoError(t.T, t.Load().SetProperties(Quick(), map[string]string{key: value}, nil))
}

// SetMode sets the mode of both DELETE and UPDATE.
func (t *Table) SetMode(mode string) {
	t.T.Helper()
	modes := map[string]string{"write.delete.mode": mode, "write.update.mode": mode}
	require.NoError(t.T, t.Load().SetProperties(Quick(), modes, nil))
}

// Values returns the row's values in the order, and with the types, of a schema's columns.
func (r Row) Values(schema *iceberg.Schema) storage.Row {
	var values storage.Row
	for _, f := range schema.Fields() {
		v := r[f.ID]
		if n, ok := v.(int64); ok && f.Type.Equals(iceberg.PrimitiveTypes.Int32) {
			v = int32(n)
		}
		values = append(values, v)
	}
	return values
}

// Insert commits a row for each id. All have the given part, and each has its id as its val.
func (t *Table) Insert(part string, ids ...int64) {
	t.T.Helper()
	var rows []Row
	for _, id := range ids {
		rows = append(rows, Row{IDField: id, PartField: part, ValField: id})
	}
	require.NoError(t.T, Change(Quick(), t.Load(), rows, nil))
}

// Delete deletes rows in the table's mode. Under merge-on-read, each of their data files gets a
// position-delete file or a vector, even one that has no rows left, as it would from Spark.
// A plain DELETE by Sinter drops such a data file instead. For that, use Change and Without.
func (t *Table) Delete(ids ...int64) {
	t.T.Helper()
	tx := t.Load().Begin()
	defer tx.Rollback()
	// An update never drops a data file, so we update the rows first, and then delete the new versions.
	update := Edit(func(r Row) (Row, bool) { return r, slices.Contains(ids, r.ID()) })
	require.NoError(t.T, update.AddTo(Quick(), tx))
	require.NoError(t.T, Without(ids...).AddTo(Quick(), tx))
	require.NoError(t.T, tx.Commit(Quick()))
}

// An Edit decides what happens to a row. It returns the new row, or nil to delete it,
// and whether the row is to change at all.
type Edit func(Row) (Row, bool)

// Without is the edit that deletes rows by id.
func Without(ids ...int64) Edit {
	return func(r Row) (Row, bool) { return nil, slices.Contains(ids, r.ID()) }
}

// Change inserts rows and edits the existing ones, in one commit.
func Change(ctx context.Context, loaded *storage.Table, insert []Row, edit Edit) error {
	b := loaded.NewBatch()
	defer b.Abort()
	for _, row := range insert {
		if err := b.Insert(ctx, row.Values(loaded.Schema())); err != nil {
			return err
		}
	}
	if edit != nil {
		if err := edit.Apply(ctx, loaded, b); err != nil {
			return err
		}
	}
	return b.Commit(ctx)
}

// AddTo makes the edit one statement of a transaction.
func (edit Edit) AddTo(ctx context.Context, tx *storage.Transaction) error {
	b := tx.NewBatch()
	defer b.Abort()
	if err := edit.Apply(ctx, tx.Table(), b); err != nil {
		return err
	}
	return b.Commit(ctx)
}

// Apply edits the rows of a table through one of its batches.
func (edit Edit) Apply(ctx context.Context, loaded *storage.Table, b *storage.Batch) error {
	return scan(ctx, loaded, func(id storage.RowID, row Row) error {
		next, changes := edit(row)
		switch {
		case !changes:
			return nil
		case next == nil:
			return b.Delete(id)
		default:
			return b.Update(ctx, id, next.Values(loaded.Schema()))
		}
	})
}

// scan calls f with each live row, as Sinter reads it.
func scan(ctx context.Context, loaded *storage.Table, f func(storage.RowID, Row) error) error {
	var ids []int
	for _, field := range loaded.Schema().Fields() {
		ids = append(ids, field.ID)
	}
	for record, err := range loaded.Scan(ctx, ids, nil) {
		if err != nil {
			return err
		}
		row := Row{}
		for i, v := range record.Row {
			row.set(ids[i], v)
		}
		if err := f(record.ID, row); err != nil {
			return err
		}
	}
	return nil
}

// set stores a value in the form that a Row has for it.
func (r Row) set(id int, v any) {
	if n, ok := v.(int32); ok {
		v = int64(n)
	}
	if v != nil {
		r[id] = v
	}
}

// A Place is where a live row is.
type Place struct {
	Row      Row
	DataFile *storage.File
	Pos      int64
}

// Places returns the live rows as Sinter reads them.
func (t *Table) Places() []Place {
	t.T.Helper()
	loaded := t.Load()
	dataFiles, _ := t.files(loaded)

	byLocation := map[string]*storage.File{}
	for _, f := range dataFiles {
		byLocation[f.Path] = f
	}

	var places []Place
	err := scan(Quick(), loaded, func(id storage.RowID, row Row) error {
		at := id.Place()
		places = append(places, Place{Row: row, DataFile: byLocation[at.File], Pos: at.Pos})
		return nil
	})
	require.NoError(t.T, err)
	return places
}

// Files returns the live data files and delete files, including delete files that apply to nothing.
func (t *Table) Files() (dataFiles, deleteFiles []*storage.File) {
	t.T.Helper()
	return t.files(t.Load())
}

func (t *Table) files(loaded *storage.Table) (dataFiles, deleteFiles []*storage.File) {
	s, err := loaded.Snapshot(Quick())
	require.NoError(t.T, err)
	dataFiles, deleteFiles, err = s.Select(storage.Selection{})
	require.NoError(t.T, err)
	return dataFiles, deleteFiles
}

// RequireFiles checks the numbers of live data files and delete files.
func (t *Table) RequireFiles(dataFiles, deleteFiles int) {
	t.T.Helper()
	gotData, gotDeletes := t.Files()
	got := [2]int{len(gotData), len(gotDeletes)}
	require.Equal(t.T, [2]int{dataFiles, deleteFiles}, got, "data files and delete files")
}

// AsRival returns the table with its maintenance going through the rival. A function that is
// given to Racing needs that, because one Sinter makes only one attempt at a time to commit to a table.
func (t *Table) AsRival() *Table {
	w := *t.World
	w.Catalog = w.Rival
	return w.Table(t.Name.Table)
}

// Env is the environment of the Sinter under test.
func (t *Table) Env() procedures.Env {
	return procedures.Env{Catalog: t.Catalog, Database: "db"}
}

// PlanTier plans a compaction.
func (t *Table) PlanTier(ctx context.Context, tier, where string) (procedures.Plan, error) {
	return procedures.Compact().On(t.Name, procedures.Args{"tier": tier, "where": where}).Plan(ctx, t.Env())
}

// PlanCall plans a procedure on the table.
func (t *Table) PlanCall(ctx context.Context, name string, args procedures.Args) (procedures.Plan, error) {
	p, err := procedures.Builtin().Lookup(name)
	if err != nil {
		return nil, err
	}
	all := procedures.Args{"table": t.Name.Table}
	maps.Copy(all, args)
	return procedures.Request{Procedure: p, Args: all}.Plan(ctx, t.Env())
}

// TryCompact plans and runs a compaction.
func (t *Table) TryCompact(ctx context.Context, tier, where string) (procedures.Result, error) {
	p, err := t.PlanTier(ctx, tier, where)
	if err != nil {
		return procedures.Result{}, err
	}
	return p.Run(ctx)
}

// TryCall plans and runs a procedure on the table. The result has all its rows in Rows.
func (t *Table) TryCall(ctx context.Context, name string, args procedures.Args) (procedures.Result, error) {
	p, err := t.PlanCall(ctx, name, args)
	if err != nil {
		return procedures.Result{}, err
	}
	r, err := p.Run(ctx)
	r.Rows = t.AllRows(r)
	r.More = nil
	return r, err
}

// AllRows returns the rows of a result, those of More too.
func (t *Table) AllRows(r procedures.Result) (rows [][]any) {
	t.T.Helper()
	require.NoError(t.T, r.EachRow(context.Background(), func(row []any) error {
		rows = append(rows, row)
		return nil
	}))
	return rows
}

// Compact runs a compaction that must succeed.
func (t *Table) Compact(tier, where string) procedures.Result {
	t.T.Helper()
	r, err := t.TryCompact(Quick(), tier, where)
	require.NoError(t.T, err)
	return r
}

// Call runs a procedure that must succeed.
func (t *Table) Call(name string, args procedures.Args) procedures.Result {
	t.T.Helper()
	r, err := t.TryCall(Quick(), name, args)
	require.NoError(t.T, err)
	p, err := procedures.Builtin().Lookup(name)
	require.NoError(t.T, err)
	for _, row := range r.Rows {
		t.requireFits(row, p.Columns)
	}
	return r
}

// requireFits holds a result's row to its declared columns, as the SQL engine will.
func (t *Table) requireFits(row []any, columns []procedures.Column) {
	t.T.Helper()
	require.Len(t.T, row, len(columns))
	for i, c := range columns {
		if row[i] == nil {
			require.True(t.T, c.Nullable, "%s is NULL", c.Name)
			continue
		}
		zero, err := c.Type.DecodeJSON([]byte("null"))
		require.NoError(t.T, err)
		require.IsType(t.T, zero, row[i], "the value of %s", c.Name)
	}
}

// Options returns the arguments of a procedure that takes a map of options, given as keys and values in turn.
func Options(pairs ...string) procedures.Args {
	options := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		options[pair[0]] = pair[1]
	}
	return procedures.Args{"options": options}
}

// AllHistory returns the arguments of an expiry that keeps no more snapshots than it must.
func AllHistory() procedures.Args {
	return procedures.Args{"older_than": time.Now().Add(time.Hour)}
}
