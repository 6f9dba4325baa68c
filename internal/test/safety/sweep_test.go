package safety

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

type faultMode string

const (
	once      faultMode = "once"
	diskFull  faultMode = "disk full for good"
	forGood   faultMode = "for good"
	replyLost faultMode = "reply lost"
	cancelled faultMode = "cancelled"
	powerLoss faultMode = "power loss"
)

// A faulty disk fails its Nth call, and knows what has been synced.
type faulty struct {
	mode   faultMode
	n      int
	cancel func()

	mu    sync.Mutex
	calls int
	hit   intercept.Op
	// The names that would survive a loss of power, and the files whose contents would.
	names, contents map[string]bool
}

func newFaulty(t *testing.T, dir string, mode faultMode, n int) (*faulty, context.Context) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	f := &faulty{mode: mode, n: n, cancel: cancel, names: map[string]bool{}, contents: map[string]bool{}}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		f.names[path], f.contents[path] = true, true
		return err
	}))
	return f, intercept.With(ctx, f.hook)
}

func (f *faulty) hook(op intercept.Op, name string, do func() error) error {
	f.mu.Lock()
	f.calls++
	now := f.calls == f.n
	since := f.calls >= f.n
	if now {
		f.hit = op
	}
	f.mu.Unlock()
	switch op {
	case intercept.Sync, intercept.SyncDir:
		do = func() error { return f.sync(op, name) }
	}
	switch {
	case f.mode == once && now, since && (f.mode == forGood || f.mode == powerLoss):
		return errInjected
	case f.mode == diskFull && since && slices.Contains([]intercept.Op{intercept.Create, intercept.Write, intercept.Sync}, op):
		return syscall.ENOSPC
	case f.mode == replyLost && now:
		return errors.Join(do(), errInjected)
	case f.mode == cancelled && now:
		f.cancel()
	}
	return do()
}

func (f *faulty) sync(op intercept.Op, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if op == intercept.Sync {
		f.contents[name] = true
		return nil
	}
	entries, err := os.ReadDir(name)
	for _, e := range entries {
		f.names[filepath.Join(name, e.Name())] = true
	}
	return err
}

// losePower drops what was not synced.
func (f *faulty) losePower(t *testing.T, dir string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name()); {
		case !f.names[path]:
			require.NoError(t, os.RemoveAll(path))
		case e.IsDir():
			f.losePower(t, path)
		case !f.contents[path] && !strings.Contains(path, "litter"): // A move writes no contents.
			require.NoError(t, os.Truncate(path, 0))
		}
	}
}

// An operation is swept on a table that prepare has set up for it.
type operation struct {
	prepare func(*testkit.Table)
	run     func(context.Context, *testkit.Table) error
	// deletes says that it may stop with garbage left, having done no wrong.
	deletes bool
	// idleFrom is the format version from which the table gives it nothing to do.
	idleFrom int
}

func planned(p planner) func(context.Context, *testkit.Table) error {
	return func(ctx context.Context, tbl *testkit.Table) error {
		_, err := p.run(ctx, tbl)
		return err
	}
}

func changing(insert []testkit.Row, edit testkit.Edit) func(context.Context, *testkit.Table) error {
	return func(ctx context.Context, tbl *testkit.Table) error {
		loaded, err := tbl.Catalog.Table(ctx, tbl.Name)
		if err != nil {
			return err
		}
		return testkit.Change(ctx, loaded, insert, edit)
	}
}

func litter(tbl *testkit.Table) {
	tbl.Litter(tbl.Metadata().Location(), "data", "litter")
	tbl.Age()
}

func addStatistics(tbl *testkit.Table) {
	tbl.Call("compute_table_stats", nil)
	tbl.Call("compute_partition_stats", nil)
}

func litterForTrash(tbl *testkit.Table) {
	tbl.Set("sinter.cleanup.trash-days", "7")
	litter(tbl)
}

var operations = map[string]operation{
	"minor":                {run: planned(tier("minor"))},
	"major":                {run: planned(tier("major"))},
	"full":                 {run: planned(tier("full"))},
	"binpack":              {run: planned(binpack)},
	"sort":                 {run: planned(call("rewrite_data_files", procedures.Args{"sort_order": "id DESC", "options": map[string]string{"rewrite-all": "true"}}))},
	"positions":            {run: planned(call("rewrite_position_delete_files", testkit.Options("rewrite-all", "true"))), idleFrom: 3},
	"manifests":            {run: planned(call("rewrite_manifests", nil))},
	"sketches":             {run: planned(call("compute_table_stats", nil))},
	"counts":               {run: planned(call("compute_partition_stats", nil))},
	"full with statistics": {run: planned(tier("full")), prepare: addStatistics},
	"rollback": {run: func(ctx context.Context, tbl *testkit.Table) error {
		return planned(call("rollback_to_snapshot", procedures.Args{"snapshot_id": snapshotIDs(tbl)[1]}))(ctx, tbl)
	}},
	"cherrypick": {prepare: func(tbl *testkit.Table) { tbl.Branch("main", snapshotIDs(tbl)[0]); tbl.Insert("b", 7) },
		run: func(ctx context.Context, tbl *testkit.Table) error {
			return planned(call("cherrypick_snapshot", procedures.Args{"snapshot_id": snapshotIDs(tbl)[1]}))(ctx, tbl)
		}},
	"expire":  {run: planned(expire), prepare: func(tbl *testkit.Table) { tbl.Compact("major", "id < 3") }, deletes: true},
	"orphans": {run: planned(orphans), prepare: litter, deletes: true},
	"trash":   {run: planned(orphans), prepare: litterForTrash, deletes: true},
	"restore": {run: planned(call("restore_files", nil)), deletes: true, prepare: func(tbl *testkit.Table) {
		litterForTrash(tbl)
		tbl.Call("remove_orphan_files", nil)
	}},
	"insert": {run: changing([]testkit.Row{{testkit.IDField: int64(7), testkit.PartField: "new"}}, nil)},
	"update": {run: changing(nil, setVal(3, 30))},
	// The first data file is dropped, and the second gets a delete file.
	"delete":               {run: changing(nil, testkit.Without(3, 6))},
	"copy-on-write update": {run: changing(nil, setVal(4, 40)), prepare: copyOnWrite},
	"copy-on-write delete": {run: changing(nil, testkit.Without(3, 6)), prepare: copyOnWrite},
	"copy-on-write transaction": {prepare: copyOnWrite, run: func(ctx context.Context, tbl *testkit.Table) error {
		loaded, err := tbl.Catalog.Table(ctx, tbl.Name)
		if err != nil {
			return err
		}
		tx := loaded.Begin()
		defer tx.Rollback()
		if err := setVal(4, 40).AddTo(ctx, tx); err != nil {
			return err
		}
		return tx.Commit(ctx)
	}},
}

