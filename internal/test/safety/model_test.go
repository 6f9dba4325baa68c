package safety

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/test/seeded"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// TestModel plays random histories of writes and maintenance, with writes staged
// between each maintenance plan and its commit. Every retained snapshot must
// hold the rows of a model that maintenance never touches.
func TestModel(t *testing.T) {
	reached := map[string]int{"Replaced": 0, "carried over": 0, "left out": 0, "Expired": 0, "to the trash": 0}
	changes := map[string]int{copiedInARace: 0, conflicted: 0, droppedUnread: 0}
	divided := map[bool]int{}
	seeded.Check(t, 200, func(t *rapid.T) {
		m := newModel(t)
		m.reached = reached
		m.changes = changes
		m.divided = divided
		for range rapid.IntRange(1, 3).Draw(t, "rounds") {
			m.writes(1, 5)
			m.checkParts()
			m.maintain(true)
		}
		m.racedChange()
		m.checkAll()
	})
	require.Positive(t, divided[true], "no history had a table in several parts")
	t.Log("statements by outcome:", reached)
	for outcome, n := range reached {
		require.Positive(t, n, "no history had a statement that said %q", outcome)
	}
	t.Log("changes by outcome:", changes)
	for outcome, n := range changes {
		require.Positive(t, n, "no history had a change that %s", outcome)
	}
}

// rows are the rows of a snapshot by id. Neither they nor the map ever change.
type rows map[int64]testkit.Row

type model struct {
	*rapid.T
	tbl       *testkit.Table
	snapshots map[int64]rows
	head      int64
	refs      map[string]int64
	// lineage has the row id and last update of each row, as first read in each snapshot.
	lineage map[int64]map[int64][2]any
	nextID  int64
	names   int
	reached map[string]int
	changes map[string]int
	divided map[bool]int // counts the calls of checkParts, by whether they had several parts
}

var modelSpecs = [][]iceberg.PartitionField{
	{},
	{{SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{}}},
	{{SourceIDs: []int{testkit.IDField}, FieldID: 1001, Name: "bucket", Transform: iceberg.BucketTransform{NumBuckets: 2}}},
}

func newModel(t *rapid.T) *model {
	m := &model{
		T: t, tbl: testkit.New(t).Create("t", rapid.IntRange(2, 3).Draw(t, "version")),
		snapshots: map[int64]rows{0: {}}, refs: map[string]int64{}, lineage: map[int64]map[int64][2]any{},
	}
	if rapid.Bool().Draw(t, "partitioned") {
		m.changeSpec()
	}
	if rapid.Bool().Draw(t, "checksum") {
		m.tbl.Set("sinter.compaction.verify", "checksum")
	}
	if rapid.Bool().Draw(t, "tuned") {
		// Some data files then count as large, and most commits merge manifests.
		require.NoError(t, m.tbl.Load().SetProperties(testkit.Quick(), map[string]string{
			"commit.manifest.min-count-to-merge": "3", "write.delete.granularity": "partition", "sinter.compaction.full.small-file-bytes": "900",
		}, nil))
	}
	if rapid.IntRange(0, 3).Draw(t, "mode") == 3 {
		copyOnWrite(m.tbl)
	}
	m.insert()
	m.insert()
	return m
}

func (m *model) current() rows { return m.snapshots[m.head] }

// committed records that the table's head, if it has moved, must hold next.
func (m *model) committed(next rows) {
	if head := m.tbl.Head(); head != m.head {
		m.head = head
		m.snapshots[head] = next
	}
	require.Equal(m, m.current(), next, "the rows changed without a commit")
}

// maintained records the commits that maintenance has made since the last write,
// none of which may change a row or its lineage.
func (m *model) maintained() {
	var made []int64
	for _, id := range snapshotIDs(m.tbl) {
		if m.snapshots[id] == nil {
			made = append(made, id)
		}
	}
	for _, id := range made {
		parent := m.head
		rows := m.current()
		m.head = id
		m.snapshots[id] = rows
		m.checkLineageKept(parent)
	}
	require.Equal(m, m.head, m.tbl.Head())
}

func (m *model) writes(least, most int) {
	m.maintained()
	steps := map[string]func(){
		"insert": m.insert, "update": m.update, "delete": m.delete, "shared delete": m.deleteShared,
		"delete by key": m.deleteKeys, "delete by value": m.deleteVal, "schema": m.changeSchema, "spec": m.changeSpec,
		"ref": m.addRef, "rollback": m.rollback, "upgrade": func() { m.tbl.Set("format-version", "3") },
		"rival maintenance": func() { m.maintain(false) }, "mode": m.changeMode, "delete files": m.deleteFiles,
	}
	// The likeliest come first, since rapid favours the start of a list.
	names := []string{
		"delete", "delete by key", "shared delete", "update", "insert", "delete by value", "rival maintenance",
		"delete", "delete by key", "rollback", "spec", "schema", "ref", "insert", "upgrade", "mode", "delete files",
	}
	for range rapid.IntRange(least, most).Draw(m.T, "writes") {
		steps[rapid.SampledFrom(names).Draw(m.T, "write")]()
	}
}

