package procedures_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

// A copier copies a table to a folder whose name is longer, and needs quotes in CSV.
type copier struct {
	*testkit.Table
	t      *testing.T
	target string
}

func copying(t *testing.T, tbl *testkit.Table) copier {
	return copier{Table: tbl, t: t, target: t.TempDir() + `/a longer name, "quoted"`}
}

func (c copier) args(more procedures.Args) procedures.Args {
	args := procedures.Args{"source_prefix": c.Metadata().Location(), "target_prefix": c.target}
	maps.Copy(args, more)
	return args
}

// copy returns the latest version, and the files that it has copied.
func (c copier) copy(more procedures.Args) (string, []string) {
	row := c.Call("rewrite_table_path", c.args(more)).Rows[0]
	return row[0].(string), testkit.CopyListed(c.t, row[1].(string))
}

// requireSame deletes the table, and requires that a version of the copy is whole and has the table's history.
func (c copier) requireSame(version string) *testkit.Table {
	rows := map[int64][]testkit.Row{}
	for _, s := range c.Metadata().Snapshots() {
		rows[s.SnapshotID] = c.Read(s.SnapshotID)
	}
	require.NoError(c.t, os.RemoveAll(c.Metadata().Location()))

	copied := testkit.New(c.t).Table("copy")
	copied.Call("register_table", procedures.Args{"metadata_file": c.target + "/metadata/" + version})
	for id, want := range rows {
		require.Equal(c.t, want, copied.Read(id))
	}
	copied.RequireWhole(true)
	return copied
}

func TestCopyOfATable(t *testing.T) {
	for _, version := range []int{1, 2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			c := copying(t, messy(t, version))
			if version == 2 {
				c.DeleteShared(3, 7)
			}
			c.Set("write.metadata.compression-codec", "gzip")
			c.Set("write.data.path", c.Metadata().Location()+"/elsewhere")
			c.Compact("full", "part = 'b'")
			before := c.OnDisk()

			args := procedures.Args{"staging_location": t.TempDir()}
			if version == 1 {
				args["source_prefix"] = "file://" + c.Metadata().Location()
			}
			latest, copied := c.copy(args)
			require.Equal(t, path.Base(c.Load().Version()), latest)
			require.Len(t, copied, len(before))
			require.Equal(t, before, c.OnDisk())

			table := c.requireSame(latest)
			require.Equal(t, c.target+"/elsewhere", table.Metadata().Properties()["write.data.path"])
			rows := table.Rows()
			table.Compact("full", "")
			require.Equal(t, rows, table.Rows())
		})
	}
}

func TestIncrementalCopy(t *testing.T) {
	for _, version := range []int{1, 2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			c := copying(t, messy(t, version))
			staging := t.TempDir()
			first := path.Base(c.Load().Version())
			c.Insert("c", 100, 101)
			latest, copied := c.copy(procedures.Args{"end_version": first, "staging_location": staging})
			require.Equal(t, first, latest)

			// None of this may change the size of a file that the first copy has.
			c.Set("write.delete.parquet.compression-codec", "uncompressed")
			c.Set("format-version", fmt.Sprint(max(version, 2)))
			c.Delete(100, 20)
			c.Call("rewrite_manifests", nil)
			c.Insert("c", 102)
			c.Call("expire_snapshots", testkit.AllHistory())
			latest, more := c.copy(procedures.Args{"start_version": latest, "staging_location": staging})
			for _, file := range more {
				require.NotContains(t, copied, file)
			}
			c.requireSame(latest)
		})
	}
}

func TestIncrementRecordsTheSizesOfEarlierManifests(t *testing.T) {
	c := copying(t, messy(t, 2))
	latest, _ := c.copy(nil)
	c.Insert("c", 100)
	latest, copied := c.copy(procedures.Args{"start_version": latest})
	require.Len(t, copied, 4)

	manifests, err := c.requireSame(latest).Metadata().CurrentSnapshot().Manifests(icebergio.LocalFS{})
	require.NoError(t, err)
	for _, m := range manifests {
		info, err := os.Stat(m.FilePath())
		require.NoError(t, err)
		require.Equal(t, info.Size(), m.Length())
	}
}

func TestCopyHasTheFilesOfExpiredSnapshots(t *testing.T) {
	c := copying(t, messy(t, 2))
	first := c.Load().Version()
	c.Set("write.metadata.previous-versions-max", "3")
	c.Compact("minor", "")
	c.Call("expire_snapshots", testkit.AllHistory())
	require.NoError(t, os.Remove(first))

	r := c.Call("rewrite_table_path", c.args(nil))
	require.Contains(t, r.Warnings[0], "lacks 1 metadata file")
	testkit.CopyListed(t, r.Rows[0][1].(string))

	// The default staging folder is the table's own litter.
	c.Age()
	c.Call("remove_orphan_files", procedures.Args{"trash_days": int32(0)})
	require.NoFileExists(t, r.Rows[0][1].(string))
	c.requireSame(r.Rows[0][0].(string))
}

