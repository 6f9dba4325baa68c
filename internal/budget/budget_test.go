package budget

import (
	"context"
	"errors"
	"fmt"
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

func TestClaimsWaitInTurnAndSmallOnesApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBuffers(8000)
		held := b.TryClaim(3000)
		held.Set(9000)

		ctx, giveUp := context.WithCancel(t.Context())
		outcomes := make(chan error, 2)
		for _, ctx := range []context.Context{ctx, t.Context()} {
			go func() {
				_, err := b.Claim(ctx, 3000)
				outcomes <- err
			}()
			synctest.Wait()
		}
		require.True(t, b.Wanted())
		require.NotNil(t, b.TryClaim(50))

		held.Set(5000)
		require.Nil(t, b.TryClaim(1000), "it would fit, but others came first")
		giveUp()
		require.ErrorIs(t, <-outcomes, context.Canceled)
		held.Release()
		require.NoError(t, <-outcomes)
		require.False(t, b.Wanted())
		require.EqualValues(t, 3000, b.large.used)
	})
}

func TestALargeListLeavesRoomForItsOwnRewrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bytes = 64 << 20
		b := New(bytes, 1)
		ctx := t.Context()
		release, err := b.Reserve(ctx, bytes)
		require.NoError(t, err)

		// The list waits for the reservation, and another claim for everything waits behind it.
		outcomes := make(chan error, 2)
		claimAll := func(want int64) error {
			granted, release, err := b.ReserveUpTo(ctx, bytes, bytes)
			if err != nil {
				return err
			}
			defer release()
			if granted != want {
				return fmt.Errorf("got %d bytes, and not %d", granted, want)
			}
			return nil
		}
		go func() {
			outcomes <- b.Rewrite(ctx, b.ListBytes(), func() error {
				synctest.Wait()
				return b.Plan(ctx, b.ListBytes(), func() error { return claimAll(bytes / 4) })
			})
		}()
		synctest.Wait()
		go func() { outcomes <- claimAll(bytes / 4) }()
		synctest.Wait()
		require.Empty(t, outcomes)

		release()
		require.NoError(t, <-outcomes)
		require.NoError(t, <-outcomes)
		require.NoError(t, claimAll(bytes/4*3))
	})
}
