// Package meta holds the structures that describe a Parquet file, which are stored in Thrift's compact protocol.
//
// A file is a series of row groups, followed by a [Footer]. A [RowGroup] holds some rows of the table, as one [Chunk]
// for each column. A chunk is a series of pages, each of which has a [PageHeader] and is compressed on its own. A
// chunk's first page may be a dictionary of its distinct values, to which the data pages then refer by index. Two
// optional page indexes lie before the footer: a chunk's offset index says where each page is and at which row it
// begins, and its column index gives each page's bounds.
//
// parquet-go's format package has these structures too, but cannot tell an absent field from a zero. Here the
// difference matters: an absent null count is not "no nulls", and zero is a valid CRC and field id. Fields that the
// kernel neither reads nor writes are left out.
package meta

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Magic begins and ends a file. EncryptedMagic replaces it when the footer is
// encrypted.
const (
	Magic          = "PAR1"
	EncryptedMagic = "PARE"
)

// PlainDictionary is the older name of the dictionary encoding, which
// parquet-java still writes with V1 pages.
const PlainDictionary format.Encoding = 2

// A Footer is Parquet's FileMetaData.
type Footer struct {
	Version      int32                 `thrift:"1,required"`
	Schema       []Element             `thrift:"2,required"`
	Rows         int64                 `thrift:"3,required"`
	Groups       []RowGroup            `thrift:"4,required"`
	KeyValues    []format.KeyValue     `thrift:"5,optional"`
	CreatedBy    string                `thrift:"6,optional"`
	ColumnOrders []ColumnOrder         `thrift:"7,optional"`
	Encryption   thrift.Null[struct{}] `thrift:"8,optional"`
}

// CountRows returns the sum of the row groups' rows.
func (f *Footer) CountRows() (rows int64) {
	for _, g := range f.Groups {
		rows += g.Rows
	}
	return rows
}

// An Element is a node of the schema, which is stored depth first.
type Element struct {
	Type       thrift.Null[format.Type]                `thrift:"1,optional"`
	Length     thrift.Null[int32]                      `thrift:"2,optional"`
	Repetition thrift.Null[format.FieldRepetitionType] `thrift:"3,optional"`
	Name       string                                  `thrift:"4,required"`
	Children   thrift.Null[int32]                      `thrift:"5,optional"`
	Converted  thrift.Null[deprecated.ConvertedType]   `thrift:"6,optional"`
	Scale      thrift.Null[int32]                      `thrift:"7,optional"`
	Precision  thrift.Null[int32]                      `thrift:"8,optional"`
	ID         thrift.Null[int32]                      `thrift:"9,optional"`
	Logical    format.LogicalType                      `thrift:"10,optional"`
}

// A ColumnOrder says how the writer compared a column's values to find their bounds. Without one, the bounds cannot
// be relied on.
type ColumnOrder struct {
	TypeDefined thrift.Null[struct{}] `thrift:"1,optional"`
}

// A RowGroup holds one chunk for each leaf of the schema.
type RowGroup struct {
	Chunks           []Chunk `thrift:"1,required"`
	UncompressedSize int64   `thrift:"2,required"`
	Rows             int64   `thrift:"3,required"`
	Offset           int64   `thrift:"5,optional"`
	Size             int64   `thrift:"6,optional"`
}

// A Chunk locates a column chunk and its page indexes.
type Chunk struct {
	FilePath          string `thrift:"1,optional"`
	FileOffset        int64  `thrift:"2,required"`
	Column            Column `thrift:"3,optional"`
	OffsetIndexOffset int64  `thrift:"4,optional"`
	OffsetIndexLength int32  `thrift:"5,optional"`
	ColumnIndexOffset int64  `thrift:"6,optional"`
	ColumnIndexLength int32  `thrift:"7,optional"`
}

// A Column is Parquet's ColumnMetaData, which describes one chunk. Its Entries count NULLs as well as values.
type Column struct {
	Type             format.Type                `thrift:"1,required"`
	Encodings        []format.Encoding          `thrift:"2,required"`
	Path             []string                   `thrift:"3,required"`
	Codec            format.CompressionCodec    `thrift:"4,required"`
	Entries          int64                      `thrift:"5,required"`
	UncompressedSize int64                      `thrift:"6,required"`
	Size             int64                      `thrift:"7,required"`
	DataOffset       int64                      `thrift:"9,required"`
	DictionaryOffset int64                      `thrift:"11,optional"`
	Statistics       thrift.Null[Statistics]    `thrift:"12,optional"`
	EncodingStats    []format.PageEncodingStats `thrift:"13,optional"`
	BloomOffset      int64                      `thrift:"14,optional"`
	BloomLength      int32                      `thrift:"15,optional"`
	Geospatial       thrift.Null[Geospatial]    `thrift:"17,optional"`
}

