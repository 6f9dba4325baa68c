package procedures_test

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// messy has two partitions of three data files each, with delete files of several kinds.
func messy(t *testing.T, version int) *testkit.Table {
	tbl := testkit.New(t).Create("t", version, testkit.ByPart)
	for id := int64(0); id < 24; id += 4 {
		tbl.Insert([]string{"a", "b"}[id/12], id, id+1, id+2, id+3)
	}
	if version > 1 {
		tbl.Delete(0, 12)
		tbl.Delete(1, 4)
		tbl.DeleteKeys(tbl.DataFileOf(2), 2, 5)
	}
	return tbl
}

func paths(files []*storage.File) (paths []string) {
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	return paths
}

func TestTiers(t *testing.T) {
	tiers := map[string]func(tbl *testkit.Table, before []*storage.File){
		"minor": func(tbl *testkit.Table, before []*storage.File) {
			after, _ := tbl.Files()
			require.ElementsMatch(t, paths(before), paths(after))
			tbl.RequireFiles(6, 3)
		},
		"MAJOR": func(tbl *testkit.Table, _ []*storage.File) { tbl.RequireFiles(6, 0) },
		"":      func(tbl *testkit.Table, _ []*storage.File) { tbl.RequireFiles(2, 0) },
	}
	for _, version := range []int{2, 3} {
		for tier, check := range tiers {
			tbl := messy(t, version)
			rows := tbl.Rows()
			disk := tbl.OnDisk()
			dataFiles, _ := tbl.Files()
			plan, err := tbl.PlanTier(t.Context(), tier, "")
			require.NoError(t, err)
			explained := plan.Explain()
			require.Equal(t, disk, tbl.OnDisk())

			r, err := plan.Run(t.Context())
			require.NoError(t, err)
			check(tbl, dataFiles)
			require.Equal(t, rows, tbl.Rows())
			var announced int32
			for _, row := range explained.Rows {
				switch row[1] {
				case "skip":
				case "merge deltas":
					announced += row[3].(int32)
				default:
					announced += row[2].(int32) + row[3].(int32)
				}
			}
			require.EqualValues(t, announced, r.Replaced, "%s on version %d", tier, version)

			head := tbl.Head()
			require.Contains(t, tbl.Compact(tier, "").Message, "Nothing to do: ")
			require.Equal(t, head, tbl.Head())
		}
	}
}

func TestVersion1(t *testing.T) {
	tbl := messy(t, 1)
	rows := tbl.Rows()
	require.NoError(t, testkit.Change(t.Context(), tbl.Load(), nil, testkit.Without(rows[0].ID())))
	rows = rows[1:]
	tbl.RequireFiles(6, 0)
	tbl.Compact("full", "")
	// Six files were compacted, and the delete had replaced one before.
	require.Equal(t, int64(7), tbl.Call("expire_snapshots", testkit.AllHistory()).Rows[0][0])
	require.Equal(t, rows, tbl.Rows())
	require.Empty(t, tbl.Strays())
}

func TestPartitionClause(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart, storage.PartitionField{Column: "id", Transform: iceberg.TruncateTransform{Width: 10}})
	for range 2 {
		require.NoError(t, testkit.Change(t.Context(), tbl.Load(), []testkit.Row{{1: int64(1), 2: "a"}, {1: int64(11), 2: "a"}, {1: int64(12), 2: "null"}, {1: int64(13)}}, nil))
	}
	plan := func(values ...procedures.PartitionValue) (procedures.Plan, error) {
		return procedures.Compact().On(tbl.Name, procedures.Args{"partition": values}).Plan(t.Context(), tbl.Env())
	}
	picks := func(values ...procedures.PartitionValue) (names []any) {
		p, err := plan(values...)
		require.NoError(t, err)
		for _, row := range p.Explain().Rows {
			names = append(names, row[0])
		}
		return names
	}
	a := procedures.PartitionValue{Name: "PART", Value: new("a")}
	ten := procedures.PartitionValue{Name: "id_trunc", Value: new("10")}
	require.Equal(t, []any{"part=a/id_trunc=0", "part=a/id_trunc=10"}, picks(a))
	require.Equal(t, []any{"part=a/id_trunc=10"}, picks(a, ten))
	require.Len(t, picks(ten), 3)
	require.Equal(t, []any{"part=null/id_trunc=10"}, picks(procedures.PartitionValue{Name: "part"}))
	require.Equal(t, []any{nil}, picks(procedures.PartitionValue{Name: "part", Value: new("z")}))

	_, err := plan(procedures.PartitionValue{Name: "id", Value: new("1")})
	require.ErrorContains(t, err, "part, id_trunc")
	_, err = plan(procedures.PartitionValue{Name: "id_trunc", Value: new("ten")})
	require.ErrorIs(t, err, storage.ErrInvalid)
}

