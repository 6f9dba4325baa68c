// Package shape measures the values of geometry and geography columns, which are shapes in well-known binary (WKB).
//
// A shape in WKB is a byte order, a type code and a body. The body of a point is its coordinates, that of a line a
// list of such bodies, that of a polygon a list of rings, which are like lines, and that of any other type a list of
// whole shapes. A list begins with its length. The thousands of the type code say which coordinates a point has
// beside x and y: 1 for z, 2 for m, and 3 for both.
package shape

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The kinds of shape, by their type codes in two dimensions.
const (
	point = iota + 1
	line
	polygon
	multiPoint
	multiLine
	multiPolygon
	collection
)

const (
	// dimensionStep is what a type code grows by from one set of coordinates to the next.
	dimensionStep = 1000
	// maxDepth is far deeper than collections are nested.
	maxDepth = 100
)

// axesOf lists the coordinates of a point, by the thousands of its type code.
var axesOf = [...][]int{{X, Y}, {X, Y, Z}, {X, Y, M}, {X, Y, Z, M}}

var errShort = errors.New("it is cut short")

// Check returns why a value is not one shape in ISO WKB, or nil.
func Check(wkb []byte) error {
	var e Extent
	return e.add(wkb)
}

// A reader walks over one value, and adds its points to an extent. The first error is kept, and ends the walk.
type reader struct {
	rest   []byte
	order  binary.ByteOrder
	extent *Extent
	err    error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// shape reads a whole shape, and returns its type code. If want is not 0, the shape must have that code.
func (r *reader) shape(depth int, want uint32) uint32 {
	code := r.header()
	kind := code % dimensionStep
	switch {
	case r.err != nil:
		return 0
	case kind < point || kind > collection || code/dimensionStep >= uint32(len(axesOf)):
		r.fail(fmt.Errorf("it has the unknown type code %d", code))
		return 0
	case want != 0 && code != want:
		r.fail(fmt.Errorf("it has a part of type %d where one of type %d belongs", code, want))
	case depth > maxDepth:
		r.fail(fmt.Errorf("it is nested more than %d levels deep", maxDepth))
	}

	axes := axesOf[code/dimensionStep]
	switch kind {
	case point:
		r.points(1, axes)
	case line:
		r.path(axes)
	case polygon:
		for n := r.uint32(); n > 0 && r.err == nil; n-- {
			r.path(axes)
		}
	case multiPoint, multiLine, multiPolygon:
		r.parts(depth, code-(multiPoint-point))
	default:
		r.parts(depth, 0)
	}
	return code
}

// header reads a shape's byte order, and returns its type code.
func (r *reader) header() uint32 {
	switch {
	case len(r.rest) == 0:
		r.fail(errShort)
		return 0
	case r.rest[0] == 0:
		r.order = binary.BigEndian
	case r.rest[0] == 1:
		r.order = binary.LittleEndian
	default:
		r.fail(errors.New("it does not begin with a byte order"))
		return 0
	}
	r.rest = r.rest[1:]
	return r.uint32()
}

func (r *reader) parts(depth int, want uint32) {
	for n := r.uint32(); n > 0 && r.err == nil; n-- {
		r.shape(depth+1, want)
	}
}

// path reads a line or a ring.
func (r *reader) path(axes []int) {
	n := r.uint32()
	r.extent.hasEdges = r.extent.hasEdges || n > 1
	r.points(n, axes)
}

func (r *reader) points(n uint32, axes []int) {
	const coordinateBytes = 8
	if uint64(n)*uint64(len(axes))*coordinateBytes > uint64(len(r.rest)) {
		r.fail(errShort)
		return
	}
	for range n {
		for _, axis := range axes {
			r.extent.vertices[axis].add(math.Float64frombits(r.order.Uint64(r.rest)))
			r.rest = r.rest[coordinateBytes:]
		}
	}
}

func (r *reader) uint32() uint32 {
	const size = 4
	if len(r.rest) < size {
		r.fail(errShort)
		return 0
	}
	n := r.order.Uint32(r.rest)
	r.rest = r.rest[size:]
	return n
}
