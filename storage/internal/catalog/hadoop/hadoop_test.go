package hadoop_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// A scene is db.t, with rows 1 and 2 at version 3.
type scene struct {
	*testkit.Table
	t *testing.T
}

func newScene(t *testing.T) scene {
	w := &testkit.World{T: t, Dir: t.TempDir()}
	for _, c := range []**storage.Catalog{&w.Catalog, &w.Rival} {
		var err error
		*c, err = storage.Open(t.Context(), storage.Config{Catalog: "hadoop:" + w.Dir})
		require.NoError(t, err)
	}
	require.NoError(t, w.Rival.CreateNamespace(t.Context(), "db"))
	s := scene{w.Create("t", 2), t}
	s.Insert("a", 1)
	s.Insert("a", 2)
	return s
}

func (s scene) file(name string) string { return filepath.Join(s.Dir, "db", "t", "metadata", name) }
func (s scene) version(n int) string    { return s.file(fmt.Sprintf("v%d.metadata.json", n)) }

func (s scene) write(file, text string) {
	require.NoError(s.t, os.WriteFile(file, []byte(text), 0o666))
}

func (s scene) read(file string) string {
	text, err := os.ReadFile(file)
	require.NoError(s.t, err)
	return string(text)
}

// ours loads the table in the Sinter under test.
func (s scene) ours() *storage.Table {
	loaded, err := s.Catalog.Table(s.t.Context(), s.Name)
	require.NoError(s.t, err)
	return loaded
}

func (s scene) add(ctx context.Context, id int64) error {
	return testkit.Change(ctx, s.ours(), []testkit.Row{{testkit.IDField: id}}, nil)
}

func (s scene) requireIDs(want ...int64) {
	s.t.Helper()
	var got []int64
	for _, p := range s.Places() {
		got = append(got, p.Row.ID())
	}
	require.ElementsMatch(s.t, want, got)
}

// afterLink calls f once, just after a commit has given its file a name.
func afterLink(f func() error) context.Context {
	called := false
	return intercept.With(context.Background(), func(op intercept.Op, _ string, do func() error) error {
		if err := do(); op != intercept.Swap || called || err != nil {
			return err
		}
		called = true
		return f()
	})
}

func TestNoHintHidesTheNewestVersion(t *testing.T) {
	for _, hint := range []string{"1", "99", "", "\x00\x00", "missing"} {
		s := newScene(t)
		require.NoError(t, errors.Join(os.Remove(s.version(2)), os.Remove(s.file("version-hint.text"))))
		if hint != "missing" {
			s.write(s.file("version-hint.text"), hint)
		}
		s.requireIDs(1, 2)
		s.Insert("a", 3)
		require.Equal(t, "4", s.read(s.file("version-hint.text")))
	}
}

func TestCompressedVersions(t *testing.T) {
	s := newScene(t)
	s.Set("write.metadata.compression-codec", "gzip")
	require.FileExists(t, s.version(4), "it is the name that a rival at version 3 looks for")
	s.Insert("a", 3)
	require.NoError(t, os.Rename(s.file("v5.gz.metadata.json"), s.file("v5.metadata.json.gz")))
	s.Insert("a", 4)
	require.FileExists(t, s.file("v6.gz.metadata.json"))
	s.requireIDs(1, 2, 3, 4)
}

func TestWritersTakeTurns(t *testing.T) {
	s := newScene(t)
	var g errgroup.Group
	for _, loaded := range []*storage.Table{s.ours(), s.Load()} {
		for id := range int64(20) {
			g.Go(func() error {
				return testkit.Change(testkit.Quick(), loaded, []testkit.Row{{testkit.IDField: id}}, nil)
			})
		}
	}
	require.NoError(t, g.Wait())
	require.Len(t, s.Places(), 42)
	require.Empty(t, s.Strays())
}

