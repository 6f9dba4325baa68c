package statistics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// The positions of the columns of a partition statistics file. Each has its position plus one as its id.
const (
	partitionColumn = iota
	specColumn
	dataRowsColumn
	dataFilesColumn
	dataBytesColumn
	positionRowsColumn
	positionFilesColumn
	equalityRowsColumn
	equalityFilesColumn
	liveRowsColumn
	updatedAtColumn
	updatedByColumn
	vectorsColumn // since version 3
)

// unifiedType returns the fields of all specs, each with its newest name. Like Java,
// it leaves out those whose source column has been dropped.
func unifiedType(specs partition.Specs, current *iceberg.Schema) []iceberg.NestedField {
	names := map[int]string{}
	for _, id := range slices.Sorted(maps.Keys(specs)) {
		for _, f := range specs[id].Fields {
			names[f.FieldID] = f.Name
		}
	}

	var fields []iceberg.NestedField
	taken := map[string]bool{}
	for _, f := range slices.Backward(specs.Union()) {
		if _, ok := current.FindFieldByID(f.Source.ID); !ok {
			continue
		}
		// A field may have been given the name of one that was dropped.
		name := names[f.FieldID]
		for taken[name] {
			name = fmt.Sprintf("%s_%d", name, f.FieldID)
		}
		taken[name] = true
		fields = append(fields, iceberg.NestedField{ID: f.FieldID, Name: name, Type: f.Type})
	}
	slices.Reverse(fields)
	return fields
}

// partitionSchema returns the columns of the file, in Java's order.
func partitionSchema(unified []iceberg.NestedField, version int) *iceberg.Schema {
	integer := iceberg.PrimitiveTypes.Int32
	long := iceberg.PrimitiveTypes.Int64
	isV3 := version >= 3
	columns := []iceberg.NestedField{
		partitionColumn:     {Name: "partition", Type: &iceberg.StructType{FieldList: unified}, Required: true},
		specColumn:          {Name: "spec_id", Type: integer, Required: true},
		dataRowsColumn:      {Name: "data_record_count", Type: long, Required: true},
		dataFilesColumn:     {Name: "data_file_count", Type: integer, Required: true},
		dataBytesColumn:     {Name: "total_data_file_size_in_bytes", Type: long, Required: true},
		positionRowsColumn:  {Name: "position_delete_record_count", Type: long, Required: isV3},
		positionFilesColumn: {Name: "position_delete_file_count", Type: integer, Required: isV3},
		equalityRowsColumn:  {Name: "equality_delete_record_count", Type: long, Required: isV3},
		equalityFilesColumn: {Name: "equality_delete_file_count", Type: integer, Required: isV3},
		liveRowsColumn:      {Name: "total_record_count", Type: long},
		updatedAtColumn:     {Name: "last_updated_at", Type: long},
		updatedByColumn:     {Name: "last_updated_snapshot_id", Type: long},
		vectorsColumn:       {Name: "dv_count", Type: integer, Required: true},
	}
	for i := range columns {
		columns[i].ID = i + 1
	}
	if !isV3 {
		columns = columns[:vectorsColumn]
	}
	return iceberg.NewSchema(0, columns...)
}

// rowOf returns a partition's row, with the columns of version 3.
func rowOf(s share, unified []iceberg.NestedField) []any {
	values := make([]any, len(unified))
	for i, f := range unified {
		if !s.Nulls[i] {
			// An empty bound comes back from the disk as nil.
			values[i] = primitive.Decode(f.Type, append([]byte{}, s.Values[i]...))
		}
	}

	c := s.Counts
	row := []any{
		partitionColumn:     values,
		specColumn:          int32(s.Spec),
		dataRowsColumn:      c.Rows[snapshot.Data],
		dataFilesColumn:     int32(c.Files[snapshot.Data]),
		dataBytesColumn:     c.DataBytes,
		positionRowsColumn:  c.Rows[snapshot.Position] + c.Rows[snapshot.Vector],
		positionFilesColumn: int32(c.Files[snapshot.Position]),
		equalityRowsColumn:  c.Rows[snapshot.Equality],
		equalityFilesColumn: int32(c.Files[snapshot.Equality]),
		// Java would copy a number here into its next file as it is, where it would be wrong.
		liveRowsColumn: nil,
		vectorsColumn:  int32(c.Files[snapshot.Vector]),
	}
	if c.Updated != (moment{}) {
		row[updatedAtColumn] = c.Updated.Millis
		row[updatedByColumn] = c.Updated.ID
	}
	return row
}