func TestRewriteDataFilesMovesRowsToTheCurrentSpec(t *testing.T) {
	tbl := messy(t, 3)
	rows := tbl.Rows()
	tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.IDField}, FieldID: 1001, Name: "tens", Transform: iceberg.TruncateTransform{Width: 10}})
	r := tbl.Call("rewrite_data_files", nil)
	require.Equal(t, []any{int32(6), int32(3)}, r.Rows[0][:2])
	require.Equal(t, rows, tbl.Rows())
	for _, p := range tbl.Places() {
		require.Equal(t, []string{"tens=0", "tens=10", "tens=20"}[p.Row.ID()/10], p.DataFile.Partition.Name)
	}
}

func TestPartialProgressCommitsInSteps(t *testing.T) {
	tbl := messy(t, 2)
	before := len(tbl.Metadata().Snapshots())
	tbl.Call("rewrite_data_files", testkit.Options("min-input-files", "2", "partial-progress.enabled", "true"))
	require.Len(t, tbl.Metadata().Snapshots(), before+2)
	tbl.RequireFiles(2, 0)
}

func TestProgressReachesItsTotal(t *testing.T) {
	tbl := messy(t, 2)
	var (
		mu   sync.Mutex
		last procedures.Event
	)
	env := tbl.Env()
	env.Observe = func(e procedures.Event) {
		mu.Lock()
		defer mu.Unlock()
		last = e
	}
	plan, err := procedures.Compact().On(tbl.Name, nil).Plan(t.Context(), env)
	require.NoError(t, err)
	_, err = plan.Run(t.Context())
	require.NoError(t, err)
	require.Equal(t, "commit", last.Phase)
	require.Positive(t, last.Total)
	require.Equal(t, last.Total, last.Done)
}

func TestCleanupDoesWhatItExplains(t *testing.T) {
	tbl := messy(t, 2)
	tbl.Compact("full", "")
	tbl.Litter(tbl.Metadata().Location(), "data", "orphan")
	tbl.Age()
	for name, args := range map[string]procedures.Args{"expire_snapshots": testkit.AllHistory(), "remove_orphan_files": nil} {
		plan, err := tbl.PlanCall(t.Context(), name, args)
		require.NoError(t, err)
		before := tbl.OnDisk()
		var announced []string
		for _, row := range tbl.AllRows(plan.Explain()) {
			if row[3] == "delete" || row[3] == "move to trash" {
				path := strings.TrimPrefix(row[1].(string), "file:")
				info, err := os.Stat(path)
				require.NoError(t, err)
				require.Equal(t, info.Size(), row[2])
				announced = append(announced, path)
			}
		}
		_, err = plan.Run(t.Context())
		require.NoError(t, err)
		require.NotEmpty(t, announced)
		for _, path := range before {
			_, err := os.Stat(path)
			require.Equal(t, err != nil, strings.Contains(strings.Join(announced, "\n"), path), path)
		}
		require.Contains(t, tbl.Call(name, args).Message, "Nothing to do: ")
	}
}

func TestOldMetadataFilesGoWhenTheTableAsks(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Set("write.metadata.delete-after-commit.enabled", "true")
	tbl.Set("write.metadata.previous-versions-max", "2")
	tbl.Set("write.metadata.compression-codec", "gzip")
	for id := range int64(4) {
		tbl.Insert("a", id)
	}
	require.Equal(t, 3, strings.Count(strings.Join(tbl.OnDisk(), " "), ".gz.metadata.json"))
	require.Empty(t, tbl.Strays())
	tbl.RequireIDs(0, 1, 2, 3)
}

