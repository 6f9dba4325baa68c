package verify

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/ulikunitz/xz"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// An avroFile reads the blocks of an Avro file. The library's own reader of files will not do, because it decodes
// records only under the file's schema. See [avroType].
type avroFile struct {
	in     *bufio.Reader
	header struct {
		Magic [4]byte           `avro:"magic"`
		Meta  map[string][]byte `avro:"meta"`
		Sync  [16]byte          `avro:"sync"`
	}
	size int64
}

var avroHeader = avro.MustParse(`{"type": "record", "name": "header", "fields": [
	{"name": "magic", "type": {"type": "fixed", "name": "magic", "size": 4}},
	{"name": "meta", "type": {"type": "map", "values": "bytes"}},
	{"name": "sync", "type": {"type": "fixed", "name": "sync", "size": 16}}]}`)

// maxAvroBytes bounds what a damaged header or block can make us allocate.
const maxAvroBytes = 256 << 20

// withAvro is withFile for an Avro file.
func withAvro(ctx context.Context, v *snapshot.View, f *snapshot.File, use func(*avroFile) error) error {
	return withFile(ctx, v, f, func(whole *io.SectionReader) error {
		file := &avroFile{size: whole.Size()}
		start, err := file.readHeader(whole)
		if err != nil {
			return err
		}
		blocks := io.NewSectionReader(whole, start, file.size-start)
		file.in = bufio.NewReaderSize(blocks, int(min(file.size, remoteBufferBytes)))
		return use(file)
	})
}

// readHeader returns where the header ends. Only decoding it tells that, so it tries ever more bytes.
func (f *avroFile) readHeader(in io.ReaderAt) (end int64, err error) {
	for n := int64(64 << 10); ; n *= 8 {
		start := make([]byte, min(n, f.size))
		if _, err := io.ReadFull(io.NewSectionReader(in, 0, f.size), start); err != nil {
			return 0, err
		}
		if !bytes.HasPrefix(start, []byte("Obj\x01")) {
			return 0, errors.New("it is not an Avro file")
		}
		rest, err := avroHeader.Decode(start, &f.header)
		if err == nil || n >= min(f.size, maxAvroBytes) {
			return int64(len(start) - len(rest)), err
		}
	}
}

// eachBlock calls yield with the number of records of each block, and its bytes as they are stored.
func (f *avroFile) eachBlock(ctx context.Context, yield func(records int64, stored []byte) error) error {
	for ctx.Err() == nil {
		records, err := binary.ReadVarint(f.in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		size, sizeErr := binary.ReadVarint(f.in)
		if err != nil || sizeErr != nil {
			return fmt.Errorf("read a block: %w", errors.Join(err, sizeErr))
		}
		if records < 0 || size < 0 || size > min(f.size, maxAvroBytes) {
			return fmt.Errorf("a block claims %d records in %d bytes", records, size)
		}

		block := make([]byte, size+int64(len(f.header.Sync)))
		if _, err := io.ReadFull(f.in, block); err != nil {
			return fmt.Errorf("read a block: %w", err)
		}
		if !bytes.Equal(block[size:], f.header.Sync[:]) {
			return errors.New("a block does not end with the file's sync marker")
		}
		if err := yield(records, block[:size]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// decompressor returns the file's codec, and a function that frees it.
func (f *avroFile) decompressor() (decompress func([]byte) ([]byte, error), release func(), err error) {
	var codec ocf.Codec
	switch name := string(f.header.Meta["avro.codec"]); name {
	case "", "null":
		return func(b []byte) ([]byte, error) { return b, nil }, func() {}, nil
	case "bzip2":
		return func(b []byte) ([]byte, error) { return io.ReadAll(bzip2.NewReader(bytes.NewReader(b))) }, func() {}, nil
	case "xz":
		return decodeXZ, func() {}, nil
	case "deflate":
		codec = ocf.DeflateCodec(1)
	case "snappy":
		codec = ocf.SnappyCodec()
	case "zstandard":
		codec, err = ocf.ZstdCodec(nil, nil)
	default:
		err = fault.Errorf(fault.ErrUnsupported, "its codec, %q, is not supported", name)
	}
	if err != nil {
		return nil, nil, err
	}
	return codec.Decompress, func() { _ = codec.Close() }, nil // It has written nothing.
}

func decodeXZ(b []byte) ([]byte, error) {
	in, err := xz.NewReader(bytes.NewReader(b))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(in)
}

// avroRows adds up the counts of a file's blocks.
func avroRows(ctx context.Context, v *snapshot.View, f *snapshot.File) (rows int64, err error) {
	err = withAvro(ctx, v, f, func(file *avroFile) error {
		return file.eachBlock(ctx, func(records int64, _ []byte) error {
			rows += records
			return nil
		})
	})
	return rows, err
}

// eachAvroBatch is eachBatch for an Avro file. Each block makes one batch.
func eachAvroBatch(
	ctx context.Context, v *snapshot.View, f *snapshot.File, schema *iceberg.Schema, yield func(batch) error,
) error {
	return withAvro(ctx, v, f, func(file *avroFile) error {
		decoder, err := newAvroDecoder(file.header.Meta["avro.schema"], schema, v.Mapping)
		if err != nil {
			return err
		}
		decompress, release, err := file.decompressor()
		if err != nil {
			return err
		}
		defer release()

		return file.eachBlock(ctx, func(records int64, stored []byte) error {
			block, err := decompress(stored)
			if err != nil {
				return err
			}
			b, err := decoder.decode(block, int(records))
			if err != nil {
				return err
			}
			return yield(b)
		})
	})
}

// An avroDecoder turns the blocks of one file into batches.
type avroDecoder struct {
	records *avro.Schema
	finder  finder
	// columns has the file's field for each top-level field of the table's schema, or nil.
	columns []*avroType
}

func newAvroDecoder(fileSchema []byte, schema *iceberg.Schema, mapping iceberg.NameMapping) (*avroDecoder, error) {
	root, hasIDs, err := parseAvroType(fileSchema)
	if err != nil {
		return nil, err
	}
	records, err := root.plainSchema()
	if err != nil {
		return nil, err
	}

	// Java maps names only if the file has no id at all, and then uses the current ones for want of a mapping.
	if hasIDs {
		mapping = nil
	} else if len(mapping) == 0 {
		mapping = schema.NameMapping()
	}
	d := &avroDecoder{records: records, finder: newFinder(mapping)}
	stored := root.field.Type.(*arrow.StructType).Fields()
	for _, f := range schema.Fields() {
		var column *avroType
		if at := d.finder.find(stored, f.ID); at >= 0 {
			column = root.children[at]
		}
		d.columns = append(d.columns, column)
	}
	return d, nil
}

func (d *avroDecoder) decode(block []byte, rows int) (batch, error) {
	builders := make([]array.Builder, len(d.columns))
	for i, column := range d.columns {
		if column != nil {
			builders[i] = array.NewBuilder(memory.DefaultAllocator, column.field.Type)
		}
	}

	for range rows {
		var record map[string]any
		var err error
		block, err = d.records.Decode(block, &record)
		if err != nil {
			return batch{}, err
		}
		for i, column := range d.columns {
			if column != nil {
				column.appendTo(builders[i], record[column.key])
			}
		}
	}
	if len(block) > 0 {
		return batch{}, errors.New("a block has bytes beyond its records")
	}

	b := batch{rows: rows, finder: d.finder, columns: make([]arrow.Array, len(builders))}
	for i, builder := range builders {
		if builder != nil {
			b.columns[i] = builder.NewArray()
		}
	}
	return b, nil
}
