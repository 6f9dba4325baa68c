package columnar

import (
	"math"
	"math/bits"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/hash"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// A numbering gives each distinct pair of a tag and a key the next number, from 0.
type numbering struct {
	slots []slot // a hash table with open addressing; its length is a power of two
	count int32
}

type slot struct {
	key    int64
	tag    uint32
	number int32 // plus one; 0 in a free slot
}

var errTooManyGroups = fault.Errorf(fault.ErrUnsupported, "the query has more than %d groups", math.MaxInt32/2)

// reserve makes room for n more pairs.
func (t *numbering) reserve(n int) error {
	n += int(t.count)
	if n > math.MaxInt32/2 {
		return errTooManyGroups
	}
	if 2*n <= len(t.slots) {
		return nil
	}

	old := t.slots
	t.slots = make([]slot, 1<<bits.Len(uint(2*n)))
	for _, s := range old {
		if s.number != 0 {
			*t.find(s.tag, s.key) = s
		}
	}
	return nil
}

// find returns the slot that has a pair, or else the free slot where it belongs.
func (t *numbering) find(tag uint32, key int64) *slot {
	// The hash folds the two halves of a 128-bit product. Its constants only spread the bits.
	high, low := bits.Mul64(uint64(key)^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15+uint64(tag)*0x4b33a62ed433d4a2)
	for i := high ^ low; ; i++ {
		s := &t.slots[i&uint64(len(t.slots)-1)]
		if s.key == key && s.tag == tag || s.number == 0 {
			return s
		}
	}
}

// number returns the number of a pair. The caller must have reserved room for it.
func (t *numbering) number(tag uint32, key int64) int32 {
	s := t.find(tag, key)
	if s.number == 0 {
		t.count++
		*s = slot{key: key, tag: tag, number: t.count}
	}
	return s.number - 1
}

// A grouper numbers the groups that one worker meets, in the order that it meets them.
// It may tell apart values that SQL does not, such as 0 and -0. That does no harm,
// because the reader merges groups by the row engine's own hash of their keys.
type grouper struct {
	w      *worker
	keys   []groupKey
	schema sql.Schema // of the keys
	values sql.Row    // a buffer for one row's keys
	groups []int32    // a buffer for the result of assign
}

// A groupKey is one expression of GROUP BY. It splits the groups of the keys before it,
// by numbering the pairs of such a group and its own value.
type groupKey struct {
	numbering
	ints   func(c *storage.Columns, rows []int32) (batchValues[int64], error)
	scalar *scalar[any]
}

func (w *worker) newGrouper(exprs []sql.Expression) (*grouper, error) {
	g := &grouper{w: w, schema: hash.ExprsToSchema(w.ctx, exprs...), values: make(sql.Row, len(exprs))}
	for _, e := range exprs {
		e, err := w.bind(e)
		if err != nil {
			return nil, err
		}
		g.keys = append(g.keys, groupKey{ints: w.keyInts(e), scalar: newScalar(w, e, unconverted)})
	}
	return g, nil
}

// keyInts returns integers that differ wherever the values of e do.
func (w *worker) keyInts(e sql.Expression) func(*storage.Columns, []int32) (batchValues[int64], error) {
	if column, ok := e.(*expression.GetField); ok {
		if d, ok := domainOf(w.Fields[column.Index()].Type); ok {
			values := ordinals(column.Index(), d.float)
			return func(c *storage.Columns, rows []int32) (batchValues[int64], error) {
				n, _ := values(c, rows)
				return n, nil
			}
		}
	}

	// Any other value is hashed. Hashing a string by its collation is slow, so short ones are remembered.
	schema := hash.ExprsToSchema(w.ctx, e)
	row := make(sql.Row, 1)
	texts := map[string]int64{}
	hashes := newScalar(w, e, func(v any) (int64, error) {
		text, isText := v.(string)
		if h, ok := texts[text]; ok && isText {
			return h, nil
		}
		row[0] = v
		h, err := hash.HashOf(w.ctx, schema, row)
		if isText && len(text) < 256 && len(texts) < maxRemembered {
			texts[text] = int64(h)
		}
		return int64(h), err
	})
	return func(c *storage.Columns, rows []int32) (batchValues[int64], error) {
		values, err := hashes.eval(c, rows)
		return batchValues[int64]{values: values}, err
	}
}

// assign returns the group of each of the rows, valid until the next call.
func (g *grouper) assign(c *storage.Columns, rows []int32) ([]int32, error) {
	g.groups = resize(g.groups, len(rows))
	groups := g.groups
	clear(groups)
	for i := range g.keys {
		key := &g.keys[i]
		ints, err := key.ints(c, rows)
		if err != nil {
			return nil, err
		}
		if err := key.reserve(len(rows)); err != nil {
			return nil, err
		}

		for j, n := range ints.values {
			// The tag is the row's group so far, and in its lowest bit whether this key is NULL.
			tag := uint32(groups[j]) << 1
			if ints.null(j) {
				tag |= 1
				n = 0
			}
			groups[j] = key.number(tag, n)
		}
	}
	return groups, nil
}

// hash returns what the row engine identifies a row's group by.
func (g *grouper) hash(c *storage.Columns, row int32) (uint64, error) {
	for i := range g.keys {
		v, err := g.keys[i].scalar.compute(c, row)
		if err != nil {
			return 0, err
		}
		g.values[i] = v
	}
	return hash.HashOf(g.w.ctx, g.schema, g.values)
}