func TestACommitNeverHidesInAGap(t *testing.T) {
	for _, op := range []intercept.Op{intercept.Create, intercept.Swap} {
		s := newScene(t)
		raced := false
		ctx := testkit.Before(op, func(name string) error {
			if op == intercept.Create && filepath.Ext(name) != ".temp" || raced {
				return nil
			}
			raced = true
			time.Sleep(2 * time.Millisecond) // The log tells versions apart by their time.
			s.Insert("a", 3)
			s.Insert("a", 4)
			return os.Remove(s.version(4))
		})
		require.NoError(t, s.add(ctx, 5))
		s.requireIDs(1, 2, 3, 4, 5)
		require.NoFileExists(t, s.version(4))
	}
}

func TestOutcomes(t *testing.T) {
	s := newScene(t)
	require.NoError(t, s.add(afterLink(func() error { return errors.New("lost reply") }), 3))
	require.NoError(t, s.add(afterLink(func() error { s.Insert("a", 5); return nil }), 4), "others may build on a commit at once")
	s.requireIDs(1, 2, 3, 4, 5)
	require.Equal(t, "6", s.read(s.file("version-hint.text")))
	require.Empty(t, s.Strays())

	// Java has seen that the name is free, and renames its file only after ours is there.
	theirs := s.file(uuid.NewString() + ".metadata.json")
	renamed := make(chan error)
	err := s.add(afterLink(func() error {
		s.write(theirs, s.read(s.version(6)))
		time.AfterFunc(50*time.Millisecond, func() { renamed <- os.Rename(theirs, s.version(7)) })
		return nil
	}), 6)
	require.NoError(t, <-renamed)
	require.ErrorIs(t, err, storage.ErrUnknownOutcome)

	err = s.add(testkit.Before(intercept.SyncDir, func(string) error {
		if _, err := os.Stat(s.version(8)); err == nil {
			return errors.New("no sync")
		}
		return nil
	}), 7)
	require.ErrorIs(t, err, storage.ErrUnknownOutcome)
	s.requireIDs(1, 2, 3, 4, 5, 7)
}

// With no snapshot to look for, only the log of versions shows that a commit has held.
func TestOutcomeOfAPropertyChange(t *testing.T) {
	s := newScene(t)
	set := func(then func()) error {
		return s.ours().SetProperties(afterLink(func() error { then(); return nil }), map[string]string{"owner": uuid.NewString()}, nil)
	}
	require.NoError(t, set(func() { s.Insert("a", 3) }))
	require.NoFileExists(t, s.version(6), "the change is made once")

	err := set(func() {
		s.Set("write.metadata.previous-versions-max", "1")
		s.Insert("a", 4)
	})
	require.ErrorIs(t, err, storage.ErrUnknownOutcome)
	require.FileExists(t, s.version(6))
	s.requireIDs(1, 2, 3, 4)
}

func TestACommitGivesWayToJava(t *testing.T) {
	s := newScene(t)
	theirs := s.file(uuid.NewString() + ".metadata.json")
	renamed := make(chan error)
	s.write(theirs, s.read(s.version(3)))
	time.AfterFunc(200*time.Millisecond, func() { renamed <- os.Rename(theirs, s.version(4)) })
	require.NoError(t, s.add(testkit.Quick(), 3))
	require.NoError(t, <-renamed)
	s.requireIDs(1, 2, 3)
}

func TestAStalledJavaOverwritesNothing(t *testing.T) {
	s := newScene(t)
	theirs := s.file(uuid.NewString() + ".metadata.json")
	require.NoError(t, s.add(afterLink(func() error {
		s.write(theirs, s.read(s.version(3)))
		return os.Chtimes(theirs, time.Time{}, time.Now().Add(-time.Minute))
	}), 3))
	require.ErrorIs(t, os.Rename(theirs, s.version(4)), os.ErrNotExist)
	s.requireIDs(1, 2, 3)
	require.Equal(t, []string{theirs + ".abandoned"}, s.Strays())
}

