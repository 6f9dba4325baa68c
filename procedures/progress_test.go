package procedures_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

const maxRate = "sinter.compaction.max-bytes-per-second"

// fragmented returns a table with two files in each of three partitions, and their bytes.
func fragmented(t *testing.T) (tbl *testkit.Table, size int64) {
	tbl = testkit.New(t).Create("t", 2, testkit.ByPart)
	for id := range int64(6) {
		tbl.Insert(strconv.FormatInt(id%3, 10), id)
	}
	dataFiles, _ := tbl.Files()
	for _, f := range dataFiles {
		size += f.Size
	}
	return tbl, size
}

func TestThrottleHoldsAllGroupsToOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tbl, size := fragmented(t)
		tbl.Set(maxRate, "10")
		want := time.Duration(size) * time.Second / 10

		ctx, cancel := context.WithTimeout(testkit.Quick(), want-time.Second)
		defer cancel()
		start := time.Now()
		_, err := tbl.TryCompact(ctx, "full", "")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, want-time.Second, time.Since(start))
		tbl.RequireFiles(6, 0)
		require.Empty(t, tbl.Strays())

		start = time.Now()
		tbl.Compact("full", "")
		require.InDelta(t, want, time.Since(start), float64(time.Millisecond))
		tbl.RequireFiles(3, 0)

		tbl.Set(maxRate, "0")
		start = time.Now()
		tbl.Call("rewrite_data_files", testkit.Options("rewrite-all", "true"))
		require.Zero(t, time.Since(start))
	})
}

func TestThrottledProgressKeepsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tbl, size := fragmented(t)
		tbl.Set(maxRate, "10")
		start := time.Now()
		env := tbl.Env()
		var shown int64
		env.Observe = func(e procedures.Event) {
			if e.Phase == "write" {
				shown = e.Done
				assert.InDelta(t, 10*time.Since(start).Seconds(), e.Done, 10)
			}
		}
		runIn(t, env, tbl, "rewrite_data_files", testkit.Options("rewrite-all", "true"))
		require.Equal(t, size, shown)
	})
}

func runIn(t *testing.T, env procedures.Env, tbl *testkit.Table, name string, args procedures.Args) {
	proc, err := procedures.Builtin().Lookup(name)
	require.NoError(t, err)
	args["table"] = tbl.Name.String()
	plan, err := procedures.Request{Procedure: proc, Args: args}.Plan(testkit.Quick(), env)
	require.NoError(t, err)
	_, err = plan.Run(testkit.Quick())
	require.NoError(t, err)
}

// observed runs a procedure, and returns the percentages of each phase in order.
func observed(t *testing.T, tbl *testkit.Table, name string, args procedures.Args) map[string][]int {
	var mu sync.Mutex
	phases := map[string][]int{}
	env := tbl.Env()
	env.Observe = func(e procedures.Event) {
		mu.Lock()
		defer mu.Unlock()
		phases[e.Phase] = append(phases[e.Phase], e.Percent())
	}
	runIn(t, env, tbl, name, args)
	return phases
}

func TestEveryPhaseMoves(t *testing.T) {
	tbl, _ := fragmented(t)
	moves := func(percents []int) {
		t.Helper()
		require.IsNonDecreasing(t, percents)
		require.Greater(t, len(percents), 3)
		require.Equal(t, []int{0, 100}, []int{percents[0], percents[len(percents)-1]})
	}
	require.Contains(t, observed(t, tbl, "rewrite_manifests", procedures.Args{}), "write")

	tbl.Set("sinter.compaction.verify", "checksum")
	phases := observed(t, tbl, "rewrite_data_files", testkit.Options("rewrite-all", "true"))
	moves(phases["write"])
	require.Equal(t, 0, phases["verify"][0])
	require.Contains(t, phases["verify"], 100)
	require.Contains(t, phases["commit"], 100)

	sorted := testkit.Options("rewrite-all", "true")
	sorted["strategy"], sorted["sort_order"] = "sort", "val"
	phases = observed(t, tbl, "rewrite_data_files", sorted)
	require.NotContains(t, phases, "write")
	require.GreaterOrEqual(t, phases["sort"][len(phases["sort"])-1], 99)

	moves(observed(t, tbl, "expire_snapshots", testkit.AllHistory())["clean up"])

	for i := range 4 {
		tbl.Litter(tbl.Metadata().Location(), "data", strconv.Itoa(i))
	}
	tbl.Age()
	require.Equal(t, []int{0, 0, 25, 50, 75, 100}, observed(t, tbl, "remove_orphan_files", procedures.Args{})["clean up"])
}