func TestNothingToDoSaysWhy(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	require.Equal(t, "Nothing to do: the table has no data files", tbl.Compact("full", "").Message)
	require.Equal(t, "Nothing to do: the table has no snapshots", tbl.Call("expire_snapshots", nil).Message)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	require.Equal(t, "Nothing to do: no data file matches the selection", tbl.Compact("full", "id > 2").Message)
	r := tbl.Call("rewrite_data_files", nil)
	require.Equal(t, "Nothing to do: the group has fewer data files than min-input-files (5)", r.Message)
	require.Equal(t, [][]any{{int32(0), int32(0), int64(0), int32(0), int32(0)}}, r.Rows)
	require.Contains(t, tbl.Call("expire_snapshots", procedures.Args{"retain_last": int32(1)}).Message, "history.expire.max-snapshot-age-ms")
	tbl.Litter(tbl.Metadata().Location(), "new")
	r = tbl.Call("remove_orphan_files", procedures.Args{"stream_results": true})
	require.Contains(t, r.Message, "found 1 unreferenced file, but none older than")
	require.Equal(t, []string{"stream_results only tunes Spark, and has no effect here"}, r.Warnings)
}

func TestBadCalls(t *testing.T) {
	tbl := messy(t, 2)
	disk := tbl.OnDisk()
	for _, c := range []struct {
		procedure string
		args      procedures.Args
		kind      error
		says      string
	}{
		{"compact", nil, fault.ErrNoProcedure, ", rewrite_data_files, "},
		{"expire_snapshots", procedures.Args{"table": "db.u"}, fault.ErrNoTable, `database "db" has t`},
		{"expire_snapshots", procedures.Args{"table": "sinter.dc.t"}, fault.ErrNoNamespace, "has db"},
		{"expire_snapshots", procedures.Args{"retain_last": int32(0)}, fault.ErrInvalid, "1 or more"},
		{"expire_snapshots", procedures.Args{"snapshot_ids": []int64{tbl.Head()}}, fault.ErrRefused, `"main"`},
		{"remove_orphan_files", procedures.Args{"dry_run": "true"}, fault.ErrInvalid, "takes a bool"},
		{"remove_orphan_files", procedures.Args{"dryrun": true}, fault.ErrInvalid, "location, dry_run"},
		{"remove_orphan_files", procedures.Args{"location": ""}, fault.ErrInvalid, "absolute"},
		{"remove_orphan_files", procedures.Args{"older_than": time.Now()}, fault.ErrRefused, "24 hours"},
		{"remove_orphan_files", procedures.Args{"prefix_mismatch_mode": "skip"}, fault.ErrInvalid, "'IGNORE'"},
		{"rewrite_data_files", procedures.Args{"strategy": "pack"}, fault.ErrInvalid, "'binpack'"},
		{"rewrite_data_files", procedures.Args{"where": "idd = 1"}, fault.ErrNoColumn, "id, part, val"},
		{"rewrite_data_files", testkit.Options("output-spec-id", "7"), fault.ErrInvalid, "no such partition spec"},
		{"rewrite_data_files", testkit.Options("rewrite-all", "yes"), fault.ErrInvalid, "true, false"},
	} {
		_, err := tbl.TryCall(t.Context(), c.procedure, c.args)
		require.ErrorIs(t, err, c.kind, "%s %v", c.procedure, c.args)
		require.ErrorContains(t, err, c.says)
	}
	_, err := tbl.TryCompact(t.Context(), "medium", "")
	require.ErrorContains(t, err, "'minor', 'major' and 'full'")
	require.Equal(t, disk, tbl.OnDisk())
}

func TestBind(t *testing.T) {
	p, err := procedures.Builtin().Lookup("EXPIRE_SNAPSHOTS")
	require.NoError(t, err)
	bound, err := p.Bind([]string{"", "", "Snapshot_IDs"})
	require.NoError(t, err)
	require.Equal(t, []procedures.Param{p.Params[0], p.Params[1], p.Params[5]}, bound)
	for says, names := range map[string][]string{
		"follows a named one":       {"table", ""},
		"given twice":               {"", "table"},
		"needs the parameter table": {"retain_last"},
		"at most":                   make([]string, len(p.Params)+1),
	} {
		_, err := p.Bind(names)
		require.ErrorContains(t, err, says)
	}
}
