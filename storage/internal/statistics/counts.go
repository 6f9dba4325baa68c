package statistics

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/spill"
)

// counts are the statistics of one partition, or what some files add to them. They go through
// package spill, so their fields are exported.
type counts struct {
	// Files and Rows have a snapshot.Kind as their index.
	Files, Rows [4]int64
	DataBytes   int64
	// Updated is the last snapshot to have added or removed a file. It is zero if that is not known.
	Updated moment
}

// A moment is a snapshot, and its place in time.
type moment struct {
	Millis, Sequence, ID int64
}

// addFile counts a file in if sign is 1, and out if it is -1.
func (c *counts) addFile(f *snapshot.File, sign int64) {
	c.Files[f.Kind] += sign
	c.Rows[f.Kind] += sign * f.Rows
	if f.Kind == snapshot.Data {
		c.DataBytes += sign * f.Size
	}
}

func (c *counts) add(other counts) {
	for kind := range c.Files {
		c.Files[kind] += other.Files[kind]
		c.Rows[kind] += other.Rows[kind]
	}
	c.DataBytes += other.DataBytes
	c.touch(other.Updated)
}

func (c *counts) touch(at moment) {
	if cmp.Or(cmp.Compare(at.Millis, c.Updated.Millis), cmp.Compare(at.Sequence, c.Updated.Sequence)) > 0 {
		c.Updated = at
	}
}

// A share is some of the counts of one partition.
type share struct {
	// Key orders and identifies the partition.
	Key []byte
	// Serial keeps the sorter from taking two shares of a partition for one.
	Serial int64

	Spec int
	// Values has the partition's value of each field as a bound, unless Nulls marks it.
	Values [][]byte
	Nulls  []bool
	Counts counts
}

// A ledger adds up shares by partition. It keeps few of them in memory, since a table
// may have as many partitions as files. It is safe for concurrent use.
type ledger struct {
	sorter *spill.Sorter[share]

	mu     sync.Mutex
	shares int64
	total  counts
}

func newLedger() *ledger {
	compare := func(a, b *share) int { return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(a.Serial, b.Serial)) }
	return &ledger{sorter: spill.NewSorter(compare)}
}

// add adds counts to the partition that has a spec, and a value for each field of the unified partition type.
func (l *ledger) add(spec int, values []any, c counts) error {
	s := share{Spec: spec, Values: make([][]byte, len(values)), Nulls: make([]bool, len(values)), Counts: c}
	for i, v := range values {
		s.Key = appendOrdered(s.Key, v)
		s.Nulls[i] = v == nil
		if v == nil {
			continue
		}
		var err error
		s.Values[i], err = primitive.Encode(v)
		if err != nil {
			return err
		}
	}
	s.Key = appendOrdered(s.Key, spec)

	l.mu.Lock()
	l.shares++
	s.Serial = l.shares
	l.total.add(c)
	l.mu.Unlock()
	return l.sorter.Add(s)
}

// each calls visit with the whole counts of each partition, in the order of the values. It may be called once.
func (l *ledger) each(ctx context.Context, visit func(share) error) error {
	sorted, err := l.sorter.Sorted(ctx)
	if err != nil {
		return err
	}
	defer sorted.Close()

	var sum share
	err = sorted.Each(ctx, func(s share) error {
		if bytes.Equal(s.Key, sum.Key) {
			sum.Counts.add(s.Counts)
			return nil
		}
		finished := sum
		sum = s
		if finished.Key == nil {
			return nil
		}
		return visit(finished)
	})
	if err != nil || sum.Key == nil {
		return err
	}
	return visit(sum)
}

func (l *ledger) close() { l.sorter.Close() }

// appendOrdered appends a value in a form whose bytes compare as the values do, with NULL first and NaN last.
func appendOrdered(key []byte, v any) []byte {
	const signBit = 1 << 63
	if v == nil {
		return append(key, 0)
	}
	key = append(key, 1)

	if n, ok := primitive.Int(v); ok {
		return binary.BigEndian.AppendUint64(key, uint64(n)^signBit)
	}
	if f, ok := primitive.Float(v); ok {
		bits := math.Float64bits(f) ^ signBit
		if math.IsNaN(f) {
			bits = math.MaxUint64
		} else if math.Signbit(f) {
			bits = ^math.Float64bits(f)
		}
		return binary.BigEndian.AppendUint64(key, bits)
	}

	switch v := v.(type) {
	case bool:
		if v {
			return append(key, 1)
		}
		return append(key, 0)
	case iceberg.Decimal:
		key = binary.BigEndian.AppendUint64(key, uint64(v.Val.HighBits())^signBit)
		return binary.BigEndian.AppendUint64(key, v.Val.LowBits())
	case uuid.UUID:
		return append(key, v[:]...)
	case string:
		return appendDelimited(key, []byte(v))
	case []byte:
		return appendDelimited(key, v)
	}
	return key
}

// appendDelimited ends a text with two zeros, which come before whatever a longer text goes on with.
func appendDelimited(key, text []byte) []byte {
	key = append(key, bytes.ReplaceAll(text, []byte{0}, []byte{0, 1})...)
	return append(key, 0, 0)
}
