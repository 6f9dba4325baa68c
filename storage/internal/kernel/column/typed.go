package column

import "math"

// Ints sets dst to the signed integers or booleans that begin at from.
func (v *Values) Ints(dst []int64, from int) {
	data := v.data[from*v.width:]
	switch v.width {
	case 1:
		for i := range dst {
			dst[i] = int64(data[i])
		}
	case 4:
		for i := range dst {
			dst[i] = int64(int32(le.Uint32(data[4*i:])))
		}
	default:
		for i := range dst {
			dst[i] = int64(le.Uint64(data[8*i:]))
		}
	}
}

// Floats sets dst to the floating-point numbers that begin at from.
func (v *Values) Floats(dst []float64, from int) {
	for i := range dst {
		if v.width == 4 {
			dst[i] = float64(math.Float32frombits(le.Uint32(v.data[4*(from+i):])))
		} else {
			dst[i] = math.Float64frombits(le.Uint64(v.data[8*(from+i):]))
		}
	}
}

// Slices sets dst to the values that begin at from, without copying their bytes.
func (v *Values) Slices(dst [][]byte, from int) {
	for i := range dst {
		dst[i] = v.At(from + i)
	}
}
