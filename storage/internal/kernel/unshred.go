package kernel

import (
	"bytes"

	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

var errConflict = damaged("a variant has both a value and a typed_value, and they are not parts of one object")

// An unshredder puts variants together from the entries of their leaves. It leaves errors with the rowCursor.
type unshredder struct {
	rows *rowCursor
	keys variant.Keys // of the current variant
	out  variant.Builder
	// lastIDs has, by the value leaf of a shredded field, the number that its name last had in the metadata.
	lastIDs []int
}

func newUnshredder(rows *rowCursor) *unshredder {
	return &unshredder{rows: rows, lastIDs: make([]int, len(rows.leaves))}
}

// whole returns the next variant of a field, which must not be NULL.
func (u *unshredder) whole(n *layout.Node) variant.Value {
	metadata := u.takeKeys(n)
	u.out.Reset()
	u.addOrNull(n.Pair)

	v := variant.Value{Metadata: bytes.Clone(metadata), Data: bytes.Clone(u.out.Bytes())}
	u.fail(n.Pair, v.Check())
	return v
}

// takeKeys takes the metadata of a field's next variant, and returns it too. That is nil if the variant is NULL.
func (u *unshredder) takeKeys(n *layout.Node) []byte {
	c := &u.rows.leaves[n.First]
	defined := c.def() == n.Def
	metadata := c.take()
	if defined {
		var err error
		u.keys, err = variant.ParseKeys(metadata)
		c.fail(err)
	}
	return metadata
}

func (u *unshredder) fail(p *layout.Pair, err error) {
	if err != nil {
		u.rows.leaves[p.Value].fail(err)
	}
}

// addOrNull is add for a whole variant or an element, where a missing value counts as the variant null.
func (u *unshredder) addOrNull(p *layout.Pair) {
	if !u.add(p) {
		u.out.Primitive(variant.Null, nil)
	}
}

// add takes the next value of a pair, and adds it to u.out. It returns false if the value is missing.
func (u *unshredder) add(p *layout.Pair) bool {
	if p.Type == variant.Null {
		return u.addParts(p, false)
	}
	// The first leaf of a typed_value has one entry for each of the value's, unless it is that of an array's element.
	return u.addParts(p, u.rows.leaves[p.Value+1].def() > p.Def)
}

// addParts is add once it is known whether the typed_value is there.
func (u *unshredder) addParts(p *layout.Pair, typed bool) bool {
	value := u.takeValue(p)
	switch {
	case !typed:
		u.skipTyped(p, p.Def)
		u.out.Add(value)
		return value != nil
	case p.Type == variant.Object:
		u.addObject(p, value)
	case value != nil:
		u.fail(p, errConflict)
	case p.Type == variant.Array:
		u.addArray(p)
	default:
		stored := u.rows.leaves[p.Value+1].take()
		u.fail(p, p.Unshred(&u.out, &u.rows.layout.Leaves[p.Value+1].Type, stored))
	}
	return true
}

// takeValue takes the next entry of a pair's value leaf. It returns nil if that is NULL.
func (u *unshredder) takeValue(p *layout.Pair) []byte {
	c := &u.rows.leaves[p.Value]
	def := c.def()
	value := c.take()
	if def < p.Def {
		c.fail(errMisaligned)
	}
	if def < c.batch.MaxDef || u.rows.err != nil {
		return nil
	}
	value, err := variant.Cut(value)
	if err != nil {
		c.fail(err)
		return nil
	}
	return value
}

// addObject adds the shredded fields of an object, and the others, which are in rest unless that is nil.
func (u *unshredder) addObject(p *layout.Pair, rest []byte) {
	begin := u.out.Mark()
	if rest != nil {
		u.fail(p, u.addRest(p, rest))
	}
	for _, f := range p.Fields {
		at := u.out.Mark()
		if !u.add(f) {
			continue
		}
		key, err := u.keys.Find(f.Name, u.lastIDs[f.Value])
		u.fail(f, err)
		u.lastIDs[f.Value] = key.ID
		u.out.Field(key, at)
	}
	u.out.EndObject(begin)
}

func (u *unshredder) addRest(p *layout.Pair, rest []byte) error {
	if variant.TypeOf(rest) != variant.Object {
		return errConflict
	}
	object, err := variant.Open(rest)
	if err != nil {
		return err
	}

	next := 0
	for i := range object.Len {
		key, value, err := object.Field(i, &u.keys)
		if err != nil {
			return err
		}
		// A shredded field must not be here too. If it is, Java goes by its columns, even where they say it is missing.
		var shredded bool
		next, shredded = p.FieldIndex(key.Name, next)
		if !shredded {
			u.out.Field(key, u.out.Mark())
			u.out.Add(value)
		}
	}
	return nil
}

func (u *unshredder) addArray(p *layout.Pair) {
	begin := u.out.Mark()
	first := &u.rows.leaves[p.Element.Value]
	more := first.def() >= p.Element.Def
	if !more {
		u.skipTyped(p, p.Def+1)
	}
	for ; more; more = first.repeats(p.Element.Rep) {
		u.out.Element(u.out.Mark())
		u.addOrNull(p.Element)
	}
	u.out.EndArray(begin)
}

// skipTyped takes the one entry, of the level def, that each leaf of a typed_value has where that is NULL or empty.
func (u *unshredder) skipTyped(p *layout.Pair, def byte) {
	if p.Type != variant.Object {
		u.skip(p.Value+1, p.End, def)
	}
	for _, f := range p.Fields {
		u.skip(f.Value, f.End, def)
	}
}

func (u *unshredder) skip(from, to int, def byte) {
	for i := from; i < to; i++ {
		c := &u.rows.leaves[i]
		if c.def() != def {
			c.fail(errMisaligned)
		}
		c.take()
	}
}
