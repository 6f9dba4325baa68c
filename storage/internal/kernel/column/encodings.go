package column

import (
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
)

// valueBuffers is the memory behind one page's or dictionary's Values.
type valueBuffers struct {
	raw       []byte   // the decompressed page
	offsets   []uint32 // of PLAIN byte arrays in raw
	decoded   Values   // the values of any other encoding, made PLAIN
	converted Values   // the values after a Conversion

	// The rest is scratch space.
	value             []byte
	ints              []int32
	lengths, prefixes []int64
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
		// There is nothing to decode, whatever the encoding.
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
		err = buf.byteStreamSplit(data, n)
	case enc == format.DeltaBinaryPacked && isInt:
		err = buf.deltaInts(data, n)
	case (enc == format.DeltaLengthByteArray || enc == format.DeltaByteArray) && isBytes:
		err = buf.deltaBytes(enc, data, n)
	default:
		err = fault.Errorf(fault.ErrUnsupported, "%s values encoded as %s are not supported", t.Physical, enc)
	}
	return *out, err
}

// byteArrays finds where each of n PLAIN byte arrays begins, and copies none of them.
func (buf *valueBuffers) byteArrays(data []byte, n int) (Values, error) {
	if len(data)/prefixBytes < n {
		return Values{}, damaged("%d bytes cannot hold %d values", len(data), n)
	}

	buf.offsets = resize(buf.offsets, n+1)
	offsets := buf.offsets
	at := 0
	for i := range n {
		offsets[i] = uint32(at)
		if at+prefixBytes > len(data) {
			return Values{}, damaged("a value is longer than its page")
		}
		at += prefixBytes + int(le.Uint32(data[at:]))
	}
	if at > len(data) {
		return Values{}, damaged("a value is longer than its page")
	}
	offsets[n] = uint32(at)
	return Values{data: data[:at], offsets: offsets}, nil
}

// booleans reads n booleans, which are stored as bits, into a byte each.
func (buf *valueBuffers) booleans(enc format.Encoding, data []byte, n int) error {
	if enc == format.RLE {
		runs, _, err := cutRuns(data, enc)
		if err != nil {
			return err
		}
		buf.ints, err = decodeHybrid(buf.ints, runs, 1, n)
		if err != nil {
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

// byteStreamSplit reads BYTE_STREAM_SPLIT, which has the first bytes of all values, then the second bytes, and so on.
func (buf *valueBuffers) byteStreamSplit(data []byte, n int) error {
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

// appendPlain appends the PLAIN encoding of v, in which booleans are bits.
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