// fill gives a row random values for every column but its id.
func (m *model) fill(id int64) testkit.Row {
	row := testkit.Row{testkit.IDField: id}
	for _, f := range m.tbl.Load().Schema().Fields() {
		switch n := rapid.Int64Range(0, 3).Draw(m.T, "value"); {
		case n == 3 || f.ID == testkit.IDField:
		case f.ID == testkit.PartField:
			row[f.ID] = []string{"a", "b", ""}[n]
		default:
			row[f.ID] = n
		}
	}
	return row
}

func (m *model) insert() {
	next := maps.Clone(m.current())
	var added []testkit.Row
	for range 3 + rapid.IntRange(0, 3).Draw(m.T, "rows") {
		m.nextID++
		next[m.nextID] = m.fill(m.nextID)
		added = append(added, next[m.nextID])
	}
	require.NoError(m, testkit.Change(testkit.Quick(), m.tbl.Load(), added, nil))
	m.committed(next)
}

// someIDs may include ids that are gone, or were rolled back.
func (m *model) someIDs() []int64 {
	return rapid.SliceOfN(rapid.Int64Range(1, m.nextID), 1, 3).Draw(m.T, "ids")
}

func (m *model) without(ids []int64) rows {
	next := maps.Clone(m.current())
	for _, id := range ids {
		delete(next, id)
	}
	return next
}

func (m *model) update() {
	next := maps.Clone(m.current())
	ids := m.someIDs()
	for _, id := range ids {
		if next[id] != nil {
			next[id] = m.fill(id)
		}
	}
	require.NoError(m, testkit.Change(testkit.Quick(), m.tbl.Load(), nil, func(r testkit.Row) (testkit.Row, bool) {
		return next[r.ID()], slices.Contains(ids, r.ID())
	}))
	m.changed(next, ids)
}

func (m *model) delete() {
	ids := m.someIDs()
	if rapid.Bool().Draw(m.T, "drop emptied files") {
		deleteRows(m.tbl, ids...)
	} else {
		m.tbl.Delete(ids...)
	}
	m.changed(m.without(ids), ids)
}

func (m *model) deleteShared() {
	if m.tbl.Metadata().Version() > 2 {
		m.delete() // Version 3 allows no new position-delete files.
		return
	}
	ids := m.someIDs()
	m.tbl.DeleteShared(ids...)
	m.committed(m.without(ids))
}

// scope picks where an equality delete applies: beside a data file, or everywhere.
// It returns the ids there of the rows that match.
func (m *model) scope(match func(testkit.Row) bool) (beside *storage.File, ids []int64) {
	places := m.tbl.Places()
	slices.SortFunc(places, func(a, b testkit.Place) int { return int(a.Row.ID() - b.Row.ID()) })
	if i := rapid.IntRange(0, 7).Draw(m.T, "scope"); i < 5 && len(places) > 0 {
		beside = places[i%len(places)].DataFile
	}
	for _, p := range places {
		if match(m.current()[p.Row.ID()]) && (beside == nil || beside.Partition.Name == "" || beside.Partition == p.DataFile.Partition) {
			ids = append(ids, p.Row.ID())
		}
	}
	return beside, ids
}

func (m *model) deleteKeys() {
	keys := m.someIDs()
	beside, ids := m.scope(func(r testkit.Row) bool { return slices.Contains(keys, r[testkit.IDField].(int64)) })
	m.tbl.DeleteKeys(beside, keys...)
	m.committed(m.without(ids))
}

func (m *model) deleteVal() {
	if _, ok := m.tbl.Load().Schema().FindFieldByID(testkit.ValField); !ok {
		return
	}
	var (
		key  *int32
		want any
	)
	if n := rapid.Int32Range(0, 3).Draw(m.T, "val"); n < 3 {
		key = &n
		want = int64(n)
	}
	beside, ids := m.scope(func(r testkit.Row) bool { return r[testkit.ValField] == want })
	m.tbl.DeleteVal(beside, key)
	m.committed(m.without(ids))
}

func (m *model) name() string {
	m.names++
	return "n" + strconv.Itoa(m.names)
}

