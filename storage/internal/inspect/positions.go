package inspect

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// deletedRowID is the field id of the column in which a position-delete file may repeat the deleted row.
const deletedRowID = 2147483544

// A position is one row of a position-delete file or deletion vector.
type position struct {
	deleteFile file
	path       any // of the data file
	pos        any
	row        any // nil unless the delete file repeats the row
}

// positionDeletes has a row for each position that a delete file names.
func positionDeletes(src source, sc scope) metadataTable {
	row := iceberg.NestedField{ID: deletedRowID, Name: "row", Type: new(src.metadata.CurrentSchema().AsStruct())}
	schema := iceberg.NewSchema(0, append(iceberg.PositionalDeleteSchema.Fields(), row)...)
	eachDeleteFile := cloned(src.walkFiles(sc, deleteManifest, snapshot.Scan))

	return newTable(src.positionColumns(row.Type), func(ctx context.Context, yield func(position) error) error {
		view, err := snapshot.NewView(src.fs, src.metadata)
		if err != nil {
			return err
		}
		return eachDeleteFile(ctx, func(d file) error {
			switch d.Kind {
			case snapshot.Position:
				return view.Rows(ctx, d, schema, nil, func(_ int64, values []any) error {
					return yield(position{deleteFile: d, path: values[0], pos: values[1], row: values[2]})
				})
			case snapshot.Vector:
				return vectorPositions(ctx, view, d, yield)
			default:
				return nil
			}
		})
	})
}

func (src source) positionColumns(rowType iceberg.Type) []column[position] {
	columns := []column[position]{
		{"file_path", stringType, func(p position) any { return p.path }},
		{"pos", longType, func(p position) any { return p.pos }},
		{"row", rowType, func(p position) any { return p.row }},
	}
	partitionOf := func(p position) partition.Tuple { return p.deleteFile.Partition }
	columns = append(columns, partitionColumn(src.specs, partitionOf)...)
	columns = append(columns, []column[position]{
		{"spec_id", intType, func(p position) any { return int32(p.deleteFile.Partition.Spec.ID) }},
		{"delete_file_path", stringType, func(p position) any { return p.deleteFile.Path }},
	}...)

	// A deletion vector is a range of bytes in its file.
	if src.metadata.Version() >= 3 {
		columns = append(columns, []column[position]{
			{"content_offset", longType, func(p position) any { return orNull(p.deleteFile.Entry.ContentOffset) }},
			{"content_size_in_bytes", longType, func(p position) any { return p.deleteFile.Size }},
		}...)
	}
	return columns
}

func vectorPositions(ctx context.Context, view *snapshot.View, vector file, yield func(position) error) error {
	deleted, err := deletes.ReadVector(ctx, view, vector)
	if err != nil {
		return err
	}
	for it := deleted.Iterator(); it.HasNext(); {
		p := position{deleteFile: vector, path: vector.Target, pos: int64(it.Next())}
		if err := yield(p); err != nil {
			return err
		}
	}
	return nil
}
