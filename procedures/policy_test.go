package procedures_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

const day = 24 * time.Hour

// withSnapshots returns a table of three snapshots, all with different times.
func withSnapshots(t *testing.T, policy procedures.Policy) *managed {
	m := manage(testkit.New(t).Create("t", 2, testkit.ByPart), policy)
	for id := range int64(3) {
		m.Insert(string(rune('a'+id)), id)
		time.Sleep(2 * time.Millisecond)
	}
	return m
}

func TestRetentionPolicy(t *testing.T) {
	m := withSnapshots(t, procedures.Policy{Retention: &procedures.Retention{Age: 30 * day, RetainLast: 2}})
	next := m.health().NextExpiry
	m.env.Now = next.Add(-time.Millisecond)
	require.Empty(t, m.due())

	require.Contains(t, m.call("expire_snapshots").Message, "Nothing to do: ")
	deeper := m.plan(procedures.Builtin(), "expire_snapshots", procedures.Args{"older_than": m.env.Now, "retain_last": int32(1)})
	require.Len(t, deeper.Explain().Warnings, 1)
	require.Contains(t, deeper.Explain().Warnings[0], "cuts deeper than the retention policy of db.t, which keeps 2 of")
	require.Empty(t, m.plan(procedures.Builtin(), "expire_snapshots", procedures.Args{"retain_last": int32(3)}).Explain().Warnings)
	require.Equal(t, "Ran 0 of 5 steps", m.call("maintain").Message)

	m.env.Now = next
	h := m.health()
	require.Equal(t, []any{1, "CALL maintain('db.t')"}, []any{h.Expiring, h.Recommendation})
	require.Zero(t, h.NextExpiry, "the last two stay for ever")
	m.Set("gc.enabled", "false")
	require.Empty(t, m.due())
	m.Set("gc.enabled", "true")
	m.Set("history.expire.min-snapshots-to-keep", "3")
	require.Contains(t, m.run("expire_snapshots").Message, "history.expire.min-snapshots-to-keep (3) applied")
	m.Set("history.expire.min-snapshots-to-keep", "1")
	r := m.run("expire_snapshots")
	require.Contains(t, r.Message, "Expired 1 snapshot ")
	require.Equal(t, 1, r.Before.Files)
	require.Empty(t, m.due())

	require.Contains(t, m.call("expire_snapshots").Message, "the policy's retain_last")
	require.Len(t, m.Metadata().Snapshots(), 2)
	m.RequireIDs(0, 1, 2)
}

func TestRetentionWaitsForFlink(t *testing.T) {
	m := withSnapshots(t, procedures.Policy{Retention: &procedures.Retention{Age: day, RetainLast: 1}})
	s, err := m.Load().WithSummary(map[string]string{"flink.max-committed-checkpoint-id": "9"}).PlanManifests(t.Context(), 0, nil)
	require.NoError(t, err)
	require.NoError(t, s.Run(t.Context()))
	m.Insert("d", 3)
	m.Insert("e", 4)
	m.env.Now = time.Now().Add(7 * day)
	r := m.run("expire_snapshots")
	require.Regexp(t, "^Expired 3 snapshots .*; keeping 2 more snapshots until .* Flink", r.Message)
	require.Empty(t, r.Warnings)
	require.Empty(t, m.due())

	m.env.Now = m.health().NextExpiry
	require.WithinDuration(t, time.Now().Add(8*day), m.env.Now, time.Minute)
	require.Empty(t, m.call("maintain").Warnings)
	require.Len(t, m.Metadata().Snapshots(), 1)
}

func TestKeepMetadataFiles(t *testing.T) {
	m := withSnapshots(t, procedures.Policy{Retention: &procedures.Retention{Age: day, RetainLast: 1, KeepMetadataFiles: 3}})
	metadata := func() []string {
		return slices.DeleteFunc(m.OnDisk(), func(name string) bool { return !strings.HasSuffix(name, ".metadata.json") })
	}
	require.Empty(t, m.due())
	m.Set("write.metadata.previous-versions-max", "2")
	require.Equal(t, []string{"expire_snapshots"}, m.due())
	m.Insert("d", 3)
	m.Insert("e", 4)
	ours := metadata()
	require.Len(t, ours, 7)

	// These stay: another table's file, and that of a commit under way.
	plant := func(from, name string) string {
		data, err := os.ReadFile(strings.TrimPrefix(from, "file:"))
		require.NoError(t, err)
		name = filepath.Join(filepath.Dir(ours[0]), name)
		require.NoError(t, os.WriteFile(name, data, 0o666))
		return name
	}
	other := m.Create("other", 2).Load().Version()
	stay := []string{strings.TrimPrefix(other, "file:"), plant(other, "00000-other.metadata.json"), plant(ours[6], "00007-next.metadata.json")}
	_, err := m.DB.Exec(`INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ('elsewhere', 'db', 'twin', ?)`, ours[1])
	require.NoError(t, err)

	_, err = m.try("expire_snapshots")
	require.ErrorContains(t, err, "db.twin", "a second entry of the table may need any of its files")
	require.Subset(t, metadata(), ours)
	_, err = m.DB.Exec(`DELETE FROM iceberg_tables WHERE table_name = 'twin'`)
	require.NoError(t, err)

	version := m.Load().Version()
	require.Contains(t, m.run("expire_snapshots").Message, "3 old metadata files")
	require.ElementsMatch(t, append(stay, ours[3:]...), metadata())
	require.Equal(t, version, m.Load().Version())
	require.Empty(t, m.due())
	m.Insert("f", 5)
	m.RequireIDs(0, 1, 2, 3, 4, 5)
	m.RequireWhole(true)
}