func (m *model) changeSchema() {
	others := slices.DeleteFunc(m.tbl.Load().Schema().Fields(), func(f iceberg.NestedField) bool { return f.ID < testkit.ValField })
	change := "add"
	var path []string
	if len(others) > 0 {
		change = rapid.SampledFrom([]string{"drop", "widen", "add", "rename", "move"}).Draw(m.T, "change")
		path = []string{others[rapid.IntRange(0, len(others)-1).Draw(m.T, "column")].Name}
	}
	m.tbl.Transact(func(tx *table.Transaction) error {
		u := tx.UpdateSchema(true, false)
		switch change {
		case "add":
			u.AddColumn([]string{m.name()}, iceberg.PrimitiveTypes.Int32, "", false, nil)
		case "drop":
			u.DeleteColumn(path)
		case "widen":
			u.UpdateColumn(path, table.ColumnUpdate{FieldType: iceberg.Optional[iceberg.Type]{Valid: true, Val: iceberg.PrimitiveTypes.Int64}})
		case "rename":
			u.RenameColumn(path, m.name())
		case "move":
			u.MoveFirst(path)
		}
		return u.Commit()
	})
}

func (m *model) changeSpec() {
	m.tbl.Repartition(modelSpecs[(1+rapid.IntRange(0, 2).Draw(m.T, "spec"))%3]...)
}

// someSnapshot favours the newest.
func (m *model) someSnapshot() int64 {
	ids := snapshotIDs(m.tbl)
	return ids[len(ids)-1-(1+rapid.IntRange(0, 5).Draw(m.T, "age"))%len(ids)]
}

func (m *model) addRef() {
	name := m.name()
	id := m.someSnapshot()
	m.refs[name] = id
	if rapid.Bool().Draw(m.T, "tag") {
		m.tbl.Tag(name, id)
	} else {
		m.tbl.Branch(name, id)
	}
}

// rollback may also jump to a snapshot that an earlier rollback left.
func (m *model) rollback() {
	m.head = m.someSnapshot()
	m.tbl.Branch("main", m.head)
}

func (m *model) drawPlanner() (name string, p planner) {
	where := rapid.SampledFrom([]string{"", "part = 'a'", "id <= 4", "id > 4"}).Draw(m.T, "where")
	name = rapid.SampledFrom([]string{"full", "minor", "major", "binpack", "sort", "expire", "minor", "positions", "manifests", "maintain", "orphans"}).Draw(m.T, "maintenance")
	switch name {
	case "binpack", "sort":
		flag := func(label string) string { return strconv.FormatBool(rapid.Bool().Draw(m.T, label)) }
		args := testkit.Options("min-input-files", "1", "rewrite-all", flag("all"), "remove-dangling-deletes", flag("dangling"),
			"max-file-group-input-files", strconv.Itoa(rapid.IntRange(2, 9).Draw(m.T, "group")),
			"use-starting-sequence-number", strconv.FormatBool(rapid.IntRange(0, 3).Draw(m.T, "sequence") < 3))
		if name == "sort" {
			args["sort_order"] = rapid.SampledFrom([]string{"id DESC", "part, id", "zorder(id, part)", "hilbert(part, id)"}).Draw(m.T, "order")
		}
		if where != "" {
			args["where"] = where
		}
		return name, call("rewrite_data_files", args)
	case "positions":
		return name, call("rewrite_position_delete_files", testkit.Options("rewrite-all", "true",
			"max-file-group-input-files", strconv.Itoa(rapid.IntRange(1, 4).Draw(m.T, "group"))))
	case "manifests":
		return name, call("rewrite_manifests", nil)
	case "maintain":
		return name, call("maintain", nil)
	case "expire":
		args := testkit.AllHistory()
		args["retain_last"] = rapid.Int32Range(1, 3).Draw(m.T, "retain")
		return name, call("expire_snapshots", args)
	case "orphans":
		return name, call("remove_orphan_files", procedures.Args{"older_than": time.Now().Add(-48 * time.Hour)})
	}
	return name, func(ctx context.Context, tbl *testkit.Table) (procedures.Plan, error) {
		return tbl.PlanTier(ctx, name, where)
	}
}

