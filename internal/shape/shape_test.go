package shape

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var nan = math.NaN()

// wkb encodes a shape in little-endian order. An int is a length, a float64 a coordinate and a []byte a part.
func wkb(code uint32, body ...any) []byte {
	b := binary.LittleEndian.AppendUint32([]byte{1}, code)
	for _, v := range body {
		switch v := v.(type) {
		case int:
			b = binary.LittleEndian.AppendUint32(b, uint32(v))
		case float64:
			b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
		case []byte:
			b = append(b, v...)
		}
	}
	return b
}

func between(lo, hi float64) Range { return Range{Min: lo, Max: hi, Known: true} }

func extentOf(shapes ...[]byte) *Extent {
	var all Extent
	for _, s := range shapes {
		var one Extent
		one.Add(s)
		all.Merge(&one)
	}
	return &all
}

func TestBoxes(t *testing.T) {
	bigEndian := slices.Concat([]byte{0, 0, 0, 0, 1, 0x40}, make([]byte, 7), []byte{0xc0}, make([]byte, 7))
	ring := wkb(polygon, 1, 4, 0.0, 0.0, 4.0, 0.0, 0.0, 3.0, 0.0, 0.0)
	for name, c := range map[string]struct {
		shapes [][]byte
		kind   Kind
		want   Box
	}{
		"big-endian":         {[][]byte{bigEndian}, Geometry, Box{between(2, 2), between(-2, -2)}},
		"NaN on one axis":    {[][]byte{wkb(1, 1.0, nan), wkb(1, nan, 2.0)}, Geometry, Box{between(1, 1), between(2, 2)}},
		"no y":               {[][]byte{wkb(1, 1.0, nan)}, Geometry, Box{}},
		"empty":              {[][]byte{wkb(1, nan, nan), wkb(line, 0), wkb(collection, 0)}, Geometry, Box{}},
		"m without z":        {[][]byte{wkb(2001, 1.0, 2.0, 9.0)}, Geometry, Box{between(1, 1), between(2, 2), {}, between(9, 9)}},
		"z in some":          {[][]byte{wkb(1001, 1.0, 2.0, 9.0), ring}, Geometry, Box{between(0, 4), between(0, 3), between(9, 9)}},
		"nested":             {[][]byte{wkb(collection, 2, wkb(multiPolygon, 1, ring), bigEndian)}, Geometry, Box{between(0, 4), between(-2, 3)}},
		"one is not valid":   {[][]byte{ring, ring[:20]}, Geometry, Box{}},
		"points on a globe":  {[][]byte{wkb(multiPoint, 2, wkb(1, -170.0, 5.0), wkb(1, 170.0, 6.0))}, Geography, Box{between(-170, 170), between(5, 6)}},
		"an edge on a globe": {[][]byte{wkb(line, 2, -60.0, 60.0, 60.0, 60.0)}, Geography, Box{}},
		"off the globe":      {[][]byte{wkb(1, 190.0, 0.0)}, Geography, Box{}},
	} {
		box, bounded := extentOf(c.shapes...).Box(c.kind)
		require.Equal(t, c.want != Box{}, bounded, name)
		if bounded {
			require.Equal(t, c.want, box, name)
		}
	}
	require.Equal(t, []int32{3, 1001}, extentOf(wkb(1001, 1.0, 2.0, 9.0), ring, ring).Types())
}

func TestCheck(t *testing.T) {
	dot := wkb(point, 1.0, 2.0)
	require.NoError(t, Check(dot))
	deep := dot
	for range maxDepth + 1 {
		deep = wkb(collection, 1, deep)
	}
	for want, value := range map[string][]byte{
		"cut short":           wkb(line, math.MaxInt32),
		"byte order":          []byte("POINT (1 2)"),
		"unknown type code 8": wkb(8, 0),
		"a part of type 1":    wkb(multiLine, 1, dot),
		"more bytes":          append(slices.Clone(dot), 0),
		"levels deep":         deep,
	} {
		require.ErrorContains(t, Check(value), want)
	}
}

func TestBoundsAreCorners(t *testing.T) {
	for _, corner := range [][]byte{
		wkb(1, 1.0, 2.0), wkb(1001, 1.0, 2.0, 3.0), wkb(2001, 1.0, 2.0, 4.0), wkb(3001, 1.0, 2.0, 3.0, 4.0),
	} {
		box, _ := extentOf(corner).Box(Geometry)
		lower, upper := box.Bounds()
		require.Equal(t, lower, upper)
		require.Equal(t, corner, Corner(lower))
	}
	require.Nil(t, Corner(make([]byte, 17)))
	require.Nil(t, Corner(nil))
}

func TestJoinedLongitudesCoverBoth(t *testing.T) {
	require.Equal(t, between(160, -170), joinLongitudes(between(170, -170), between(160, 165)))
	require.Equal(t, between(170, -160), joinLongitudes(between(-165, -160), between(170, -170)))

	random := rand.New(rand.NewPCG(1, 2))
	longitude := func() float64 { return float64(30*random.IntN(13) - 180) }
	for range 2000 {
		a := between(longitude(), longitude())
		b := between(longitude(), longitude())
		joined := joinLongitudes(a, b)
		for x := -180.0; x <= 180; x += 15 {
			require.True(t, joined.holds(x) || !(a.holds(x) || b.holds(x)), "%v and %v gave %v", a, b, joined)
		}
	}
}
