package layout

import (
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A fill is what an absent leaf has in each place where its field would be. That is one entry, unless a default puts
// several elements into a list or map. The first entry's repetition level is that of the place, and is not kept here.
type fill struct {
	rep, def []byte
	values   column.Values
}

// newFill returns a leaf's part of a value. absent leads from the field that has this value down to the leaf.
func newFill(leaf *Leaf, absent []*Node, value any) (*fill, error) {
	f := &fill{}
	f.values.Reset(leaf.Type.Width)
	return f, f.add(leaf, absent, value, 0)
}

// add appends the leaf's entries for a value of the field path[0]. The first gets the repetition level rep.
func (f *fill) add(leaf *Leaf, path []*Node, value any, rep byte) error {
	n := path[0]
	if value == nil {
		f.addLevels(rep, nullLevel(n))
		return nil
	}
	if len(path) == 1 {
		stored, err := leaf.AppendValue(nil, narrowed(value, n.Field.Type))
		if err != nil {
			return err
		}
		f.values.Append(stored)
		f.addLevels(rep, n.Def)
		return nil
	}

	items := n.valuesOf(path[1], value)
	if len(items) == 0 {
		f.addLevels(rep, n.Def)
	}
	for _, item := range items {
		if err := f.add(leaf, path[1:], item, rep); err != nil {
			return err
		}
		rep = n.Rep + 1 // The later items go on with the same list.
	}
	return nil
}

func (f *fill) addLevels(rep, def byte) {
	f.rep = append(f.rep, rep)
	f.def = append(f.def, def)
}

// valuesOf returns the values that a child has in a value of the struct, list or map n.
func (n *Node) valuesOf(child *Node, value any) []any {
	at := 0
	for n.Children[at] != child {
		at++
	}

	switch n.Kind {
	case Map:
		var values []any
		for _, pair := range value.([][2]any) {
			values = append(values, pair[at])
		}
		return values
	case List:
		return value.([]any)
	default:
		return value.([]any)[at : at+1]
	}
}

// narrowed converts a constant back to its column's type before that was widened. A constant always has the newest
// type, even when an old snapshot is read under its own schema.
func narrowed(value any, typ iceberg.Type) any {
	switch v := value.(type) {
	case int64:
		if isType[iceberg.Int32Type](typ) && int64(int32(v)) == v {
			return int32(v)
		}
	case float64:
		if isType[iceberg.Float32Type](typ) {
			return float32(v)
		}
	}
	return value
}
