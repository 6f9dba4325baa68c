package budget

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCacheKeepsTheNewestAndNoErrors(t *testing.T) {
	b := New(8*10_000, 1)
	computed := 0
	get := func(key int, size int64, failure error) {
		_, err := Cached(b, key, func() (int, int64, error) { computed++; return key, size, failure })
		require.Equal(t, failure, err)
	}
	get(1, 4000, errors.New("cancelled"))
	get(1, 4000, nil)
	get(2, 4000, nil)
	get(1, 4000, nil)
	require.Equal(t, 3, computed)
	get(3, 1<<30, nil)
	get(3, 1<<30, nil)
	require.Equal(t, 4, computed)
	get(2, 4000, nil)
	require.Equal(t, 5, computed)
	require.EqualValues(t, 4000+entryBytes, b.cache.size)
}

func TestPaceDoesNotMakeUpForAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPace(100)
		time.Sleep(time.Hour)
		start := time.Now()
		for range 11 {
			p.Spend(t.Context(), 100, func(int64) {})
		}
		require.Equal(t, 9750*time.Millisecond, time.Since(start), "a second of credit, and the first part")
	})
}
