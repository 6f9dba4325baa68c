package prefetch

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
)

// synctest fails a test that leaves a goroutine behind.

// taskBytes is the memory that a task of counting claims.
const taskBytes = 2 * maxBytes

// counting returns tasks that have so many results each. They count up from 0, and the task fail panics.
func counting(tasks, threads, results int, made *atomic.Int64, fail int) Tasks[int] {
	work := func(ctx context.Context, task int, out *Output[int]) error {
		if task == fail {
			panic("broken")
		}
		for i := range results {
			if err := out.Emit(ctx, task*results+i, maxBytes/4); err != nil {
				return err
			}
			made.Add(1)
		}
		return nil
	}
	return Tasks[int]{
		Count:     tasks,
		Threads:   threads,
		NewWorker: func() Worker[int] { return work },
		Memory:    budget.NewBuffers(1 << 30),
		Need:      func(int) Need { return Need{Buffers: taskBytes - maxBytes, Results: 1 << 40} },
	}
}

func TestResultsKeepTheirOrderUpToAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := 0
		for n, err := range Run(t.Context(), counting(50, 4, 9, new(atomic.Int64), 40)) {
			if next == 40*9 {
				require.ErrorContains(t, err, "broken")
			} else {
				require.NoError(t, err)
				require.Equal(t, next, n)
			}
			next++
		}
		require.Equal(t, 40*9+1, next)
	})
}

func TestWorkersWaitForTheReaderAndStopWithIt(t *testing.T) {
	for results, want := range map[int]int64{1000: 3*4 + 1, 1: 3 * tasksPerThread} {
		synctest.Test(t, func(t *testing.T) {
			var made atomic.Int64
			for range Run(t.Context(), counting(1000, 3, results, &made, -1)) {
				synctest.Wait()
				break
			}
			require.Equal(t, want, made.Load())
		})
	}
}

func TestCancellationIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range Run(ctx, counting(1000, 3, 2, new(atomic.Int64), -1)) {
			cancel()
		}
		require.ErrorIs(t, last, context.Canceled)
	})
}

func TestTasksStartOnlyWithMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int64
		tasks := counting(10, 8, 1000, &made, -1)
		tasks.Memory = budget.NewBuffers(3 * taskBytes) // Small claims have a part of that, which leaves two tasks.
		read := 0
		for _, err := range Run(t.Context(), tasks) {
			require.NoError(t, err)
			if read == 0 {
				synctest.Wait()
				require.EqualValues(t, 2*4+1, made.Load())
			}
			read++
		}
		require.Equal(t, 10*1000, read)
		require.NotNil(t, tasks.Memory.TryClaim(taskBytes))
		require.NotNil(t, tasks.Memory.TryClaim(taskBytes))
	})
}

// hogging returns the numbers below n. Its iterations take all of memory, and count themselves in starts.
func hogging(t *testing.T, memory *budget.Buffers, n int, starts *int) iter.Seq2[int, error] {
	next := 0
	return func(yield func(int, error) bool) {
		*starts++
		claim, err := memory.Claim(t.Context(), 1<<40)
		require.NoError(t, err)
		defer claim.Release()
		claim.Set(1 << 40)
		for next < n {
			next++
			if !yield(next-1, nil) {
				return
			}
		}
	}
}

func TestAReaderMayNestScansThatDoNotFitTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := budget.NewBuffers(1 << 20)
		var pairs [][2]int
		for outer := range Pausable(memory, hogging(t, memory, 2, new(int))) {
			for inner := range Pausable(memory, hogging(t, memory, 2, new(int))) {
				pairs = append(pairs, [2]int{outer, inner})
			}
		}
		require.Equal(t, [][2]int{{0, 0}, {0, 1}, {1, 0}, {1, 1}}, pairs)
	})
}

func TestOnlyALongAbsencePausesAScanThatIsInNobodysWay(t *testing.T) {
	for absence, want := range map[time.Duration]int{longAbsence / 2: 1, 2 * longAbsence: 4} {
		synctest.Test(t, func(t *testing.T) {
			memory := budget.NewBuffers(1 << 20)
			starts := 0
			for range Pausable(memory, hogging(t, memory, 3, &starts)) {
				time.Sleep(absence)
			}
			require.Equal(t, want, starts)
		})
	}
}
