package state

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSummaries(t *testing.T) {
	testSummaries(t, t.TempDir())
}

// testSummaries runs each test on the state at a location, with no summaries at first.
func testSummaries(t *testing.T, location string) {
	for name, test := range map[string]func(*testing.T, func() *Summaries){
		"outlast their process":     testSummariesOutlastTheirProcess,
		"least recently used go":    testLeastRecentlyUsedGo,
		"most reads write nothing":  testMostReadsWriteNothing,
		"processes share one bound": testProcessesShareOneBound,
	} {
		t.Run(name, func(t *testing.T) {
			open := func() *Summaries {
				db, err := Open(t.Context(), location)
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, db.Close()) })
				return NewSummaries(db)
			}
			_, err := open().db.Change(t.Context(), `DELETE FROM sinter_summaries`)
			require.NoError(t, err)
			test(t, open)
		})
	}
}

// numbered returns n values of a size, whose keys begin with a prefix.
func numbered(prefix string, n, size int) map[string][]byte {
	values := map[string][]byte{}
	for i := range n {
		values[fmt.Sprint(prefix, i)] = bytes.Repeat([]byte{byte(i)}, size)
	}
	return values
}

// load returns what the table "t" has for the keys of some values.
func load(t testing.TB, s *Summaries, values map[string][]byte) map[string][]byte {
	loaded, err := s.Load(t.Context(), "t", slices.Collect(maps.Keys(values)))
	require.NoError(t, err)
	return loaded
}

func scalar(t *testing.T, s *Summaries, aggregate string) (n int64) {
	require.NoError(t, s.db.QueryRowContext(t.Context(), `SELECT `+aggregate+` FROM sinter_summaries`).Scan(&n))
	return n
}

func testSummariesOutlastTheirProcess(t *testing.T, open func() *Summaries) {
	values := numbered("small", 250, 30)
	maps.Copy(values, numbered("large", 6, 1<<20))
	values["\x00\xff'"+strings.Repeat("long", 5000)] = []byte("123")
	first := open()
	require.NoError(t, first.Save(t.Context(), "t", values))
	require.NoError(t, first.Save(t.Context(), "other", map[string][]byte{"small0": {9}, "empty": {}}))
	require.NoError(t, first.Save(t.Context(), "t", nil))

	second := open()
	require.True(t, maps.EqualFunc(values, load(t, second, values), bytes.Equal))
	require.Empty(t, load(t, second, nil))
	other, err := second.Load(t.Context(), "other", []string{"small0", "small0", "small1", "empty"})
	require.NoError(t, err)
	require.True(t, maps.EqualFunc(map[string][]byte{"small0": {9}, "empty": {}}, other, bytes.Equal), other)

	replaced := map[string][]byte{"small0": []byte("new")}
	require.NoError(t, second.Save(t.Context(), "t", replaced))
	require.Equal(t, replaced, load(t, first, replaced))
}

func testLeastRecentlyUsedGo(t *testing.T, open func() *Summaries) {
	s := open()
	s.limit = 32 * 2 * rowOverhead
	now := time.Now()
	s.now = func() time.Time { return now }

	used := numbered("used", 10, rowOverhead)
	require.NoError(t, s.Save(t.Context(), "t", used))
	for round := range 100 {
		now = now.Add(useResolution)
		require.Equal(t, used, load(t, s, used))
		require.NoError(t, s.Save(t.Context(), "t", numbered(fmt.Sprint(round, "-"), 1, rowOverhead)))
		require.LessOrEqual(t, scalar(t, s, "SUM(size)"), s.limit)
	}
	require.Empty(t, load(t, s, numbered("70-", 1, 0)))
	require.Len(t, load(t, s, numbered("85-", 1, 0)), 1)
}

func testMostReadsWriteNothing(t *testing.T, open func() *Summaries) {
	s := open()
	saved := time.Now()
	now := saved
	s.now = func() time.Time { return now }
	values := numbered("", 150, 1)
	require.NoError(t, s.Save(t.Context(), "t", values))

	now = saved.Add(useResolution - time.Second)
	load(t, s, values)
	require.Equal(t, saved.UnixMilli(), scalar(t, s, "MAX(used_at)"))
	now = saved.Add(useResolution)
	load(t, s, values)
	require.Equal(t, now.UnixMilli(), scalar(t, s, "MIN(used_at)"))
}

func testProcessesShareOneBound(t *testing.T, open func() *Summaries) {
	const limit = 1000 * rowOverhead
	shared := numbered("shared", 300, 10)
	var processes sync.WaitGroup
	for range 4 {
		s := open()
		processes.Go(func() { assert.NoError(t, s.Save(t.Context(), "t", shared)) })
	}
	processes.Wait()
	require.Equal(t, shared, load(t, open(), shared))

	// Each of these ends before it has saved enough to look at the total a second time.
	for i := range 20 {
		s := open()
		s.limit = limit
		require.NoError(t, s.Save(t.Context(), "t", numbered(fmt.Sprint(i, "-"), 50, 0)))
		require.LessOrEqual(t, scalar(t, s, "SUM(size)"), s.limit)
	}
}

func BenchmarkSummaries(b *testing.B) {
	db, err := Open(b.Context(), b.TempDir())
	require.NoError(b, err)
	defer db.Close()
	s := NewSummaries(db)
	values := numbered("", 5000, 200)
	b.Run("save 5000", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, s.Save(b.Context(), "t", values))
		}
	})
	b.Run("load 5000", func(b *testing.B) {
		require.NoError(b, s.Save(b.Context(), "t", values))
		for b.Loop() {
			require.Len(b, load(b, s, values), len(values))
		}
	})
}
