package meta

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// ErrShort means that the bytes ended inside a structure.
var ErrShort = errors.New("structure is cut short")

var compact thrift.CompactProtocol

// Encode serializes a structure.
func Encode(v any) ([]byte, error) {
	b, err := thrift.Marshal(&compact, v)
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", v, err)
	}
	return b, nil
}

// Decode reads the structure at the start of b into v, and returns its length.
// The strings and byte slices of v alias b.
func Decode(b []byte, v any) (int, error) {
	w := walker{b: b}
	w.skip(typeStruct, 0)
	if w.err != nil {
		return 0, w.err
	}
	decoder := thrift.NewDecoder(compact.NewReaderFromBytes(b[:w.at]))
	if err := decoder.Decode(v); err != nil {
		return 0, err
	}
	return w.at, nil
}

// The types of Thrift's compact protocol that Parquet uses.
const (
	typeTrue = iota + 1
	typeFalse
	typeByte
	typeI16
	typeI32
	typeI64
	typeDouble
	typeBinary
	typeList
	typeSet
	_
	typeStruct
)

// A field or a list begins with a byte that has a type in its low four bits. The high four are the step from the
// last field's id, or the list's length.
const (
	typeMask = 0x0f
	// longFieldID and longList in the high bits say that the real number follows as a varint.
	longFieldID = 0
	longList    = 15
	// endOfStruct stands in the place of a field.
	endOfStruct = 0
)

// maxDepth is far deeper than Parquet's structures are nested.
const maxDepth = 32

// A walker finds the end of a structure before the library decodes it. The
// library recurses without limit, and a stack overflow cannot be recovered.
type walker struct {
	b   []byte
	at  int
	err error
}

// fail keeps the first error, and moves to the end so that the walk stops.
func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
	w.at = len(w.b)
}

func (w *walker) advance(n uint64) {
	if n > uint64(len(w.b)-w.at) {
		w.fail(ErrShort)
		return
	}
	w.at += int(n)
}

func (w *walker) byte() byte {
	if w.at == len(w.b) {
		w.fail(ErrShort)
		return 0
	}
	w.at++
	return w.b[w.at-1]
}

func (w *walker) uvarint() uint64 {
	v, n := binary.Uvarint(w.b[w.at:])
	switch {
	case n == 0:
		w.fail(ErrShort)
	case n < 0:
		w.fail(errors.New("integer overflows"))
	default:
		w.at += n
	}
	return v
}

// skip passes over one value of a type.
func (w *walker) skip(typ byte, depth int) {
	if depth > maxDepth {
		w.fail(errors.New("structure is nested too deeply"))
		return
	}
	switch typ {
	case typeTrue, typeFalse, typeByte:
		w.advance(1)
	case typeI16, typeI32, typeI64:
		w.uvarint()
	case typeDouble:
		w.advance(8)
	case typeBinary:
		w.advance(w.uvarint())
	case typeList, typeSet:
		w.skipList(depth)
	case typeStruct:
		w.skipStruct(depth)
	default:
		w.fail(fmt.Errorf("unknown Thrift type %d", typ))
	}
}

func (w *walker) skipList(depth int) {
	head := w.byte()
	n := uint64(head >> 4)
	if n == longList {
		n = w.uvarint()
	}
	for ; n > 0 && w.err == nil; n-- {
		w.skip(head&typeMask, depth+1)
	}
}

func (w *walker) skipStruct(depth int) {
	for head := w.byte(); head != endOfStruct; head = w.byte() {
		if head>>4 == longFieldID {
			w.uvarint()
		}
		// A boolean field keeps its value in its type.
		if typ := head & typeMask; typ != typeTrue && typ != typeFalse {
			w.skip(typ, depth+1)
		}
	}
}
