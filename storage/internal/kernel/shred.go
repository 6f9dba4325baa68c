package kernel

import (
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A shredder takes variants apart into the entries of their leaves. It is exact: a value goes into a typed column only
// if it comes back from there as it was.
type shredder struct {
	layout  *layout.Layout
	columns []stagedColumn // one for each leaf
	keys    *variant.Keys  // of the current variant

	// These are scratch space.
	rest   variant.Builder
	fields [][]byte // the values of the shredded fields of all objects that are being taken apart
	scalar [16]byte
}

// whole stages a variant of a field, unless it is malformed.
func (s *shredder) whole(n *layout.Node, v variant.Value, rep byte) error {
	if err := v.Check(); err != nil {
		return err
	}
	keys, err := variant.ParseKeys(v.Metadata)
	if err != nil {
		return err
	}
	s.keys = &keys
	s.stageValue(n.First, v.Metadata, rep)
	return s.stage(n.Pair, v.Data, rep)
}

// stage stages the next value of a pair, which is empty if it is missing. rep is the repetition level of its first
// entry in each leaf.
func (s *shredder) stage(p *layout.Pair, value []byte, rep byte) error {
	switch {
	case len(value) == 0:
		s.stageUndefined(p, rep, p.Def)
		return nil
	case p.Type == variant.Null || p.Type != variant.TypeOf(value):
	case p.Type == variant.Object:
		return s.stageObject(p, value, rep)
	case p.Type == variant.Array:
		return s.stageArray(p, value, rep)
	default:
		if stored, fits := p.Shred(&s.scalar, &s.layout.Leaves[p.Value+1].Type, value); fits {
			s.stageLevels(p.Value, p.Value+1, rep, p.Def)
			s.stageValue(p.Value+1, stored, rep)
			return nil
		}
	}
	s.stageWhole(p, value, rep)
	return nil
}

// stageWhole stages a value without shredding it.
func (s *shredder) stageWhole(p *layout.Pair, value []byte, rep byte) {
	s.stageValue(p.Value, value, rep)
	s.stageNoTyped(p, rep, p.Def)
}

func (s *shredder) stageObject(p *layout.Pair, value []byte, rep byte) error {
	base := len(s.fields)
	s.fields = append(s.fields, make([][]byte, len(p.Fields))...)
	defer func() { s.fields = s.fields[:base] }()

	rest, err := s.split(p, value, s.fields[base:])
	if err != nil {
		return err
	}
	if rest == nil {
		s.stageLevels(p.Value, p.Value+1, rep, p.Def)
	} else {
		s.stageValue(p.Value, rest, rep)
	}

	for i, f := range p.Fields {
		if err := s.stage(f, s.fields[base+i], rep); err != nil {
			return err
		}
	}
	return nil
}

// split sets shredded to the values of an object's shredded fields. It returns an object of the other fields, which is
// valid until the next call, or nil if there are none.
func (s *shredder) split(p *layout.Pair, value []byte, shredded [][]byte) ([]byte, error) {
	object, err := variant.Open(value)
	if err != nil {
		return nil, err
	}

	s.rest.Reset()
	begin := s.rest.Mark()
	next := 0
	for i := range object.Len {
		key, field, err := object.Field(i, s.keys)
		if err != nil {
			return nil, err
		}
		at, found := p.FieldIndex(key.Name, next)
		next = at
		switch {
		case !found:
			s.rest.Field(key, s.rest.Mark())
			s.rest.Add(field)
		case shredded[at] != nil:
			return nil, damaged("a variant has the field %.64q twice in one object", key.Name)
		default:
			shredded[at] = field
			next++
		}
	}
	if s.rest.Mark() == begin {
		return nil, nil
	}
	s.rest.EndObject(begin)
	return s.rest.Bytes(), nil
}

func (s *shredder) stageArray(p *layout.Pair, value []byte, rep byte) error {
	array, err := variant.Open(value)
	if err != nil {
		return err
	}
	s.stageLevels(p.Value, p.Value+1, rep, p.Def)
	if array.Len == 0 {
		s.stageNoTyped(p, rep, p.Def+1)
	}

	for i := range array.Len {
		element, err := array.At(i)
		if err != nil {
			return err
		}
		if err := s.stage(p.Element, element, rep); err != nil {
			return err
		}
		rep = p.Element.Rep // The later elements go on with the same array.
	}
	return nil
}

// stageUndefined adds an entry without a value to every leaf of a pair.
func (s *shredder) stageUndefined(p *layout.Pair, rep, def byte) {
	s.stageLevels(p.Value, p.Value+1, rep, def)
	s.stageNoTyped(p, rep, def)
}

// stageNoTyped adds an entry without a value to every leaf of a pair's typed_value.
func (s *shredder) stageNoTyped(p *layout.Pair, rep, def byte) {
	if p.Type != variant.Object {
		s.stageLevels(p.Value+1, p.End, rep, def)
	}
	for _, f := range p.Fields {
		s.stageLevels(f.Value, f.End, rep, def)
	}
}

func (s *shredder) stageLevels(from, to int, rep, def byte) {
	for i := from; i < to; i++ {
		s.columns[i].addLevels(rep, def)
	}
}

func (s *shredder) stageValue(leaf int, value []byte, rep byte) {
	s.columns[leaf].values.Append(value)
	s.columns[leaf].addLevels(rep, s.layout.Leaves[leaf].Type.MaxDef)
}
