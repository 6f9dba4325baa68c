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

// A source yields keys, each with a number, and can be read more than once. For a deleted key,
// the number is its sequence number. For the key of a row, it identifies the row.
type source func(ctx context.Context, yield func(key []byte, number int64) error) error

// A join finds the rows whose keys are deleted, within a limit of memory. If the deleted keys
// do not fit, it spills both sides into buckets by the hash of the key. Equal keys then lie in
// buckets with the same index, so it can join each such pair in the same way.
type join struct {
	memory  int64
	threads int
	spill   *sorting.Spill
	// found takes a row and the sequence number of its key's newest delete. Calls may be concurrent.
	found func(row, sequence int64)
}

const (
	// readerBytes is about what a thread needs to read one file.
	readerBytes = 4 << 20

	// A join spills each side into this many buckets.
	minBuckets = 4
	maxBuckets = 256

	// A bucket is written in blocks of this many bytes.
	minBlock = 4 << 10
	maxBlock = 256 << 10
)

// newJoin returns a join with as many of the threads as half of its memory has readers for.
// The caller must close its spill.
func newJoin(memory int64, threads int, found func(row, sequence int64)) join {
	readers := min(int64(threads), memory/2/readerBytes)
	return join{memory: memory, threads: int(max(readers, 1)), spill: new(sorting.Spill), found: found}
}

// loadTable reads deleted keys into a table of at most limit bytes, and returns how many of the sources
// it has read to their end. If those are not all, the table is full, and must not be searched.
func loadTable(ctx context.Context, deletes []source, limit int64) (t *keyTable, finished int, err error) {
	t = newKeyTable(limit)
	for i, read := range deletes {
		err := read(ctx, t.add)
		if errors.Is(err, errFull) {
			return t, i, nil
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return t, len(deletes), nil
}

// run calls j.found for each of the rows whose key is among the deletes.
func (j join) run(ctx context.Context, deletes, rows []source) error {
	t, finished, err := loadTable(ctx, deletes, j.memory)
	if err != nil {
		return err
	}
	if finished < len(deletes) {
		deletes, err = j.spillFinished(t, deletes, finished)
		if err != nil {
			return err
		}
		return j.runInBuckets(ctx, deletes, rows)
	}

	return j.parallel(ctx, len(rows), func(ctx context.Context, _, i int) error {
		return rows[i](ctx, func(key []byte, row int64) error {
			if sequence := t.newest(key); sequence > 0 {
				j.found(row, sequence)
			}
			return nil
		})
	})
}

// spillFinished writes a full table to disk, and returns the deletes with that in the place of
// the sources which the table has finished. It is far cheaper to read than many small files.
// The table also has some keys of the next source, but a key that comes twice does no harm.
func (j join) spillFinished(t *keyTable, deletes []source, finished int) ([]source, error) {
	if finished == 0 {
		return deletes, nil
	}
	var b bucket
	for _, chunk := range t.chunks {
		if err := b.add(j.spill, chunk); err != nil {
			return nil, err
		}
	}
	return append([]source{b.source(j.spill)}, deletes[finished:]...), nil
}

// runInBuckets is run for deletes that do not fit in memory.
func (j join) runInBuckets(ctx context.Context, deletes, rows []source) error {
	// Half of the memory is for the readers. The other half is for the blocks being filled,
	// of which each thread has one for each bucket.
	perThread := j.memory / int64(2*j.threads)
	count := min(max(perThread/minBlock, minBuckets), maxBuckets)
	blockSize := int(min(max(perThread/count, minBlock), maxBlock))

	// The seed is new each time, so a bucket that is still too large splits differently.
	seed := maphash.MakeSeed()
	deleteBuckets := make([]bucket, count)
	if err := j.scatter(ctx, deletes, deleteBuckets, seed, blockSize); err != nil {
		return err
	}
	rowBuckets := make([]bucket, count)
	if err := j.scatter(ctx, rows, rowBuckets, seed, blockSize); err != nil {
		return err
	}

	// Each thread joins one pair of buckets at a time, in its share of the memory.
	pair := j
	pair.memory = j.memory / int64(j.threads)
	pair.threads = 1
	return j.parallel(ctx, int(count), func(ctx context.Context, _, i int) error {
		if len(deleteBuckets[i].blocks) == 0 || len(rowBuckets[i].blocks) == 0 {
			return nil
		}
		return pair.run(ctx, []source{deleteBuckets[i].source(j.spill)}, []source{rowBuckets[i].source(j.spill)})
	})
}

// scatter spills each key of the sources to the bucket that its hash selects.
func (j join) scatter(ctx context.Context, sources []source, buckets []bucket, seed maphash.Seed, blockSize int) error {
	// filling has the unfinished block of each thread and bucket, at thread*len(buckets) + bucket.
	filling := make([][]byte, j.threads*len(buckets))
	flush := func(i int) error {
		if len(filling[i]) == 0 {
			return nil
		}
		err := buckets[i%len(buckets)].add(j.spill, filling[i])
		filling[i] = filling[i][:0]
		return err
	}

	err := j.parallel(ctx, len(sources), func(ctx context.Context, thread, s int) error {
		return sources[s](ctx, func(key []byte, number int64) error {
			b := int(maphash.Bytes(seed, key) % uint64(len(buckets)))
			size := recordHeader + len(key)
			i := thread*len(buckets) + b
			switch {
			case size > blockSize:
				return buckets[b].add(j.spill, appendRecord(nil, key, number))
			case filling[i] == nil:
				filling[i] = make([]byte, 0, blockSize)
			case len(filling[i])+size > blockSize:
				if err := flush(i); err != nil {
					return err
				}
			}
			filling[i] = appendRecord(filling[i], key, number)
			return nil
		})
	})
	if err != nil {
		return err
	}

	for i := range filling {
		if err := flush(i); err != nil {
			return err
		}
	}
	return nil
}

// parallel calls f for each i in [0, n) on the join's threads, and tells it which thread it is on.
func (j join) parallel(ctx context.Context, n int, f func(ctx context.Context, thread, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for thread := range min(j.threads, n) {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			for {
				i := int(taken.Add(1)) - 1
				if i >= n {
					return nil
				}
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := f(ctx, thread, i); err != nil {
					return err
				}
			}
		})
	}
	return g.Wait()
}

// A bucket is a list of spilled blocks, each of which holds whole records.
type bucket struct {
	mu     sync.Mutex
	blocks []sorting.Extent
}

func (b *bucket) add(spill *sorting.Spill, block []byte) error {
	extent, err := spill.Write(block)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blocks = append(b.blocks, extent)
	return nil
}

// source returns a source that reads the bucket's records back.
func (b *bucket) source(spill *sorting.Spill) source {
	return func(ctx context.Context, yield func([]byte, int64) error) error {
		for _, extent := range b.blocks {
			block, err := spill.Read(extent)
			if err != nil {
				return err
			}
			for len(block) > 0 {
				key, number, rest := cutRecord(block)
				if err := yield(key, number); err != nil {
					return err
				}
				block = rest
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	}
}
