package verify

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

// int96Bytes is the width of Parquet's old form of timestamp.
const int96Bytes = 12

// readFooter returns a file's metadata, with a schema that Arrow's reader takes. It leaves the parsing of the
// structures to Arrow, but not that of the schema, which would fail on one odd column that nobody reads.
func readFooter(ctx context.Context, in *io.SectionReader) (*metadata.FileMetaData, error) {
	stored, err := footerBytes(in)
	if err != nil {
		return nil, err
	}
	m := &metadata.FileMetaData{}
	allocate(&m.FileMetaData)
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(stored)}, nil)
	if err := m.Read(ctx, protocol); err != nil {
		return nil, fmt.Errorf("decode the footer: %w", err)
	}

	simplify(m)
	root, err := schema.FromParquet(m.FileMetaData.Schema)
	if err != nil {
		return nil, err
	}
	m.Schema = schema.NewSchema(root.(*schema.GroupNode))
	m.SetSourceFileSize(in.Size())
	m.WriterVersion() // This parses the writer's name, which the row groups take for granted.
	return m, nil
}

func footerBytes(in *io.SectionReader) ([]byte, error) {
	const magic = "PAR1"
	var trailer [4 + len(magic)]byte // the footer's length, and the magic
	end := in.Size() - int64(len(trailer))
	if _, err := io.ReadFull(io.NewSectionReader(in, max(end, 0), in.Size()), trailer[:]); err != nil {
		return nil, fmt.Errorf("read the footer: %w", err)
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if !bytes.HasSuffix(trailer[:], []byte(magic)) || length > end {
		return nil, errors.New("it does not end as an unencrypted Parquet file does")
	}

	stored := make([]byte, length)
	if _, err := in.ReadAt(stored, end-length); err != nil {
		return nil, fmt.Errorf("read the footer: %w", err)
	}
	return stored, nil
}

// simplify takes out of a footer what Arrow would refuse or misread. No column's bytes or levels change.
func simplify(m *metadata.FileMetaData) {
	// A writer's own Arrow schema would turn columns into dictionaries, views and the like.
	m.FileMetaData.KeyValueMetadata = nil

	for _, e := range m.FileMetaData.Schema {
		logical := e.LogicalType
		converted := schema.ConvertedTypes.None
		if e.IsSetConvertedType() {
			converted = schema.ConvertedType(e.GetConvertedType())
		}
		isMap := converted == schema.ConvertedTypes.Map || converted == schema.ConvertedTypes.MapKeyValue ||
			(logical != nil && logical.IsSetMAP())

		switch {
		case isMap && parquet.Repetition(e.GetRepetitionType()) == parquet.Repetitions.Repeated:
			e.LogicalType = nil
			e.ConvertedType = nil
		case isMap:
			// As a list of pairs, a map may have the optional keys that some writers give it.
			e.LogicalType = nil
			set(&e.ConvertedType, int(schema.ConvertedTypes.List))
		case parquet.Type(e.GetType()) == parquet.Types.Int96:
			// Arrow would count nanoseconds, which reach only from 1677 to 2262.
			set(&e.Type, int(parquet.Types.FixedLenByteArray))
			set(&e.TypeLength, int96Bytes)
		case logical == nil:
		case logical.CountSetFieldsLogicalType() == 0, // It is newer than the library.
			logical.IsSetFLOAT16(), logical.IsSetVARIANT(), logical.IsSetGEOMETRY(), logical.IsSetGEOGRAPHY():
			e.LogicalType = nil
		}
	}
}

// allocate makes *p point to a zero value. It serves for the footer's types, which Arrow does not let us name.
func allocate[T any](p **T) { *p = new(T) }

// set gives an optional number of the footer a value.
func set[T ~int32 | ~int64](p **T, n int) { *p = new(T(n)) }
