package budget

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// minListBytes holds some thousand files. With less, each would be read for a great many small lists.
const minListBytes = 8 << 20

// ListBytes returns the most that a list of files may take, which maintenance plans and rewrites.
func (b *Budget) ListBytes() int64 { return max(b.bytes/8*5, minListBytes) }

// Plan runs f once there is room to plan with a list of n bytes. Planning is short, so it has room
// of its own, and never waits for a job to end. f must not call Plan.
func (b *Budget) Plan(ctx context.Context, n int64, f func() error) error {
	return b.holdList(ctx, b.planning, n, f)
}

// Rewrite runs f once there is room to rewrite a list of n bytes. What a large list takes
// beyond Spare is not Reservable meanwhile. f must not call Rewrite.
func (b *Budget) Rewrite(ctx context.Context, n int64, f func() error) error {
	return b.holdList(ctx, b.rewriting, n, func() error {
		// All lists together leave a quarter of the budget to reserve.
		excess := min(n-b.Spare(), b.bytes/2)
		if excess <= 0 || b.ListBytes() == minListBytes {
			return f()
		}
		err := hold(ctx, b.admission, func() error {
			if err := b.memory.Acquire(ctx, excess); err != nil {
				return err
			}
			b.listed.Add(excess)
			return nil
		})
		if err != nil {
			return err
		}
		defer b.memory.Release(excess)
		defer b.listed.Add(-excess)
		return f()
	})
}

func (b *Budget) holdList(ctx context.Context, room *semaphore.Weighted, n int64, f func() error) error {
	// A small table does not queue behind large ones.
	if n <= b.ListBytes()/32 {
		return f()
	}
	n = min(n, b.ListBytes())
	if err := room.Acquire(ctx, n); err != nil {
		return err
	}
	defer room.Release(n)
	return f()
}
