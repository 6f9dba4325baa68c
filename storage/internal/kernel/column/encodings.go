package column

import (
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
)

// valueBuffers is the memory behind one page's or dictionary's Values.
type valueBuffers struct {
	raw, value         []byte
	offsets            []uint32
	decoded, converted Values
	ints               []int32
	lengths, prefixes  []int64
}

// decode reads n values. The result may alias data.
func (buf *valueBuffers) decode(t Type, enc format.Encoding, data []byte, n int) (Values, error) {
	out := &buf.decoded
	out.Reset(t.Width)
	isInt := t.Physical == format.Int32 || t.Physical == format.Int64
	isBytes := t.Physical == format.ByteArray || t.Physical == format.FixedLenByteArray
	var err error
	switch {
	case n == 0:
	case t.Physical == format.Boolean && (enc == format.Plain || enc == format.RLE):
		err = buf.booleans(enc, data, n)
	case enc == format.Plain && t.Width == 0:
		return buf.byteArrays(data, n)
	case enc == format.Plain:
		if len(data)/t.Width < n {
			return Values{}, damaged("%d bytes cannot hold %d values", len(data), n)
		}
		return Values{width: t.Width, data: data[:n*t.Width]}, nil
	case enc == format.ByteStreamSplit && t.Width > 0:
		err = buf.streams(data, n)
	case enc == format.DeltaBinaryPacked && isInt:
		err = buf.deltaInts(data, n)
	case (enc == format.DeltaLengthByteArray || enc == format.DeltaByteArray) && isBytes:
		err = buf.deltaBytes(enc, data, n)
	default:
		err = fault.Errorf(fault.ErrUnsupported, "%s values encoded as %s are not supported", t.Physical, enc)
	}
	return *out, err
}

func (buf *valueBuffers) byteArrays(data []byte, n int) (Values, error) {
	if len(data)/4 < n {
		return Values{}, damaged("%d bytes cannot hold %d values", len(data), n)
	}
	buf.offsets = resize(buf.offsets, n+1)
	offsets := buf.offsets
	at := 0
	for i := range n {
		offsets[i] = uint32(at)
		if at+4 > len(data) {
			return Values{}, damaged("a value is longer than its page")
		}
		at += 4 + int(le.Uint32(data[at:]))
	}
	if at > len(data) {
		return Values{}, damaged("a value is longer than its page")
	}
	offsets[n] = uint32(at)
	return Values{data: data[:at], offsets: offsets}, nil
}

func (buf *valueBuffers) booleans(enc format.Encoding, data []byte, n int) error {
	if enc == format.RLE {
		runs, _, err := cutRuns(data, enc)
		if err != nil {
			return err
		}
		if buf.ints, err = decodeHybrid(buf.ints, runs, 1, n); err != nil {
			return err
		}
	} else {
		if len(data) < (n+7)/8 {
			return damaged("%d bytes cannot hold %d booleans", len(data), n)
		}
		buf.ints = resize(buf.ints, n)
		unpack(buf.ints, data, 1)
	}
	for _, v := range buf.ints {
		buf.decoded.data = append(buf.decoded.data, byte(v&1))
	}
	return nil
}

func (buf *valueBuffers) streams(data []byte, n int) error {
	out := &buf.decoded
	if len(data) != n*out.width {
		return damaged("%d bytes are not %d split values", len(data), n)
	}
	out.data = resize(out.data, len(data))
	for stream := range out.width {
		for i, b := range data[stream*n : (stream+1)*n] {
			out.data[i*out.width+stream] = b
		}
	}
	return nil
}

func (buf *valueBuffers) deltaInts(data []byte, n int) (err error) {
	if buf.lengths, _, err = decodeDelta(buf.lengths, data, n); err != nil {
		return err
	}
	out := &buf.decoded
	for _, v := range buf.lengths {
		if out.width == 4 {
			out.data = le.AppendUint32(out.data, uint32(v))
		} else {
			out.data = le.AppendUint64(out.data, uint64(v))
		}
	}
	return nil
}

// deltaBytes reads DELTA_BYTE_ARRAY, or DELTA_LENGTH_BYTE_ARRAY, which is the
// same without shared prefixes.
func (buf *valueBuffers) deltaBytes(enc format.Encoding, data []byte, n int) (err error) {
	if enc == format.DeltaByteArray {
		if buf.prefixes, data, err = decodeDelta(buf.prefixes, data, n); err != nil {
			return err
		}
	} else {
		buf.prefixes = appendRun(buf.prefixes[:0], 0, n)
	}
	if buf.lengths, data, err = decodeDelta(buf.lengths, data, n); err != nil {
		return err
	}
	if err := buf.checkLengths(len(data)); err != nil {
		return err
	}
	for i, length := range buf.lengths {
		buf.value = append(buf.value[:int32(buf.prefixes[i])], data[:int32(length)]...)
		buf.decoded.Append(buf.value)
		data = data[int32(length):]
	}
	return nil
}

func (buf *valueBuffers) checkLengths(available int) error {
	previous := 0
	total := 0
	width := buf.decoded.width
	for i, length := range buf.lengths {
		prefix := int(int32(buf.prefixes[i]))
		suffix := int(int32(length))
		if prefix < 0 || prefix > previous || suffix < 0 || suffix > available || (width > 0 && prefix+suffix != width) {
			return damaged("a value has an invalid length")
		}
		previous = prefix + suffix
		available = available - suffix
		total += 4 + previous
		if total > math.MaxInt32/2 {
			return fault.Errorf(fault.ErrUnsupported, "a page expands to more than 1 GiB")
		}
	}
	return nil
}

// appendPlain appends the PLAIN encoding of v.
func appendPlain(dst []byte, t Type, v *Values) []byte {
	if t.Physical != format.Boolean {
		return append(dst, v.data...)
	}
	start := len(dst)
	dst = appendRun(dst, 0, (len(v.data)+7)/8)
	for i, b := range v.data {
		dst[start+i/8] |= b << (i % 8)
	}
	return dst
}
