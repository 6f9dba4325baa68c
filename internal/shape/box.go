package shape

import (
	"encoding/binary"
	"math"

	"github.com/apache/iceberg-go"
)

// A Kind says whether a column holds shapes, and how their edges run.
type Kind uint8

// The kinds of column.
const (
	None      Kind = iota
	Geometry       // on a plane
	Geography      // on the globe, where x is the longitude and y the latitude
)

// KindOf returns the kind of a column of any type.
func KindOf(t iceberg.Type) Kind {
	switch t.(type) {
	case iceberg.GeometryType:
		return Geometry
	case iceberg.GeographyType:
		return Geography
	}
	return None
}

// The axes of a Box. M is a measure of the user's choice, such as a time.
const (
	X = iota
	Y
	Z
	M
)

const (
	maxLongitude = 180
	maxLatitude  = 90
)

// A Range is the coordinates on one axis. A range of longitudes whose Min is above its Max wraps: it runs east from
// Min, across the antimeridian.
type Range struct {
	Min, Max float64
	// Known is false if there is no coordinate but NaN.
	Known bool
}

func (r *Range) add(v float64) {
	if !math.IsNaN(v) {
		r.merge(Range{Min: v, Max: v, Known: true})
	}
}

// merge widens r to cover another range. Neither may wrap.
func (r *Range) merge(other Range) {
	switch {
	case !r.Known:
		*r = other
	case other.Known:
		r.Min = min(r.Min, other.Min)
		r.Max = max(r.Max, other.Max)
	}
}

func (r Range) wraps() bool { return r.Min > r.Max }

func (r Range) holds(v float64) bool {
	if r.wraps() {
		return v >= r.Min || v <= r.Max
	}
	return v >= r.Min && v <= r.Max
}

func (r Range) holdsEnds(other Range) bool { return r.holds(other.Min) && r.holds(other.Max) }

// within reports whether both ends are at most limit from zero.
func (r Range) within(limit float64) bool {
	return math.Abs(r.Min) <= limit && math.Abs(r.Max) <= limit
}

// joinLongitudes returns a range that covers two, which may wrap.
func joinLongitudes(a, b Range) Range {
	if b.wraps() {
		a, b = b, a
	}
	if !a.wraps() {
		a.merge(b)
		return a
	}

	// a leaves out only the gap from its Max to its Min. The result leaves out as much of that as b does not touch.
	joined := Range{Min: min(a.Min, b.Min), Max: max(a.Max, b.Max), Known: true}
	if !b.wraps() {
		if b.Min-a.Max > a.Min-b.Max {
			joined.Max = a.Max
		} else {
			joined.Min = a.Min
		}
	}
	if !joined.wraps() {
		return Range{Min: -maxLongitude, Max: maxLongitude, Known: true}
	}
	return joined
}

// A Box has a range for each axis.
type Box [M + 1]Range

// valid reports whether b may be recorded as the bounds of a column.
func (b Box) valid(kind Kind) bool {
	if !b[X].Known || !b[Y].Known {
		return false
	}
	return kind != Geography || (b[X].within(maxLongitude) && b[Y].within(maxLatitude) && !b[Y].wraps())
}

// Join returns the longitudes and latitudes that cover two boxes of geographies, of which b may be the zero Box.
func (b Box) Join(other Box) Box {
	if !b[X].Known {
		return other
	}
	b[Y].merge(other[Y])
	return Box{X: joinLongitudes(b[X], other[X]), Y: b[Y]}
}

// Bounds returns the two corners as a manifest holds them: x and y, and then z and m as far as they are known. A NaN
// stands for an unknown z before an m.
func (b Box) Bounds() (lower, upper []byte) {
	last := M
	for last > Y && !b[last].Known {
		last--
	}
	for _, r := range b[:last+1] {
		if !r.Known {
			r = Range{Min: math.NaN(), Max: math.NaN()}
		}
		lower = binary.LittleEndian.AppendUint64(lower, math.Float64bits(r.Min))
		upper = binary.LittleEndian.AppendUint64(upper, math.Float64bits(r.Max))
	}
	return lower, upper
}

// GeographyBox returns the longitudes and latitudes between a manifest's bounds, or false if they are not valid.
func GeographyBox(lower, upper []byte) (Box, bool) {
	low := coordinates(lower)
	high := coordinates(upper)
	if low == nil || high == nil {
		return Box{}, false
	}
	b := Box{X: {Min: low[X], Max: high[X], Known: true}, Y: {Min: low[Y], Max: high[Y], Known: true}}
	return b, b.valid(Geography)
}

// Corner returns a manifest's bound as a point in WKB, or nil if it is not valid.
func Corner(bound []byte) []byte {
	values := coordinates(bound)
	if values == nil {
		return nil
	}

	code := uint32(point)
	for axis := Z; axis < len(values); axis++ {
		if !math.IsNaN(values[axis]) {
			code += dimensionStep << (axis - Z)
		}
	}
	const littleEndian = 1
	wkb := binary.LittleEndian.AppendUint32([]byte{littleEndian}, code)
	for _, axis := range axesOf[code/dimensionStep] {
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(values[axis]))
	}
	return wkb
}

// coordinates returns the two to four numbers in a manifest's bound, or else nil.
func coordinates(bound []byte) []float64 {
	values := make([]float64, len(bound)/binary.Size(float64(0)))
	n, err := binary.Decode(bound, binary.LittleEndian, values)
	if err != nil || n != len(bound) || len(values) <= Y || len(values) > len(Box{}) {
		return nil
	}
	return values
}
