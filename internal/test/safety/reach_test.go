package safety

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/seeded"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

const (
	added    = iceberg.EntryStatusADDED
	existing = iceberg.EntryStatusEXISTING
	deleted  = iceberg.EntryStatusDELETED
)

// A tangle draws histories in which any file may be listed anywhere, in any spelling, partition, spec and role.
type tangle struct {
	*forge
	t         *rapid.T
	spellings []forgedEntry
	written   []forgedManifest
}

func newTangle(t *rapid.T) *tangle {
	g := &tangle{forge: newForge(t), t: t}
	data := filepath.Join(g.dir, "data")
	linkedDir := filepath.Join(g.Dir, "linked")
	require.NoError(t, os.Symlink(data, linkedDir))
	for i := range 10 {
		name := fmt.Sprint("f", i)
		path := g.Litter(data, name)
		link := filepath.Join(data, "link-to-"+name)
		require.NoError(t, os.Symlink(path, link))
		for _, location := range []string{path, "file:" + path, filepath.Join(linkedDir, name)} {
			g.spellings = append(g.spellings, forgedEntry{location: location, needs: []string{path}})
		}
		g.spellings = append(g.spellings, forgedEntry{location: link, needs: []string{link, path}})
	}
	return g
}

// grow commits a snapshot with some manifests of any earlier snapshots, and some new ones.
func (g *tangle) grow() {
	var manifests []forgedManifest
	for _, m := range g.written {
		if rapid.Bool().Draw(g.t, "keeps a manifest") {
			manifests = append(manifests, m)
		}
	}
	for range rapid.IntRange(0, 3).Draw(g.t, "new manifests") {
		entries := rapid.SliceOfN(rapid.SampledFrom(g.spellings), 1, 3).Draw(g.t, "files")
		for i := range entries {
			entries[i].status = rapid.SampledFrom([]iceberg.ManifestEntryStatus{added, existing, deleted}).Draw(g.t, "status")
			entries[i].part = rapid.SampledFrom([]string{"a", "b"}).Draw(g.t, "partition")
		}
		content := rapid.SampledFrom([]iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes}).Draw(g.t, "content")
		m := g.manifest(content, g.specs[rapid.IntRange(0, 1).Draw(g.t, "spec")], entries)
		manifests = append(manifests, m)
		g.written = append(g.written, m)
	}
	s := g.commit(manifests...)
	if n := rapid.IntRange(0, 4).Draw(g.t, "statistics"); n > 2 {
		g.addStatistics(s, g.Litter(g.dir, "metadata", fmt.Sprint(n, ".stats")))
	}
}

// released works out from the whole table which files only the snapshots with the given ids need.
func (f *forge) released(ids []int64) []string {
	var candidates, kept []string
	for _, s := range f.snapshots {
		named, needed := s.reach()
		if slices.Contains(ids, s.id) {
			candidates = append(candidates, named...)
		} else {
			kept = append(kept, needed...)
		}
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(path string) bool { return slices.Contains(kept, path) })
}

// watch returns a context that records the files on which one kind of operation is tried, without links to directories.
func watch(op intercept.Op) (ctx context.Context, names func() []string) {
	var mu sync.Mutex
	var seen []string
	ctx = testkit.Before(op, func(name string) error {
		dir, err := filepath.EvalSymlinks(filepath.Dir(name))
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, filepath.Join(dir, filepath.Base(name)))
		return err
	})
	return ctx, func() []string { return slices.Sorted(slices.Values(seen)) }
}

