package manifest

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
)

// The field ids of the Iceberg spec.
const (
	statusID       = 0
	snapshotID     = 1
	dataFileID     = 2
	sequenceID     = 3
	fileSequenceID = 4

	pathID          = 100
	formatID        = 101
	partitionID     = 102
	rowsID          = 103
	sizeID          = 104
	blockSizeID     = 105
	columnSizesID   = 108
	valueCountsID   = 109
	nullCountsID    = 110
	lowerID         = 125
	upperID         = 128
	keyMetadataID   = 131
	splitOffsetsID  = 132
	contentID       = 134
	equalityIDsID   = 135
	nanCountsID     = 137
	sortOrderID     = 140
	firstRowID      = 142
	referencedID    = 143
	contentOffsetID = 144
	contentSizeID   = 145

	manifestPathID     = 500
	manifestLengthID   = 501
	manifestSpecID     = 502
	manifestSnapshotID = 503
	addedFilesID       = 504
	existingFilesID    = 505
	deletedFilesID     = 506
	summariesID        = 507
	hasNullID          = 509
	summaryLowerID     = 510
	summaryUpperID     = 511
	addedRowsID        = 512
	existingRowsID     = 513
	deletedRowsID      = 514
	manifestSequenceID = 515
	minSequenceID      = 516
	manifestContentID  = 517
	hasNaNID           = 518
	manifestKeyID      = 519
	manifestFirstRowID = 520
)

const (
	intType    = `"int"`
	longType   = `"long"`
	boolType   = `"boolean"`
	stringType = `"string"`
	bytesType  = `"bytes"`
)

func required(name string, id int, typ string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, typ, id)
}

func optional(name string, id int, typ string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, typ, id)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func listOf(elementID int, typ string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, typ, elementID)
}

// byField is a map from field id, whose value has the id after its key's.
func byField(keyID int, typ string) string {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required("key", keyID, intType), required("value", keyID+1, typ))
	return fmt.Sprintf(`{"type":"array","items":%s,"logicalType":"map"}`, pair)
}

// A partitionField is how the values of one partition field are encoded.
type partitionField struct {
	partition.Field
	avro string
	size int // of a fixed
}

func newPartitionField(f partition.Field) (partitionField, error) {
	p := partitionField{Field: f}
	// Avro wants the names of fixed types to be distinct, and nothing more.
	fixed := func(size int, more string) {
		p.size = size
		p.avro = fmt.Sprintf(`{"type":"fixed","name":"fixed_%d","size":%d%s}`, f.FieldID, size, more)
	}
	timestamp := func(unit string, utc bool) {
		p.avro = fmt.Sprintf(`{"type":"long","logicalType":"timestamp-%s","adjust-to-utc":%t}`, unit, utc)
	}
	switch t := f.Type.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Int64Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.StringType:
		p.avro = fmt.Sprintf("%q", t.String())
	case iceberg.BinaryType:
		p.avro = bytesType
	case iceberg.DateType:
		p.avro = `{"type":"int","logicalType":"date"}`
	case iceberg.TimeType:
		p.avro = `{"type":"long","logicalType":"time-micros"}`
	case iceberg.TimestampType:
		timestamp("micros", false)
	case iceberg.TimestampTzType:
		timestamp("micros", true)
	case iceberg.TimestampNsType:
		timestamp("nanos", false)
	case iceberg.TimestampTzNsType:
		timestamp("nanos", true)
	case iceberg.UUIDType:
		fixed(16, `,"logicalType":"uuid"`)
	case iceberg.FixedType:
		fixed(t.Len(), "")
	case iceberg.DecimalType:
		bits := float64(t.Precision())*math.Log2(10) + 1
		fixed(int(math.Ceil(bits/8)), fmt.Sprintf(`,"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision(), t.Scale()))
	default:
		return p, fmt.Errorf("partition field %s has the type %s, which a manifest cannot hold", f.Name, f.Type)
	}
	return p, nil
}

// avroName escapes a name as Java does. Readers go by field id.
func avroName(name string) string {
	var b strings.Builder
	for i, c := range name {
		switch digit := c >= '0' && c <= '9'; {
		case digit && i == 0:
			b.WriteString("_" + string(c))
		case digit, c == '_', c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z':
			b.WriteRune(c)
		default:
			fmt.Fprintf(&b, "_x%X", c)
		}
	}
	return b.String()
}
