package shape

import "errors"

// An Extent sums up some shapes. The zero value has none.
type Extent struct {
	vertices Box
	// types has a bit for each type code, at kind + 8*(code/dimensionStep).
	types uint32
	// hasEdges says that a shape is more than points.
	hasEdges bool
	// unreadable says that a value is not WKB as we know it, so that it may lie anywhere.
	unreadable bool
}

// kindsPerDimension is how many bits of Extent.types each set of coordinates has.
const kindsPerDimension = 8

// Add adds a value. One that is not valid leaves the extent without bounds and types.
func (e *Extent) Add(wkb []byte) {
	if e.add(wkb) != nil {
		e.unreadable = true
	}
}

func (e *Extent) add(wkb []byte) error {
	r := reader{rest: wkb, extent: e}
	code := r.shape(0, 0)
	if r.err != nil {
		return r.err
	}
	if len(r.rest) > 0 {
		return errors.New("more bytes follow its end")
	}
	e.types |= 1 << (code%dimensionStep + kindsPerDimension*(code/dimensionStep))
	return nil
}

// Merge adds the shapes of another extent.
func (e *Extent) Merge(other *Extent) {
	for axis, r := range other.vertices {
		e.vertices[axis].merge(r)
	}
	e.types |= other.types
	e.hasEdges = e.hasEdges || other.hasEdges
	e.unreadable = e.unreadable || other.unreadable
}

// Types returns the type codes of the shapes in ascending order, or nil if they are not all known.
func (e *Extent) Types() []int32 {
	if e.unreadable {
		return nil
	}
	var codes []int32
	for bit := range int32(kindsPerDimension * len(axesOf)) {
		if e.types&(1<<bit) != 0 {
			codes = append(codes, bit%kindsPerDimension+dimensionStep*(bit/kindsPerDimension))
		}
	}
	return codes
}

// Box returns a box around the shapes as values of a kind of column, or false if their vertices do not give one.
//
// In a geography, they do only for points. An edge there bulges towards a pole and may cross the antimeridian, and
// readers disagree on which side of a ring is inside.
func (e *Extent) Box(kind Kind) (Box, bool) {
	if kind == Geography && e.hasEdges {
		return Box{}, false
	}
	return e.vertices, e.hasVertices(kind)
}

func (e *Extent) hasVertices(kind Kind) bool {
	return !e.unreadable && e.vertices.valid(kind)
}

// Within returns the box of geographies that their writers say lie within outer, which it takes for their longitudes
// and latitudes. It returns false for the zero Box, or if their vertices show outer to be wrong.
func (e *Extent) Within(outer Box) (Box, bool) {
	box := e.vertices
	box[X] = outer[X]
	box[Y] = outer[Y]
	agrees := outer[X].holdsEnds(e.vertices[X]) && outer[Y].holdsEnds(e.vertices[Y])
	return box, agrees && box.valid(Geography) && e.hasVertices(Geography)
}