func TestExpiryDeletesExactlyWhatNoRetainedSnapshotReaches(t *testing.T) {
	seeded.Check(t, 150, func(t *rapid.T) {
		g := newTangle(t)
		for range rapid.IntRange(2, 6).Draw(t, "snapshots") {
			g.grow()
		}
		var ids []int64
		for _, s := range g.snapshots[:len(g.snapshots)-1] {
			if rapid.IntRange(0, 3).Draw(t, "expires") > 0 {
				ids = append(ids, s.id)
			}
		}
		decide := func(table.Metadata) ([]int64, []string, error) { return ids, nil, nil }
		expiry, err := g.Load().PlanExpiry(testkit.Quick(), decide, storage.ExpiryOptions{})
		require.NoError(t, err)

		// Each lost race adds a snapshot, which may bring back what was to go, and may spare a snapshot.
		race := func() {
			g.grow()
			if len(ids) > 0 && rapid.IntRange(0, 3).Draw(t, "spares") == 3 {
				ids = ids[1:]
			}
		}
		races := slices.Repeat([]func(){race}, rapid.IntRange(0, 2).Draw(t, "races"))
		require.NoError(t, expiry.Commit(testkit.Racing(races...)))

		ctx, removed := watch(intercept.Remove)
		require.NoError(t, expiry.DeleteFiles(ctx, 0).Err)
		require.ElementsMatch(t, g.released(ids), removed())
	})
}

func TestOrphanRemovalTakesExactlyWhatNoSnapshotReaches(t *testing.T) {
	seeded.Check(t, 50, func(t *rapid.T) {
		g := newTangle(t)
		for range rapid.IntRange(1, 3).Draw(t, "snapshots") {
			g.grow()
		}
		opts := storage.OrphanOptions{Location: filepath.Join(g.dir, "data"), OlderThan: time.Now().Add(time.Hour)}
		orphans, err := g.Load().PlanOrphans(testkit.Quick(), opts)
		require.NoError(t, err)
		for range rapid.IntRange(0, 2).Draw(t, "later snapshots") {
			g.grow()
		}

		var needed, want []string
		for _, s := range g.snapshots {
			_, more := s.reach()
			needed = append(needed, more...)
		}
		for i := range 10 {
			if path := filepath.Join(g.dir, "data", fmt.Sprint("f", i)); !slices.Contains(needed, path) {
				want = append(want, path)
			}
		}
		ctx, removed := watch(intercept.Remove)
		_, _, err = orphans.Run(ctx, 0)
		require.NoError(t, err)
		require.ElementsMatch(t, want, removed())
	})
}

// appended returns a table with a snapshot and a manifest for each of eight data files.
func appended(t *testing.T) (f *forge, manifests []forgedManifest) {
	f = newForge(t)
	for i := range 8 {
		manifests = append(manifests, f.dataManifest(f.entries(added, fmt.Sprint(i))))
		f.commit(manifests...)
	}
	return f, manifests
}

func TestExpiryReadsOnlyTheManifestsThatMatter(t *testing.T) {
	// expireAll returns the result's counts of data files and manifests, and how often a manifest was opened.
	expireAll := func(f *forge, races ...func()) []any {
		var opened atomic.Int64
		ctx := intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
			if op == intercept.Open && strings.HasPrefix(filepath.Base(name), "manifest-") {
				opened.Add(1)
			}
			if op == intercept.Swap && len(races) > 0 {
				races[0]()
				races = races[1:]
			}
			return do()
		})
		r, err := expire.run(ctx, f.Table)
		require.NoError(t, err)
		return []any{int(r.Rows[0][0].(int64)), int(r.Rows[0][3].(int64)), int(opened.Load())}
	}

	t.Run("none after appends", func(t *testing.T) {
		f, _ := appended(t)
		require.Equal(t, []any{0, 0, 0}, expireAll(f))
	})
	t.Run("the merged ones and their heir", func(t *testing.T) {
		f, manifests := appended(t)
		f.commit(append(manifests[2:], f.dataManifest(f.entries(existing, "0", "1")))...)
		require.Equal(t, []any{0, 2, 2 + 1}, expireAll(f))
	})
	t.Run("each once if a data file goes", func(t *testing.T) {
		f, manifests := appended(t)
		f.commit(append(manifests[1:], f.dataManifest(f.entries(deleted, "0"), f.entries(added, "copy")))...)
		require.Equal(t, []any{1, 1, 1 + 8}, expireAll(f))
	})
	t.Run("the new one after a lost race", func(t *testing.T) {
		f, manifests := appended(t)
		f.commit(manifests[1:]...)
		race := func() { f.commit(append(manifests[1:], f.dataManifest(f.entries(added, "late")))...) }
		require.Equal(t, []any{1, 1, 1 + 7 + 1}, expireAll(f, race))
	})
	t.Run("those of delete files if a statistics file goes", func(t *testing.T) {
		f, manifests := appended(t)
		unused := f.Litter(f.dir, "data", "unused.puffin")
		withVectors := f.Litter(f.dir, "data", "vectors.puffin")
		f.addStatistics(f.snapshots[0], unused)
		f.addStatistics(f.snapshots[1], withVectors)
		f.commit(append(manifests, f.manifest(iceberg.ManifestContentDeletes, f.specs[0], f.entries(added, "vectors.puffin")))...)
		require.Equal(t, []any{0, 0, 1}, expireAll(f))
		require.NoFileExists(t, unused)
		require.FileExists(t, withVectors)
	})
}