func TestATableMadeAgainIsAnother(t *testing.T) {
	s := newScene(t)
	again := func(first, second int64) {
		require.NoError(t, s.Rival.DropTable(t.Context(), s.Name))
		s.Create("t", 2)
		s.Insert("a", first)
		s.Insert("a", second)
	}
	old := s.ours()
	again(8, 9)
	s.requireIDs(8, 9)

	versions, err := s.Catalog.Versions(t.Context(), "db")
	require.NoError(t, err)
	require.Equal(t, s.ours().Version(), versions["t"])
	require.NotEqual(t, old.Version(), versions["t"])
	require.ErrorIs(t, old.Truncate(t.Context()), storage.ErrConflict)

	// The old table's version 3 is no base for the new one's version 4.
	require.ErrorIs(t, s.add(testkit.Racing(func() { again(6, 7) }), 10), storage.ErrConflict)
	s.requireIDs(6, 7)
}

func TestDrop(t *testing.T) {
	s := newScene(t)
	before := len(s.OnDisk())
	require.NoError(t, s.Catalog.DropTable(t.Context(), s.Name))
	require.Len(t, s.OnDisk(), before)
	moved, err := filepath.Glob(filepath.Join(s.Catalog.DroppedDir(), "db.t-*"))
	require.NoError(t, err)
	require.NoError(t, os.Rename(moved[0], filepath.Join(s.Dir, "db", "t")))

	// Unlike Spark's, our add_files takes no files from a table that it can see.
	borrower := s.Create("borrower", 2)
	aside := filepath.Join(s.Dir, ".aside")
	require.NoError(t, os.Rename(s.file(""), aside))
	borrower.Call("add_files", map[string]any{"source_table": "`parquet`.`" + filepath.Join(s.Dir, "db", "t", "data") + "`"})
	require.NoError(t, os.Rename(aside, s.file("")))
	require.ErrorContains(t, s.Catalog.DropTable(t.Context(), s.Name), "db.borrower uses")
	require.NoError(t, s.Catalog.DropTable(t.Context(), borrower.Name))
	require.NoError(t, os.RemoveAll(s.Catalog.DroppedDir()))

	stale := s.Load()
	s.Set("write.metadata.previous-versions-max", "1")
	_, err = stale.Purge(t.Context())
	require.ErrorIs(t, err, storage.ErrConflict)

	// What a purge deletes is not the table that has taken the name meanwhile.
	s.Litter(s.Dir, "db", "t", "notes.txt")
	_, err = s.ours().Purge(testkit.Before(intercept.Remove, func(name string) error {
		if filepath.Base(name) == "v4.metadata.json" {
			s.Create("t", 2)
		}
		return nil
	}))
	require.NoError(t, err)
	left := s.OnDisk()
	require.Len(t, left, 3)
	require.Equal(t, "notes.txt", filepath.Base(left[0]))
	require.Equal(t, []string{s.version(1), s.file("version-hint.text")}, left[1:])
}

func TestPurgePutsBackATableThatChangedAsItMoved(t *testing.T) {
	s := newScene(t)
	before := s.OnDisk()
	// The folder for dropped tables is made after the last look at this one.
	_, err := s.ours().Purge(testkit.Before(intercept.SyncDir, func(dir string) error {
		if dir == s.Dir {
			s.write(s.version(4), s.read(s.version(3)))
		}
		return nil
	}))
	require.ErrorIs(t, err, storage.ErrConflict)
	require.ElementsMatch(t, append(before, s.version(4)), s.OnDisk())
	s.requireIDs(1, 2)
}

func TestCleanupLeavesJavaAPath(t *testing.T) {
	s := newScene(t)
	s.Set("write.metadata.previous-versions-max", "2")
	s.Insert("a", 3)
	s.Insert("a", 4)
	s.Insert("a", 5) // That is version 7, whose log has 5 and 6.
	old, err := s.Load().OldMetadata(t.Context(), 1)
	require.NoError(t, err)
	require.Zero(t, old.Files, "a commit of Java's may have begun at any of them")
	require.Empty(t, s.Strays())

	s.write(s.file("version-hint.text"), "3")
	s.Age()
	require.Equal(t, []string{s.version(1), s.version(2)}, s.Strays())
	removed, err := s.Load().RemoveOldMetadata(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, 2, removed.Gone.Files)
	require.FileExists(t, s.version(3))

	s.write(s.file("version-hint.text"), "7")
	removed, err = s.Load().RemoveOldMetadata(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, 3, removed.Gone.Files)
	require.Empty(t, s.Strays())
	s.requireIDs(1, 2, 3, 4, 5)
}