// maintain runs one maintenance statement. If raced, it is the Sinter under test
// that runs it, and others write after its plan and during its commit attempts.
func (m *model) maintain(raced bool) {
	name, p := m.drawPlanner()
	tbl := m.tbl
	ctx := m.drawMemory()
	if raced {
		tbl.Age() // Only now is no write under way.
	} else {
		tbl = tbl.AsRival()
	}
	plan, err := p(ctx, tbl)
	if errors.Is(err, storage.ErrRefused) {
		// Only rewrite-all may be refused, where one commit has no room for its files.
		require.ErrorContains(m, err, "another call would take the same ones")
		return
	}
	require.NoError(m, err)
	var (
		planned []int64
		races   []func()
	)
	if raced {
		planned = snapshotIDs(tbl)
		m.writes(0, 2)
		races = []func(){func() { m.writes(0, 2) }, func() { m.writes(0, 1) }}
	}
	r, err := runRacing(plan, races)
	m.Logf("%s: %s %v %v", name, r.Message, r.Warnings, err)
	for outcome := range m.reached {
		if strings.Contains(r.Message, outcome) {
			m.reached[outcome]++
		}
	}
	// Only an upgrade may fail a statement, or an expiry that took its inputs. maintain also yields to an audit.
	if err != nil && (name != "maintain" || !strings.Contains(err.Error(), "to be published")) {
		left := snapshotIDs(tbl)
		expired := slices.ContainsFunc(planned, func(id int64) bool { return !slices.Contains(left, id) })
		missing := errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "expired meanwhile")
		if !expired || !missing {
			require.ErrorContains(m, err, "format version")
		}
	}
	m.maintained()
}

// runRacing runs the races on the caller's goroutine, where rapid needs them,
// whichever goroutine commits.
func runRacing(plan procedures.Plan, races []func()) (r procedures.Result, err error) {
	arrived := make(chan struct{})
	resume := make(chan struct{})
	done := make(chan struct{})
	pause := func() {
		select {
		case arrived <- struct{}{}:
			<-resume
		case <-resume:
		}
	}
	go func() {
		defer close(done)
		r, err = plan.Run(testkit.Racing(slices.Repeat([]func(){pause}, len(races))...))
	}()
	defer func() {
		close(resume)
		<-done
	}()
	for _, race := range races {
		select {
		case <-arrived:
			race()
			resume <- struct{}{}
		case <-done:
		}
	}
	<-done
	return r, err
}

// check compares a snapshot with the model.
func (m *model) check(id int64) {
	metadata := m.tbl.Metadata()
	schemaID := *metadata.SnapshotByID(id).SchemaID
	schema := metadata.Schemas()[slices.IndexFunc(metadata.Schemas(), func(s *iceberg.Schema) bool { return s.ID == schemaID })]
	got := m.tbl.Read(id)
	lineage := map[int64][2]any{}
	for _, row := range got {
		lineage[row.ID()] = [2]any{row[iceberg.RowIDFieldID], row[iceberg.LastUpdatedSequenceNumberFieldID]}
	}
	m.lineage[id] = lineage
	require.Equal(m, project(m.snapshots[id].sorted(), schema), project(got, schema), "snapshot %d", id)
}

func (r rows) sorted() []testkit.Row {
	return slices.SortedFunc(maps.Values(r), func(a, b testkit.Row) int { return int(a.ID() - b.ID()) })
}

func project(all []testkit.Row, schema *iceberg.Schema) (projected []testkit.Row) {
	for _, row := range all {
		row = maps.Clone(row)
		maps.DeleteFunc(row, func(field int, _ any) bool {
			_, ok := schema.FindFieldByID(field)
			return !ok
		})
		projected = append(projected, row)
	}
	return projected
}

// checkLineageKept compares the head with its parent. Of the changed rows, those that
// remain must keep their row ids, and all other rows their last update too.
func (m *model) checkLineageKept(parent int64, changed ...int64) {
	m.check(m.head)
	if m.tbl.Metadata().Version() < 3 || m.tbl.Metadata().SnapshotByID(parent) == nil {
		return
	}
	m.check(parent)
	for id, before := range m.lineage[parent] {
		after, remains := m.lineage[m.head][id]
		switch {
		case before[0] == nil:
		case !slices.Contains(changed, id):
			require.Equal(m, before, after, "the lineage of row %d", id)
		case remains:
			require.Equal(m, before[0], after[0], "the row id of row %d", id)
		}
	}
}

func (m *model) checkAll() {
	for _, id := range snapshotIDs(m.tbl) {
		m.check(id)
	}
	metadata := m.tbl.Metadata()
	for name, id := range m.refs {
		require.NotNil(m, metadata.SnapshotByName(name), "ref %s", name)
		require.Equal(m, id, metadata.SnapshotByName(name).SnapshotID)
	}
	var ours []testkit.Row
	for _, p := range m.tbl.Places() {
		ours = append(ours, p.Row)
	}
	require.ElementsMatch(m, project(m.current().sorted(), metadata.CurrentSchema()), ours, "as Sinter reads")
	m.tbl.RequireWhole(false)
}