func TestCopyOverwritesNothing(t *testing.T) {
	c := copying(t, messy(t, 2))
	location := c.Metadata().Location()
	link := t.TempDir() + "/link"
	require.NoError(t, os.Symlink(location, link))
	linkedInside := t.TempDir()
	require.NoError(t, os.Symlink(location+"/metadata", linkedInside+"/metadata"))
	c.Litter(linkedInside, "litter")
	other := c.Create("t2", 2).Metadata().Location()

	for says, args := range map[string]procedures.Args{
		"is not under the source prefix": {"source_prefix": strings.TrimSuffix(location, "b/t")},
		"letter for letter":              {"source_prefix": "file:" + location},
		"the same place":                 {"target_prefix": link + "/"},
		"is the source prefix":           {"staging_location": link},
		"exists with other contents":     {"staging_location": linkedInside},
		"where table db.t2 keeps files":  {"staging_location": other + "/staging"},
		"absolute path":                  {"target_prefix": "backup"},
		"end of the path":                {"target_prefix": "s3://bucket/t?signature"},
		`has no file "v1"`:               {"start_version": "v1"},
		"end_version is empty":           {"end_version": " "},
	} {
		refuses(t, c.Table, "rewrite_table_path", c.args(args), says)
	}

	earlier := c.Load().Version()
	c.Insert("a", 100)
	backwards := procedures.Args{"start_version": c.Load().Version(), "end_version": earlier}
	refuses(t, c.Table, "rewrite_table_path", c.args(backwards), "does not come before")
	c.Set("write.data.path", t.TempDir())
	refuses(t, c.Table, "rewrite_table_path", c.args(nil), "write.data.path, ")
}

func TestStaging(t *testing.T) {
	c := copying(t, messy(t, 3))
	before := c.OnDisk()
	plan, err := c.PlanCall(t.Context(), "rewrite_table_path", c.args(nil))
	require.NoError(t, err)
	explained := plan.Explain().Rows
	require.Equal(t, []any{"position-delete file", "rewrite", int32(4)}, explained[3][:3])
	require.Equal(t, []any{"data file", "list", int32(6)}, explained[5][:3])

	_, err = plan.Run(testkit.Before(intercept.Create, func(name string) error {
		if strings.HasSuffix(name, "file-list") {
			return syscall.ENOSPC
		}
		return nil
	}))
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Equal(t, before, c.OnDisk())

	staging := c.Metadata().Location() + "/staging"
	r := c.Call("rewrite_table_path", c.args(procedures.Args{"staging_location": staging, "create_file_list": false}))
	require.Equal(t, []any{"N/A", explained[2][2], int32(4)}, r.Rows[0][1:])
	require.Contains(t, r.Warnings[0], "orphan removal refuses")
	require.NoFileExists(t, staging+"/file-list")
	r = c.Call("rewrite_table_path", c.args(procedures.Args{"staging_location": staging + "/"}))
	require.Equal(t, staging+"/file-list", r.Rows[0][1])
}

func TestIncrementHasTheFilesOfASnapshotThatNoVersionShows(t *testing.T) {
	c := copying(t, testkit.New(t).Create("t", 1))
	c.Insert("a", 1)
	first, _ := c.copy(nil)
	versions := len(slices.Collect(c.Metadata().PreviousFiles())) + 1
	c.Insert("a", 2)
	c.Insert("a", 3)
	c.Call("expire_snapshots", testkit.AllHistory())
	// This is what one transaction leaves that makes all three changes.
	editMetadata(t, c.Table, func(m map[string]any) { m["metadata-log"] = m["metadata-log"].([]any)[:versions] })

	latest, _ := c.copy(procedures.Args{"start_version": first})
	c.requireSame(latest).RequireIDs(1, 2, 3)
}

func TestCopyRefusesAPathThatClimbsOutOfThePrefix(t *testing.T) {
	c := copying(t, testkit.New(t).Create("t", 2))
	c.Insert("a", 1)
	editMetadata(t, c.Table, func(m map[string]any) {
		m["properties"] = map[string]any{"write.data.path": m["location"].(string) + "/../shared"}
	})
	refuses(t, c.Table, "rewrite_table_path", c.args(nil), "is not under the source prefix")
}

func TestStagedMetadataIsNotTakenForTheTables(t *testing.T) {
	c := copying(t, testkit.New(t).Create("t", 2))
	c.Insert("a", 1)
	latest, _ := c.copy(nil)
	newest, err := c.Catalog.NewestMetadata(t.Context(), c.Metadata().Location()+"/metadata")
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(newest, "/t/metadata/"+latest), newest)
}