func TestCleanupOpensNoGap(t *testing.T) {
	s := newScene(t)
	s.Set("write.metadata.previous-versions-max", "1")
	s.Insert("a", 3) // That is version 5, whose log has 4.
	s.Age()
	stuck := testkit.Before(intercept.Remove, func(name string) error {
		if name == s.version(2) {
			return os.ErrPermission
		}
		return nil
	})
	_, err := s.Load().RemoveOldMetadata(stuck, 1)
	require.NoError(t, err)
	require.Equal(t, []string{s.version(2), s.version(3)}, s.Strays())

	orphans, err := s.Load().PlanOrphans(t.Context(), storage.OrphanOptions{OlderThan: time.Now()})
	require.NoError(t, err)
	removed, _, err := orphans.Run(stuck, 0)
	require.NoError(t, err)
	unexpected := func(location string) error { return errors.New(location + " was removed") }
	require.NoError(t, orphans.EachRemoved(t.Context(), unexpected))
	require.Equal(t, 2, removed.Left)
	require.Equal(t, []string{s.version(2), s.version(3)}, s.Strays())

	butSecond := func(g storage.Garbage) bool { return g.Location != "file:"+s.version(2) }
	orphans, err = s.Load().PlanOrphans(t.Context(), storage.OrphanOptions{OlderThan: time.Now(), MayDelete: butSecond})
	require.NoError(t, err)
	removed, _, err = orphans.Run(t.Context(), 0)
	require.NoError(t, err)
	require.NoError(t, orphans.EachRemoved(t.Context(), unexpected))
	require.ErrorContains(t, removed.Err, "gap")
}

func TestDeleteAfterCommitWaitsForJava(t *testing.T) {
	s := newScene(t)
	s.Set("write.metadata.previous-versions-max", "1")
	s.Set("write.metadata.delete-after-commit.enabled", "true")
	s.Age()
	s.Insert("a", 3)
	s.Insert("a", 4)
	s.Insert("a", 5)
	left, err := filepath.Glob(s.file("v*.json"))
	require.NoError(t, err)
	require.Equal(t, []string{s.version(6), s.version(7), s.version(8)}, left, "a commit of Java's may be about to take the name v6")
}

func TestATableInsideAnother(t *testing.T) {
	s := newScene(t)
	// Java makes a table of a namespace's folder, whatever that holds.
	outer := filepath.Join(s.Dir, "db", "t")
	aside := filepath.Join(s.Dir, ".aside")
	require.NoError(t, os.Rename(outer, aside))
	require.NoError(t, s.Catalog.CreateNamespace(t.Context(), "db.t.deep"))
	def := s.Create("like", 2).Load().Definition()
	def.Location = ""
	require.NoError(t, s.Catalog.CreateTable(t.Context(), storage.Name{Namespace: "db.t.deep", Table: "inner"}, def))
	require.NoError(t, os.CopyFS(outer, os.DirFS(aside)))

	_, err := s.ours().PlanOrphans(t.Context(), storage.OrphanOptions{Location: filepath.Join(outer, "deep", "inner", "data")})
	require.ErrorContains(t, err, "db.t.deep.inner keeps files")
	require.ErrorContains(t, s.Catalog.DropTable(t.Context(), s.Name), "db.t.deep.inner uses")
	_, err = s.ours().Purge(t.Context())
	require.ErrorContains(t, err, "db.t.deep.inner uses")
	s.requireIDs(1, 2)
}