func TestFaultSweep(t *testing.T) {
	for name, op := range operations {
		for _, version := range []int{2, 3} {
			if version == op.idleFrom {
				continue
			}
			t.Run(fmt.Sprintf("%s/v%d", name, version), func(t *testing.T) {
				t.Parallel()
				s := newSweep(t, version, op)
				s.keepsLitter = name == "trash" || name == "restore"
				for _, mode := range []faultMode{once, forGood, diskFull, replyLost, cancelled, powerLoss} {
					t.Run(string(mode), func(t *testing.T) {
						s.tbl.T = t
						n := 1
						for s.run(t, mode, n) {
							n++
						}
						require.Greater(t, n, 5, "the operation made too few calls to have done anything")
					})
					s.tbl.T = t
				}
			})
		}
	}
}

type sweep struct {
	operation
	tbl           *testkit.Table
	restore       func()
	before, after []testkit.Row
	keepsLitter   bool
}

func newSweep(t *testing.T, version int, op operation) *sweep {
	s := &sweep{operation: op, tbl: testkit.New(t).Create("t", version, testkit.ByPart)}
	s.tbl.Insert("a", 1, 2, 3)
	s.tbl.Insert("a", 4, 5, 6)
	s.tbl.Delete(1)
	s.tbl.DeleteKeys(s.tbl.DataFileOf(2), 2, 5)
	if op.prepare != nil {
		op.prepare(s.tbl)
	}
	s.restore = s.tbl.Checkpoint()
	s.before = s.tbl.Rows()
	require.NoError(t, op.run(testkit.Quick(), s.tbl))
	s.after = s.tbl.Rows()
	return s
}

// run fails the Nth call, and reports whether there was one.
func (s *sweep) run(t *testing.T, mode faultMode, n int) bool {
	s.restore()
	location := s.tbl.Metadata().Location()
	files := s.tbl.OnDisk()
	pointer := s.pointer(t)
	disk, ctx := newFaulty(t, location, mode, n)
	err := s.operation.run(ctx, s.tbl)
	if mode == powerLoss {
		disk.losePower(t, location)
	}
	what := fmt.Sprintf("call %d (%s) ended in: %v", n, disk.hit, err)
	unknown := errors.Is(err, storage.ErrUnknownOutcome)

	if s.pointer(t) != pointer {
		inPart := errors.Is(err, procedures.ErrIncomplete) && strings.Contains(err.Error(), "Committed: ")
		require.True(t, err == nil || unknown || inPart, "it committed, but %s", what)
		require.Equal(t, s.after, s.tbl.Rows(), what)
		s.tbl.RequireWhole(true)
	} else {
		require.True(t, err != nil || s.deletes, "it did not commit, but %s", what)
		// Files never change, so the table is as it was if none of them has gone.
		if !slices.Equal(files, s.tbl.OnDisk()) {
			require.Equal(t, s.before, s.tbl.Rows(), what)
			s.tbl.RequireWhole(false)
		}
	}
	if canTidy := mode != forGood && mode != powerLoss; canTidy && !unknown && !s.deletes {
		require.Empty(t, s.strays(files, err), what)
	}
	if s.keepsLitter {
		require.Contains(t, strings.Join(s.tbl.OnDisk(), " "), "litter", what)
	}
	return disk.calls >= n
}

func (s *sweep) strays(before []string, err error) []string {
	if err == nil || errors.Is(err, procedures.ErrIncomplete) {
		return s.tbl.Strays()
	}
	return slices.DeleteFunc(s.tbl.OnDisk(), func(f string) bool { return slices.Contains(before, f) })
}

func (s *sweep) pointer(t *testing.T) (location string) {
	require.NoError(t, s.tbl.DB.QueryRow(`SELECT metadata_location FROM iceberg_tables`).Scan(&location))
	return location
}

// The sweep's power loss would prove nothing if an unsynced commit passed it.
func TestPowerLossCatchesAMissingSync(t *testing.T) {
	tbl := fragmented(t, 2)
	disk, _ := newFaulty(t, tbl.Metadata().Location(), powerLoss, 0)
	tbl.Compact("full", "")
	disk.losePower(t, tbl.Metadata().Location())
	rows := tbl.Call("check_table", procedures.Args{}).Rows
	require.Equal(t, "error", rows[len(rows)-1][0])
}
