// Package spill keeps collections of any length in a few MiB of memory.
//
// A [List] keeps its items in the order in which they were added, and a [Sorter] makes a
// sorted List. Neither touches the disk until it has many thousands of items. From then
// on it writes them to a file in the temporary directory, which has no name, and so
// disappears when the collection is closed or becomes unreachable, or the process ends.
//
// Items are encoded with encoding/gob, so all their fields must be exported. They should
// be about as large as a file's location, since the limits count items and not bytes.
package spill

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

const (
	// heldItems is how many items a collection holds in memory.
	heldItems = 1 << 14
	// blockItems is how many items are written and read at a time.
	blockItems = 1 << 8
)

// A List is a sequence of items. The zero value is empty. Several goroutines may
// read a list at once, but only while none adds to it.
type List[T any] struct {
	file   *sorting.Spill   // nil until the first block is written
	blocks []sorting.Extent // the first items
	held   []T              // the items after those
	length int
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.length }

// Add appends an item. After an error the list must not be used.
func (l *List[T]) Add(item T) error {
	l.held = append(l.held, item)
	l.length++
	if len(l.held) < heldItems {
		return nil
	}
	return l.flush()
}

// flush moves the held items to the file.
func (l *List[T]) flush() error {
	if l.file == nil {
		l.file = new(sorting.Spill)
	}
	var encoded bytes.Buffer
	for items := range slices.Chunk(l.held, blockItems) {
		encoded.Reset()
		if err := gob.NewEncoder(&encoded).Encode(items); err != nil {
			return fmt.Errorf("encode a list for the temporary directory: %w", err)
		}
		block, err := l.file.Write(encoded.Bytes())
		if err != nil {
			return err
		}
		l.blocks = append(l.blocks, block)
	}
	l.held = nil
	return nil
}

// Close frees the list's disk space at once. The list must not be used afterwards.
func (l *List[T]) Close() {
	if l.file != nil {
		l.file.Close()
	}
}

// Each calls visit for each item, in order, and stops at the first error.
func (l *List[T]) Each(ctx context.Context, visit func(T) error) error {
	cursor := l.Cursor()
	for {
		item, ok, err := cursor.Next(ctx)
		if err != nil || !ok {
			return err
		}
		if err := visit(item); err != nil {
			return err
		}
	}
}

// InBatches passes the items that each visits on to f, up to size at a time. f must not keep the slice.
func InBatches[T any](
	ctx context.Context, each func(context.Context, func(T) error) error, size int, f func([]T) error,
) error {
	var batch []T
	err := each(ctx, func(item T) error {
		batch = append(batch, item)
		if len(batch) < size {
			return nil
		}
		full := batch
		batch = batch[:0]
		return f(full)
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return f(batch)
}

// A Cursor reads a list item by item, for a caller that reads several lists side by side.
type Cursor[T any] struct {
	unread List[T]
	block  []T // the next items, which come before those of unread
}

// Cursor returns a cursor before the first item.
func (l *List[T]) Cursor() *Cursor[T] { return &Cursor[T]{unread: *l} }

// Next returns the next item, or false after the last. It heeds ctx only when it reads the disk.
func (c *Cursor[T]) Next(ctx context.Context) (item T, ok bool, err error) {
	if len(c.block) == 0 {
		c.block, err = c.unread.takeBlock(ctx)
		if err != nil || len(c.block) == 0 {
			return item, false, err
		}
	}
	item = c.block[0]
	c.block = c.block[1:]
	return item, true, nil
}

// takeBlock removes some items from the front of the list, and returns them. It returns none if the list is empty.
func (l *List[T]) takeBlock(ctx context.Context) ([]T, error) {
	if len(l.blocks) == 0 {
		items := l.held
		l.held = nil
		return items, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	encoded, err := l.file.Read(l.blocks[0])
	if err != nil {
		return nil, err
	}
	var items []T
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&items); err != nil {
		return nil, fmt.Errorf("decode a list from the temporary directory: %w", err)
	}
	l.blocks = l.blocks[1:]
	return items, nil
}
