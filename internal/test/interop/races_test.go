//go:build interop

package interop

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func (tb *table) commitStaged() error {
	return spark.Call(tb.t.Context(), "commit_staged", peers.Args{"table": tb.name}, nil)
}

func (tb *table) lastOperation() string {
	tb.t.Helper()
	return tb.values("SELECT operation FROM $t.snapshots JOIN $t.refs USING (snapshot_id) WHERE name = 'main'")[0]
}

// Spark's rewrite counts on a newer equality delete to go on applying to its
// output, and looks for new position deletes only in snapshots that are not a
// replace. A minor that converts the one into the other must therefore fail it.
func TestSparkRewriteRacesAMinor(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint)")
		tb.fill("id", 2, 10)
		restore := tb.checkpoint()
		race := func(between func()) error {
			restore()
			tb.call("stage_rewrite", peers.Args{}, nil)
			tb.deleteKeys("SELECT 3L AS id", 0)
			between()
			err := tb.commitStaged()
			require.Equal(t, 19, tb.count("$t"))
			require.Zero(t, tb.count("$t WHERE id = 3"), "the deleted row is back")
			return err
		}
		require.NoError(t, race(func() {}), "without the minor, Spark's rewrite commits")
		require.ErrorContains(t, race(func() {
			tb.sinter(minor)
			require.Equal(t, "delete", tb.lastOperation())
		}), "ValidationException")

		restore()
		tb.call("stage_rewrite", peers.Args{}, nil)
		tb.call("upsert", peers.Args{"query": "SELECT 3L AS id"}, nil)
		tb.sinter(minor)
		require.Equal(t, "overwrite", tb.lastOperation())
		require.ErrorContains(t, tb.commitStaged(), "ValidationException")
		require.Equal(t, 1, tb.count("$t WHERE id = 3"), "the replaced row is back")
	})
}

// Java finds that a file is gone by its DELETED manifest entry. Without one, a
// racing DELETE would commit and delete nothing.
func TestSparkDeleteRacesARewrite(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)", "commit.manifest.min-count-to-merge=2")
	tb.fill("id", 3, 10)
	tb.spark("DELETE FROM $t WHERE id % 10 = 1")
	restore := tb.checkpoint()
	files := tb.liveFiles()
	stage := func() { tb.call("stage_delete", peers.Args{"where": "id = 5"}, nil) }

	for _, sql := range []string{major, full, binpack} {
		stage()
		tb.sinter(sql)
		require.Equal(t, "replace", tb.lastOperation())
		require.Equal(t, without(files, tb.liveFiles()),
			tb.values("SELECT data_file.file_path FROM $t.entries JOIN $t.refs USING (snapshot_id) WHERE status = 2"), sql)
		tb.sinter("INSERT INTO $t VALUES (100)")
		require.ErrorContains(t, tb.commitStaged(), "missing data files", sql)
		restore()
	}

	stage()
	tb.sinter("INSERT INTO $t VALUES (100)")
	require.NoError(t, tb.commitStaged(), "without the rewrite, Spark's delete commits")
}

// plan uses the Go API, since nothing can hold a statement between its plan and its commit.
func (tb *table) plan(tier string) procedures.Plan {
	t := tb.t
	t.Helper()
	catalog, err := storage.Open(t.Context(), storage.Config{Warehouse: string(warehouse)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, catalog.Close()) })
	namespace, name, _ := strings.Cut(tb.name, ".")
	plan, err := procedures.Compact().On(storage.Name{Namespace: namespace, Table: name}, procedures.Args{"tier": tier}).Plan(t.Context(), procedures.Env{Catalog: catalog, Now: time.Now()})
	require.NoError(t, err)
	return plan
}

// Spark commits between our plan and our commit. Ours commits unless its inputs
// are gone, and the rows are as Spark left them.
func TestCompactionRacesSpark(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)", sharedDeletes)
		tb.fill("id, 'a'", 2, 10)
		tb.spark("DELETE FROM $t WHERE id % 10 = 1")
		tb.deleteKeys("SELECT explode(array(2L, 12L)) AS id", 0, "a")
		restore := tb.checkpoint()
		run := func(statements ...string) func() { return func() { tb.spark(statements...) } }

		for _, rival := range []struct {
			name       string
			commit     func()
			mustCommit bool // unless it takes the inputs away
		}{
			{"an append", run("INSERT INTO $t VALUES (2, 'a')"), true},
			{"an equality delete", func() { tb.deleteKeys("SELECT 5L AS id", 0, "a") }, true},
			{"an equality delete under a spec that is then dropped", func() {
				tb.deleteKeys("SELECT 5L AS id", 0, "a")
				tb.spark("ALTER TABLE $t DROP PARTITION FIELD p")
			}, true},
			{"a position delete", run("UPDATE $t SET id = 100 WHERE id = 5"), true},
			{"a position delete that is then rewritten", run("DELETE FROM $t WHERE id = 5",
				"CALL system.rewrite_position_delete_files('$t', map('rewrite-all', 'true'))"), true},
			{"an equality delete that a minor then converts", func() {
				tb.deleteKeys("SELECT 5L AS id", 0, "a")
				tb.sinter(minor)
			}, true},
			{"a rewrite", run(binpack), false},
			{"a truncation", run("DELETE FROM $t", "INSERT INTO $t VALUES (1, 'a')"), false},
		} {
			// Each tier meets the same commit, since Run only sees the table as it then is.
			restore()
			tiers := []string{"minor", "major", "full"}
			var plans []procedures.Plan
			for _, tier := range tiers {
				plans = append(plans, tb.plan(tier))
			}
			rival.commit()
			j := tb.judge()
			raced := tb.checkpoint()
			files := tb.liveFiles()
			for i, plan := range plans {
				what := tiers[i] + " against " + rival.name
				result, err := plan.Run(t.Context())
				require.NoError(t, err, what)
				require.Equal(t, rival.mustCommit, len(result.Warnings) == 0, "%s: %v", what, result.Warnings)
				// A rival's minor may have left ours nothing to do.
				if rival.mustCommit && (tiers[i] != "minor" || !strings.Contains(rival.name, "minor")) {
					require.NotEqual(t, files, tb.liveFiles(), "%s did nothing", what)
				}
				j.sameRowsAfter(what)
				raced()
			}
		}
	})
}
