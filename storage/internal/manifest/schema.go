package manifest

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
)

// These are the field ids that the Iceberg spec gives to the fields of manifests and manifest lists.
const (
	// An entry of a manifest.
	statusID       = 0
	snapshotID     = 1
	dataFileID     = 2
	sequenceID     = 3
	fileSequenceID = 4

	// The file that an entry describes.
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

	// A record of a manifest list.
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

// These constants and the functions below spell Avro schemas in JSON, with the ids that Iceberg adds.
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

// mapOf returns the type of a map whose keys are field ids. Avro's maps allow only strings as keys,
// so Iceberg uses an array of records. The field id of the value is the one after that of the key.
func mapOf(keyID int, typ string) string {
	valueID := keyID + 1
	name := fmt.Sprintf("k%d_v%d", keyID, valueID)
	pair := record(name, required("key", keyID, intType), required("value", valueID, typ))
	return fmt.Sprintf(`{"type":"array","items":%s,"logicalType":"map"}`, pair)
}

// A partitionField says how the values of one partition field are encoded.
type partitionField struct {
	partition.Field
	avroType  string
	fixedSize int // the number of bytes if the Avro type is a fixed, and otherwise 0
}

func newPartitionField(f partition.Field) (partitionField, error) {
	p := partitionField{Field: f}
	switch t := f.Type.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Int64Type,
		iceberg.Float32Type, iceberg.Float64Type, iceberg.StringType:
		p.avroType = fmt.Sprintf("%q", t.String()) // Avro has the same names for these.
	case iceberg.BinaryType, iceberg.FixedType:
		// Java expects a length before a fixed too. Declared as bytes, the value suits it and every Avro reader.
		p.avroType = bytesType
	case iceberg.DateType:
		p.avroType = `{"type":"int","logicalType":"date"}`
	case iceberg.TimeType:
		p.avroType = `{"type":"long","logicalType":"time-micros"}`
	case iceberg.TimestampType:
		p.avroType = timestampType("micros", false)
	case iceberg.TimestampTzType:
		p.avroType = timestampType("micros", true)
	case iceberg.TimestampNsType:
		p.avroType = timestampType("nanos", false)
	case iceberg.TimestampTzNsType:
		p.avroType = timestampType("nanos", true)
	case iceberg.UUIDType:
		p.setFixed(16, `,"logicalType":"uuid"`)
	case iceberg.DecimalType:
		bits := float64(t.Precision())*math.Log2(10) + 1 // The extra bit is for the sign.
		attributes := fmt.Sprintf(`,"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision(), t.Scale())
		p.setFixed(int(math.Ceil(bits/8)), attributes)
	default:
		return p, fmt.Errorf("partition field %s has the type %s, which a manifest cannot hold", f.Name, f.Type)
	}
	return p, nil
}

// setFixed gives p the Avro type for a fixed number of bytes. Avro requires only that the names
// of such types differ, so the field id serves as the name.
func (p *partitionField) setFixed(size int, attributes string) {
	p.fixedSize = size
	p.avroType = fmt.Sprintf(`{"type":"fixed","name":"fixed_%d","size":%d%s}`, p.FieldID, size, attributes)
}

func timestampType(unit string, utc bool) string {
	return fmt.Sprintf(`{"type":"long","logicalType":"timestamp-%s","adjust-to-utc":%t}`, unit, utc)
}

// avroName escapes the characters that Avro does not allow in a name, as Java does.
// No reader needs the original, because they all go by field id.
func avroName(name string) string {
	var b strings.Builder
	for i, c := range name {
		digit := c >= '0' && c <= '9'
		letter := (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')
		switch {
		case digit && i == 0:
			b.WriteString("_" + string(c))
		case digit, letter, c == '_':
			b.WriteRune(c)
		default:
			fmt.Fprintf(&b, "_x%X", c)
		}
	}
	return b.String()
}