// countsOf is the inverse of rowOf. It takes the rows of deletion vectors for those of position-delete files.
func countsOf(row []any) counts {
	number := func(column int) int64 {
		n, _ := primitive.Int(row[column]) // NULL counts as 0.
		return n
	}
	var c counts
	c.Rows[snapshot.Data] = number(dataRowsColumn)
	c.Files[snapshot.Data] = number(dataFilesColumn)
	c.DataBytes = number(dataBytesColumn)
	c.Rows[snapshot.Position] = number(positionRowsColumn)
	c.Files[snapshot.Position] = number(positionFilesColumn)
	c.Rows[snapshot.Equality] = number(equalityRowsColumn)
	c.Files[snapshot.Equality] = number(equalityFilesColumn)
	c.Files[snapshot.Vector] = number(vectorsColumn)
	c.Updated = moment{Millis: number(updatedAtColumn), ID: number(updatedByColumn)}
	return c
}

// writePartitions writes a ledger as a Parquet file. Java goes by a file's extension, whatever the table's format.
func writePartitions(
	ctx context.Context, fs fileio.FS, location string, l *ledger, unified []iceberg.NestedField, version int,
) (kernel.Output, error) {
	schema := partitionSchema(unified, version)
	// The writer holds a row group in memory.
	options, err := kernel.DataOptions(iceberg.Properties{"write.parquet.row-group-size-bytes": "4194304"}, schema, nil)
	if err != nil {
		return kernel.Output{}, err
	}
	out, err := fs.Create(ctx, location)
	if err != nil {
		return kernel.Output{}, err
	}
	defer out.Abort()
	w, err := kernel.NewWriter(out, schema, options)
	if err != nil {
		return kernel.Output{}, err
	}

	err = l.each(ctx, func(s share) error { return w.Write(rowOf(s, unified)[:schema.NumFields()]) })
	if err != nil {
		return kernel.Output{}, err
	}
	written, err := w.Close()
	if err != nil {
		return kernel.Output{}, err
	}
	return written, out.Close()
}

// readPartitions adds the rows of a Parquet file of any format version to a ledger.
func readPartitions(
	ctx context.Context, fs fileio.FS, f table.PartitionStatisticsFile, l *ledger, unified []iceberg.NestedField,
) error {
	columns := partitionSchema(unified, 3).Fields()
	for i := positionRowsColumn; i < len(columns); i++ {
		columns[i].Required = false
	}
	source := kernel.Source{
		Path:   f.StatisticsPath,
		Size:   f.FileSizeInBytes,
		Remote: fileio.Remote(f.StatisticsPath),
		Open: func(ctx context.Context) (kernel.File, error) {
			return fs.OpenSized(ctx, f.StatisticsPath, f.FileSizeInBytes)
		},
	}
	rows, err := kernel.CountRows(ctx, source)
	if err != nil {
		return err
	}
	source.Rows = rows
	r, err := kernel.NewReader(ctx, source, iceberg.NewSchema(0, columns...))
	if err != nil {
		return err
	}
	defer r.Close()

	for {
		row, _, err := r.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		values, _ := row[partitionColumn].([]any)
		spec, _ := primitive.Int(row[specColumn])
		if err := l.add(int(spec), values, countsOf(row)); err != nil {
			return err
		}
	}
}
