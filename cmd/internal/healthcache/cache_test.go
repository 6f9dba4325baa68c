package healthcache

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures/service"
)

func TestSlowCatalog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passes atomic.Int64
		gone := errors.New("gone")
		c := New(func(context.Context, ...string) iter.Seq2[service.TableHealth, error] {
			return func(yield func(service.TableHealth, error) bool) {
				if passes.Add(1) > 1 {
					yield(service.TableHealth{}, gone)
					return
				}
				for range 10 {
					time.Sleep(time.Second)
					yield(service.TableHealth{}, nil)
				}
			}
		})
		go c.Run(t.Context())
		synctest.Wait()
		require.Zero(t, passes.Load(), "nobody has asked")

		first := c.Get(t.Context(), 0, 3500*time.Millisecond)
		require.Len(t, first.Tables, 3)
		require.Zero(t, first.At)

		time.Sleep(45 * time.Second)
		require.Len(t, c.Get(t.Context(), 0, time.Minute).Tables, 10)
		require.EqualValues(t, 1, passes.Load(), "it rests four times as long as it worked")

		time.Sleep(2 * time.Second)
		failed := c.Get(t.Context(), 0, time.Minute)
		require.Equal(t, gone, failed.Err)
		require.Len(t, failed.Tables, 10, "the last whole report stays")
	})
}
