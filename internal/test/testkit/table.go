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

// Values lays a row out for a schema.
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

// Insert commits rows of one part, each with its id as its val.
func (t *Table) Insert(part string, ids ...int64) {
	t.T.Helper()
	var rows []Row
	for _, id := range ids {
		rows = append(rows, Row{IDField: id, PartField: part, ValField: id})
	}
	require.NoError(t.T, Change(Quick(), t.Load(), rows, nil))
}

// Delete deletes rows in the table's mode. Under merge-on-read each of their data files
// gets a position-delete file or a vector, even one that has no rows left. Spark leaves
// such files, and a plain delete by Sinter does not: for that, use Change and Without.
func (t *Table) Delete(ids ...int64) {
	t.T.Helper()
	tx := t.Load().Begin()
	defer tx.Rollback()
	// An update drops no data file, and the second step takes only the rows that it wrote.
	update := Edit(func(r Row) (Row, bool) { return r, slices.Contains(ids, r.ID()) })
	require.NoError(t.T, update.AddTo(Quick(), tx))
	require.NoError(t.T, Without(ids...).AddTo(Quick(), tx))
	require.NoError(t.T, tx.Commit(Quick()))
}

// An Edit returns what a row becomes, nil to delete it, and whether it changes.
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
	if edit == nil {
		return b.Commit(ctx)
	}
	if err := edit.Apply(ctx, loaded, b); err != nil {
		return err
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
		switch next, changes := edit(row); {
		case !changes:
			return nil
		case next == nil:
			return b.Delete(id)
		default:
			return b.Update(ctx, id, next.Values(loaded.Schema()))
		}
	})
}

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
func (t *Table) Places() (places []Place) {
	t.T.Helper()
	loaded := t.Load()
	dataFiles, _ := t.files(loaded)
	require.NoError(t.T, scan(Quick(), loaded, func(id storage.RowID, row Row) error {
		places = append(places, Place{Row: row, DataFile: dataFiles[id.File], Pos: id.Pos})
		return nil
	}))
	return places
}

// Files returns the live bases and deltas, dangling ones included.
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

// RequireFiles checks the number of live bases and deltas.
func (t *Table) RequireFiles(dataFiles, deleteFiles int) {
	t.T.Helper()
	b, d := t.Files()
	require.Equal(t.T, [2]int{dataFiles, deleteFiles}, [2]int{len(b), len(d)}, "bases and deltas")
}

// AsRival returns the table with its maintenance going through the rival. A race
// inside Racing needs that: a Sinter commits to a table one attempt at a time.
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

// TryCall plans and runs a procedure on the table.
func (t *Table) TryCall(ctx context.Context, name string, args procedures.Args) (procedures.Result, error) {
	p, err := t.PlanCall(ctx, name, args)
	if err != nil {
		return procedures.Result{}, err
	}
	return p.Run(ctx)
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
	return r
}

// Options are the arguments of a rewrite_data_files with options, given as keys and values.
func Options(pairs ...string) procedures.Args {
	options := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		options[pair[0]] = pair[1]
	}
	return procedures.Args{"options": options}
}

// AllHistory are the arguments of an expiry that keeps no more than it must.
func AllHistory() procedures.Args {
	return procedures.Args{"older_than": time.Now().Add(time.Hour)}
}