func TestSweepPolicy(t *testing.T) {
	w := testkit.New(t)
	m := manage(w.Create("t", 2), procedures.Policy{Sweep: &procedures.Sweep{Age: 3 * day, TrashDays: 2}})
	home := filepath.Join(w.Dir, "db", "t")
	data := filepath.Join(w.Dir, "elsewhere")
	m.Set("write.data.path", data)
	m.Set("sinter.cleanup.trash-days", "5")
	for _, metadata := range []string{filepath.Join(data, "m"), filepath.Join(home, "_m"), filepath.Join(w.Dir, "m")} {
		m.Set("write.metadata.path", metadata)
		m.Insert("a", 1)
		litter := []string{w.Litter(home, "x"), w.Litter(data, "x"), w.Litter(metadata, "x")}
		w.Age()
		recent := w.Litter(data, "recent"+filepath.Base(metadata)+filepath.Base(filepath.Dir(metadata)))
		r := m.run("remove_orphan_files")
		require.Regexp(t, "Moved 3 orphan files .* for 5 days", r.Message)
		require.Empty(t, r.Warnings)
		require.NoFileExists(t, litter[2])
		require.NoError(t, os.Remove(recent))
	}
	m.RequireIDs(1, 1, 1)

	w.Create("other", 2).Set("write.data.path", filepath.Join(data, "theirs"))
	_, err := m.try("remove_orphan_files")
	require.ErrorIs(t, err, storage.ErrRefused)
	require.ErrorContains(t, err, "db.other")
	m.Set("write.data.path", "relative")
	_, err = m.try("remove_orphan_files")
	require.ErrorContains(t, err, "not an absolute location")
	require.Contains(t, manage(m.Table, procedures.Policy{}).run("remove_orphan_files").Message, "no policy")
}

// The other tables are in another catalog, so only the paths tell whose files these are.
func TestSweepSparesOthersInAHashedDirectory(t *testing.T) {
	w := testkit.New(t)
	m := manage(w.Create("t", 2), procedures.Policy{Sweep: &procedures.Sweep{Age: 3 * day}})
	shared := filepath.Join(w.Dir, "shared")
	hash := "0101/0110/1001/10110010"
	m.Set("write.data.path", shared)
	m.Set("write.object-storage.enabled", "true")
	m.Insert("a", 1)
	ours := []string{w.Litter(shared, hash, "db/t/x"), w.Litter(shared, "2d3905f8/db/t/x"), w.Litter(w.Dir, "db/t/data/x")}
	theirs := []string{w.Litter(shared, hash, "db/t2/x"), w.Litter(shared, hash, "other/db/t/x"), w.Litter(shared, "x")}
	w.Age()
	m.run("remove_orphan_files")
	for i := range ours {
		require.NoFileExists(t, ours[i])
		require.FileExists(t, theirs[i])
	}
	m.RequireIDs(1)
}

func TestOrphanRemovalSparesReservedDirectories(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	state := filepath.Join(t.TempDir(), "state")
	var err error
	tbl.Catalog, err = storage.Open(t.Context(), storage.Config{Warehouse: tbl.Dir, Reserved: []string{state, tbl.Dir}})
	require.NoError(t, err)
	defer func() { require.NoError(t, tbl.Catalog.Close()) }()
	for _, location := range []string{state, filepath.Dir(state), filepath.Join(state, "below")} {
		refuses(t, tbl, "remove_orphan_files", procedures.Args{"location": location}, "where Sinter keeps its own files")
	}
	tbl.Call("remove_orphan_files", nil)
}

func TestInheritedSettingsAreChecked(t *testing.T) {
	for _, s := range procedures.Inherited() {
		for _, name := range []string{s.Name, s.Alias} {
			if name != "" {
				require.NoError(t, procedures.CheckProperties(map[string]string{name: s.Default}))
				require.ErrorContains(t, procedures.CheckProperties(map[string]string{name: "-1"}), name+` is "-1"`)
			}
		}
	}
	for _, window := range []string{"22-06", "10:00-10:00", "10:00-24:01", "24:00-01:00", "1:00-2:00 Mars/Olympus", "1:00-2:00 Local"} {
		require.ErrorIs(t, procedures.CheckProperties(map[string]string{"sinter.maintenance.window": window}), storage.ErrInvalid, window)
	}
	s := procedures.Inherited()[0]
	props, err := procedures.Canonical(map[string]string{s.Alias: "5", "other": "x"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{s.Name: "5", "other": "x"}, props)
	require.ErrorContains(t, procedures.CheckProperties(map[string]string{s.Alias: "5", s.Name: "6"}), "give only one")
}

func TestNamespacePropertiesAndVersions(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	c := tbl.Catalog
	ctx := t.Context()
	require.NoError(t, c.SetNamespaceProperties(ctx, "db", map[string]string{"a": "1", "b'": `"2`}, nil))
	require.NoError(t, c.SetNamespaceProperties(ctx, "db", map[string]string{"c": "3"}, []string{"a"}))
	props, err := c.NamespaceProperties(ctx, "db")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"b'": `"2`, "c": "3"}, props)
	require.ErrorIs(t, c.SetNamespaceProperties(ctx, "db", nil, []string{"exists"}), storage.ErrInvalid)
	require.ErrorIs(t, c.SetNamespaceProperties(ctx, "none", props, nil), storage.ErrNoNamespace)

	before := tbl.Load().Version()
	tbl.Insert("a", 1)
	versions, err := c.Versions(ctx, "db")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"t": tbl.Load().Version()}, versions)
	require.NotEqual(t, before, versions["t"])
	_, err = c.Versions(ctx, "none")
	require.ErrorIs(t, err, storage.ErrNoNamespace)
}
