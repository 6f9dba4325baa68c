package retry

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDelaysGrowUpToTheLimit(t *testing.T) {
	doubling := Backoff{First: 10, Max: 50}
	for n, want := range []time.Duration{10, 20, 40, 50, 50} {
		assert.Equal(t, want, doubling.Delay(n))
	}

	slower := Backoff{First: 8, Max: 30, Factor: 1.5}
	for n, want := range []time.Duration{8, 12, 18, 27, 30} {
		assert.Equal(t, want, slower.Delay(n))
	}
}

func TestDelayDoesNotOverflow(t *testing.T) {
	for _, n := range []int{64, 2000, math.MaxInt} {
		assert.Equal(t, time.Hour, Backoff{First: time.Minute, Max: time.Hour}.Delay(n))
		assert.EqualValues(t, math.MaxInt64, Backoff{First: time.Minute, Max: math.MaxInt64}.Delay(n))
		assert.Zero(t, Backoff{Max: time.Hour}.Delay(n))
	}
}

func TestJitterFillsItsRange(t *testing.T) {
	for jitter, want := range map[Jitter][]time.Duration{
		NoJitter:         {8},
		HalfJitter:       {4, 5, 6, 7},
		FullJitter:       {0, 1, 2, 3, 4, 5, 6, 7},
		JitterAboveFirst: {2, 3, 4, 5, 6, 7},
	} {
		backoff := Backoff{First: 2, Max: 100, Jitter: jitter}
		seen := map[time.Duration]bool{}
		for range 1000 {
			seen[backoff.Delay(2)] = true
		}

		assert.Len(t, seen, len(want), "jitter %d", jitter)
		for _, delay := range want {
			assert.Contains(t, seen, delay, "jitter %d", jitter)
		}
	}
}

func TestJitterWithAnEmptyRange(t *testing.T) {
	assert.Zero(t, Backoff{Jitter: HalfJitter}.Delay(3))
	assert.Zero(t, Backoff{Jitter: FullJitter}.Delay(3))
	assert.EqualValues(t, 9, Backoff{First: 9, Max: 5, Jitter: JitterAboveFirst}.Delay(3))
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()

		require.NoError(t, Sleep(ctx, time.Second))
		assert.Equal(t, time.Second, time.Since(start))

		require.ErrorIs(t, Sleep(ctx, time.Hour), context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))

		assert.ErrorIs(t, Sleep(ctx, 0), context.DeadlineExceeded, "an ended context wins over an elapsed delay")
	})
}