// Geospatial describes a chunk of geometries or geographies.
type Geospatial struct {
	Box thrift.Null[format.BoundingBox] `thrift:"1,optional"`
	// Types lists the type codes that the shapes have in WKB.
	Types []int32 `thrift:"2,optional"`
}

// Start returns the offset of the chunk's first page.
func (c *Column) Start() int64 {
	if c.DictionaryOffset > 0 && c.DictionaryOffset < c.DataOffset {
		return c.DictionaryOffset
	}
	return c.DataOffset
}

// HasDictionary reports whether any of the chunk's pages uses a dictionary.
func (c *Column) HasDictionary() bool {
	return slices.Contains(c.Encodings, format.RLEDictionary) || slices.Contains(c.Encodings, PlainDictionary)
}

// Statistics describe a chunk or a page. The deprecated min and max, which old
// writers compared as signed bytes, are never read.
type Statistics struct {
	Nulls    thrift.Null[int64]  `thrift:"3,optional"`
	Max      thrift.Null[[]byte] `thrift:"5,optional"`
	Min      thrift.Null[[]byte] `thrift:"6,optional"`
	MaxExact thrift.Null[bool]   `thrift:"7,optional"`
	MinExact thrift.Null[bool]   `thrift:"8,optional"`
}

// A PageHeader precedes every page.
type PageHeader struct {
	Type             format.PageType             `thrift:"1,required"`
	UncompressedSize int32                       `thrift:"2,required"`
	Size             int32                       `thrift:"3,required"`
	CRC              thrift.Null[int32]          `thrift:"4,optional"`
	V1               thrift.Null[DataPageV1]     `thrift:"5,optional"`
	Dictionary       thrift.Null[DictionaryPage] `thrift:"7,optional"`
	V2               thrift.Null[DataPageV2]     `thrift:"8,optional"`
}

// A DataPageV1 describes a page whose levels are compressed together with its values. Levels are the small numbers
// that record NULLs and nesting; package column explains them.
type DataPageV1 struct {
	Entries     int32                   `thrift:"1,required"`
	Encoding    format.Encoding         `thrift:"2,required"`
	DefEncoding format.Encoding         `thrift:"3,required"`
	RepEncoding format.Encoding         `thrift:"4,required"`
	Statistics  thrift.Null[Statistics] `thrift:"5,optional"`
}

// A DataPageV2 describes a page whose levels are not compressed.
type DataPageV2 struct {
	Entries    int32                   `thrift:"1,required"`
	Nulls      int32                   `thrift:"2,required"`
	Rows       int32                   `thrift:"3,required"`
	Encoding   format.Encoding         `thrift:"4,required"`
	DefLength  int32                   `thrift:"5,required"`
	RepLength  int32                   `thrift:"6,required"`
	Compressed thrift.Null[bool]       `thrift:"7,optional"`
	Statistics thrift.Null[Statistics] `thrift:"8,optional"`
}

// A DictionaryPage describes the page of a chunk's distinct values.
type DictionaryPage struct {
	Entries  int32           `thrift:"1,required"`
	Encoding format.Encoding `thrift:"2,required"`
}

// Entries returns the number of entries in a data page, NULLs included, or of values in a dictionary page.
func (h *PageHeader) Entries() int {
	switch h.Type {
	case format.DataPage:
		return int(h.V1.V.Entries)
	case format.DataPageV2:
		return int(h.V2.V.Entries)
	default:
		return int(h.Dictionary.V.Entries)
	}
}

// Encoding returns the encoding of the page's values.
func (h *PageHeader) Encoding() format.Encoding {
	switch h.Type {
	case format.DataPage:
		return h.V1.V.Encoding
	case format.DataPageV2:
		return h.V2.V.Encoding
	default:
		return h.Dictionary.V.Encoding
	}
}

// Indexed reports whether a data page holds indexes into the dictionary.
func (h *PageHeader) Indexed() bool {
	e := h.Encoding()
	return e == format.RLEDictionary || e == PlainDictionary
}

// Statistics returns the statistics in a data page's header. If there are none, all their fields are absent.
func (h *PageHeader) Statistics() Statistics {
	if h.Type == format.DataPageV2 {
		return h.V2.V.Statistics.V
	}
	return h.V1.V.Statistics.V
}