// The lists of these cleanups do not fit their memory, and so go through the temporary directory.
func TestCleanupOfManyFiles(t *testing.T) {
	const half = 17_000
	f := newForge(t)
	var all, even []string
	for i := range 2 * half {
		name := fmt.Sprint(i)
		all = append(all, name)
		if i%2 == 0 {
			even = append(even, name)
		}
	}
	f.commit(f.dataManifest(f.entries(added, all...)))
	f.commit(f.dataManifest(f.entries(existing, even...)))
	isEven := func(path string) bool { return strings.ContainsAny(path[len(path)-1:], "02468") }
	dataFiles := func(paths []string) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return !strings.Contains(path, "/t/data/") })
	}

	t.Run("without a temporary directory, nothing changes", func(t *testing.T) {
		t.Setenv("TMPDIR", filepath.Join(f.Dir, "missing"))
		before := f.OnDisk()
		for _, cleanup := range []planner{expire, orphans} {
			_, err := cleanup.run(t.Context(), f.Table)
			require.ErrorContains(t, err, "TMPDIR")
		}
		_, err := f.Load().Purge(t.Context())
		require.ErrorContains(t, err, "TMPDIR")
		require.Equal(t, before, f.OnDisk())
	})

	ctx, removed := watch(intercept.Remove)
	r, err := expire.run(ctx, f.Table)
	require.NoError(t, err)
	require.Equal(t, int64(half), r.Rows[0][0])
	require.Len(t, dataFiles(removed()), half)
	require.False(t, slices.ContainsFunc(dataFiles(removed()), isEven))

	// The files are links to one, which are quicker to make.
	old := f.Litter(f.Dir, "old")
	f.Age()
	for _, name := range all {
		require.NoError(t, os.Link(old, filepath.Join(f.dir, "data", name)))
	}
	r = f.Call("remove_orphan_files", procedures.Args{"trash_days": int32(1)})
	require.Len(t, r.Rows, half)
	left := dataFiles(f.OnDisk())
	require.Len(t, slices.DeleteFunc(left, func(path string) bool { return !isEven(path) }), half)
	require.Len(t, f.Call("restore_files", nil).Rows, half)

	rows := f.Call("check_table", nil).Rows
	require.Len(t, rows, half+1, "no file is Parquet")
	require.True(t, slices.IsSortedFunc(rows[:half], func(a, b []any) int { return strings.Compare(a[2].(string), b[2].(string)) }))

	purged, err := f.Load().Purge(testkit.Quick())
	require.NoError(t, err)
	require.Equal(t, half, purged.Kinds[storage.GarbageData])
	require.False(t, slices.ContainsFunc(dataFiles(f.OnDisk()), isEven))
}