func TestATableThatHasMovedToAnotherCatalog(t *testing.T) {
	s := newScene(t)
	s.write(s.file("00004-"+uuid.NewString()+".metadata.json"), s.read(s.version(3)))
	_, err := s.ours().PlanOrphans(t.Context(), storage.OrphanOptions{})
	require.ErrorContains(t, err, "another kind of catalog has committed")
}

func TestNamespaces(t *testing.T) {
	s := newScene(t)
	c := s.Catalog
	ctx := t.Context()
	require.NoError(t, c.CreateNamespace(ctx, "db.in.deep"))
	s.Litter(s.Dir, ".sinter", "state.db")
	s.Litter(s.Dir, "hive.db", "other", "metadata", "00000-"+uuid.NewString()+".metadata.json")
	require.NoError(t, os.MkdirAll(filepath.Join(s.Dir, "db", "in", "deep", "failed", "data", "p=1"), 0o777))
	require.NoError(t, os.Symlink(s.Dir, filepath.Join(s.Dir, "db", "loop")))
	names, err := c.Namespaces(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"db", "db.in", "db.in.deep", "hive.db"}, names)

	_, err = c.Table(ctx, storage.Name{Namespace: "hive.db", Table: "other"})
	require.ErrorContains(t, err, "another kind of catalog")
	for _, table := range []string{"../db/t", "", "in"} {
		require.ErrorIs(t, c.DropTable(ctx, storage.Name{Namespace: "db", Table: table}), storage.ErrNoTable)
	}
	for _, name := range []string{"", "..", "db/in", "db.t", "db.t.data", ".sinter"} {
		require.ErrorIs(t, c.DropNamespace(ctx, name), storage.ErrNoNamespace, name)
	}
	require.ErrorIs(t, c.CreateNamespace(ctx, "db.t.sub"), storage.ErrInvalid)
	require.ErrorIs(t, c.CreateNamespace(ctx, "a..b"), storage.ErrInvalid)
	require.ErrorContains(t, c.DropNamespace(ctx, "db.in"), "still holds")
	require.NoError(t, c.DropNamespace(ctx, "db.in.deep"))
}

func TestRefusals(t *testing.T) {
	s := newScene(t)
	c := s.Catalog
	ctx := t.Context()
	u := storage.Name{Namespace: "db", Table: "u"}
	require.ErrorIs(t, c.RenameTables(ctx, []storage.Name{s.Name}, []storage.Name{u}), storage.ErrUnsupported)
	require.ErrorIs(t, c.SetNamespaceProperties(ctx, "db", map[string]string{"k": "v"}, nil), storage.ErrUnsupported)
	def := s.Load().Definition()
	def.Location = t.TempDir()
	require.ErrorIs(t, c.CreateTable(ctx, u, def), storage.ErrUnsupported)
	def.Location = ""
	def.Properties["write.metadata.path"] = t.TempDir()
	require.ErrorIs(t, c.CreateTable(ctx, u, def), storage.ErrUnsupported)

	s.Litter(s.Dir, "db", "u", "data", "precious.parquet")
	require.ErrorContains(t, c.CreateTable(ctx, u, s.Load().Definition()), "holds files")

	require.NoError(t, os.CopyFS(filepath.Join(s.Dir, "db", "copy"), os.DirFS(filepath.Join(s.Dir, "db", "t"))))
	_, err := c.Table(ctx, storage.Name{Namespace: "db", Table: "copy"})
	require.ErrorContains(t, err, "its files may be another table's")
	require.NoError(t, c.DropTable(ctx, storage.Name{Namespace: "db", Table: "copy"}))
	s.requireIDs(1, 2)

	_, err = storage.Open(ctx, storage.Config{Catalog: "hadoop:s3://bucket/warehouse"})
	require.ErrorContains(t, err, "must be on a local disk")
	_, err = storage.Open(ctx, storage.Config{Catalog: "hadoop:" + filepath.Join(s.Dir, "misspelt")})
	require.ErrorIs(t, err, storage.ErrInvalid)
}
