package deletes

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// A source yields keys, each with a number, and can be read again. The number of
// a delete is its sequence number, and that of a row says where it is.
type source func(ctx context.Context, yield func(key []byte, number int64) error) error

// A join finds the rows whose keys are deleted, within a limit of memory. If the
// deletes do not fit, it spills both sides into buckets by hash, and joins each
// pair of those in the same way.
type join struct {
	memory  int64
	threads int
	spill   *sorting.Spill
	// found takes a row and its key's newest delete. Calls may be concurrent.
	found func(row, sequence int64)
}

func load(ctx context.Context, deletes []source, limit int64) (*keyTable, error) {
	t := newKeyTable(limit)
	for _, read := range deletes {
		if err := read(ctx, t.add); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (j join) run(ctx context.Context, deletes, rows []source) error {
	t, err := load(ctx, deletes, j.memory)
	if errors.Is(err, errFull) {
		return j.split(ctx, deletes, rows)
	} else if err != nil {
		return err
	}
	return j.share(ctx, len(rows), func(ctx context.Context, _, i int) error {
		return rows[i](ctx, func(key []byte, row int64) error {
			if sequence := t.newest(key); sequence > 0 {
				j.found(row, sequence)
			}
			return nil
		})
	})
}

// A join spills into up to maxBuckets, in blocks of between these sizes.
const maxBuckets, minBlock, maxBlock = 256, 4 << 10, 256 << 10

func (j join) split(ctx context.Context, deletes, rows []source) error {
	// Half of the memory is for the blocks being filled, and half for the readers.
	each := j.memory / int64(2*j.threads)
	count := min(max(each/minBlock, 4), maxBuckets)
	seed := maphash.MakeSeed()
	block := int(min(max(each/count, minBlock), maxBlock))
	ofDeletes := make([]bucket, count)
	ofRows := make([]bucket, count)
	if err := j.scatter(ctx, deletes, ofDeletes, seed, block); err != nil {
		return err
	}
	if err := j.scatter(ctx, rows, ofRows, seed, block); err != nil {
		return err
	}
	part := j
	part.memory = j.memory / int64(j.threads)
	part.threads = 1
	return j.share(ctx, int(count), func(ctx context.Context, _, i int) error {
		if len(ofDeletes[i].blocks) == 0 || len(ofRows[i].blocks) == 0 {
			return nil
		}
		return part.run(ctx, []source{ofDeletes[i].source(j.spill)}, []source{ofRows[i].source(j.spill)})
	})
}

// scatter deals the keys of sources out to buckets.
func (j join) scatter(ctx context.Context, sources []source, buckets []bucket, seed maphash.Seed, block int) error {
	filling := make([][]byte, j.threads*len(buckets))
	flush := func(i int) (err error) {
		if len(filling[i]) > 0 {
			err = buckets[i%len(buckets)].add(j.spill, filling[i])
			filling[i] = filling[i][:0]
		}
		return err
	}
	err := j.share(ctx, len(sources), func(ctx context.Context, thread, s int) error {
		return sources[s](ctx, func(key []byte, number int64) error {
			b := int(maphash.Bytes(seed, key) % uint64(len(buckets)))
			size := recordHeader + len(key)
			i := thread*len(buckets) + b
			switch {
			case size > block:
				return buckets[b].add(j.spill, appendRecord(nil, key, number))
			case filling[i] == nil:
				filling[i] = make([]byte, 0, block)
			case len(filling[i])+size > block:
				if err := flush(i); err != nil {
					return err
				}
			}
			filling[i] = appendRecord(filling[i], key, number)
			return nil
		})
	})
	for i := 0; err == nil && i < len(filling); i++ {
		err = flush(i)
	}
	return err
}

// share has the join's threads call f for each number below n.
func (j join) share(ctx context.Context, n int, f func(ctx context.Context, thread, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for thread := range min(j.threads, n) {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			for i := int(taken.Add(1)); err == nil && i <= n; i = int(taken.Add(1)) {
				if err = ctx.Err(); err == nil {
					err = f(ctx, thread, i-1)
				}
			}
			return err
		})
	}
	return g.Wait()
}

// A bucket is spilled blocks of records.
type bucket struct {
	mu     sync.Mutex
	blocks []sorting.Extent
}

func (b *bucket) add(spill *sorting.Spill, block []byte) error {
	e, err := spill.Write(block)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blocks = append(b.blocks, e)
	return err
}

func (b *bucket) source(spill *sorting.Spill) source {
	return func(ctx context.Context, yield func([]byte, int64) error) error {
		for _, e := range b.blocks {
			block, err := spill.Read(e)
			for err == nil && len(block) > 0 {
				key, number, rest := cutRecord(block)
				block, err = rest, yield(key, number)
			}
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	}
}
