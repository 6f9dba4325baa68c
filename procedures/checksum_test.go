package procedures_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

func TestChecksumPassesOverColumnsThatTheTableLacks(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "half", Type: arrow.FixedWidthTypes.Float16},
		{Name: "part", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
		{Name: "nothing", Type: arrow.Null, Nullable: true},
		{Name: "id", Type: arrow.PrimitiveTypes.Uint64},
		{Name: "pairs", Type: arrow.MapOf(arrow.PrimitiveTypes.Uint64, arrow.FixedWidthTypes.Time64ns)},
		{Name: "val", Type: arrow.PrimitiveTypes.Uint8},
	}, nil)

	dir := t.TempDir()
	for id := range 2 {
		row := fmt.Sprintf(`[{"half": 1.5, "part": "a", "id": %d, "pairs": [{"key": 1, "value": 2}], "val": 255}]`, id)
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(row))
		require.NoError(t, err)
		var file bytes.Buffer
		rows := array.NewTableFromRecords(schema, []arrow.RecordBatch{record})
		require.NoError(t, pqarrow.WriteTable(rows, &file, 1, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))

		// In Thrift, this gives the first column a logical type that does not exist yet, in place of FLOAT16.
		const float16, future = "half\x6c\xfc\x00\x00", "half\x6c\x0c\xc8\x01\x00\x00"
		stored := file.Bytes()
		require.Contains(t, string(stored), float16)
		stored = bytes.Replace(stored, []byte(float16), []byte(future), 1)
		footerLength := stored[len(stored)-8:]
		longer := binary.LittleEndian.Uint32(footerLength) + uint32(len(future)-len(float16))
		binary.LittleEndian.PutUint32(footerLength, longer)
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/%d.parquet", dir, id), stored, 0o666))
	}

	tbl := testkit.New(t).Create("t", 3)
	tbl.Call("add_files", from(dir))
	tbl.RequireWhole(true)
	tbl.Set("sinter.compaction.verify", "checksum")
	require.Contains(t, tbl.Compact("full", "").Message, "verified by checksum")
	tbl.RequireIDs(0, 1)
	require.EqualValues(t, 255, tbl.Rows()[0][testkit.ValField])
}
