package deletes

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// WriteShared is Write for version 2 and files of about a given size, each of
// which serves several bases of a partition.
func (w *Writer) WriteShared(ctx context.Context, wants []Want, size int64) ([]*snapshot.File, error) {
	wants = slices.DeleteFunc(slices.Clone(wants), func(want Want) bool { return want.Positions.IsEmpty() })
	slices.SortFunc(wants, func(a, b Want) int { return cmp.Compare(a.DataFile.Path, b.DataFile.Path) })
	if slices.EqualFunc(wants, w.sharedWants, func(a, b Want) bool { return a.DataFile.Path == b.DataFile.Path && a.Positions.Equals(b.Positions) }) {
		return slices.Clone(w.shared), nil
	}
	var files []*snapshot.File
	for rest := wants; len(rest) > 0; {
		f, taken, err := w.writePositionFile(ctx, rest, size)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
		rest = rest[taken:]
	}
	w.sharedWants = wants
	w.shared = files
	return slices.Clone(files), nil
}

// writePositionFile takes wants, at least one, until the file has reached a size.
func (w *Writer) writePositionFile(ctx context.Context, wants []Want, size int64) (_ *snapshot.File, taken int, _ error) {
	opts, err := kernel.DeleteOptions(w.metadata.Properties())
	if err != nil {
		return nil, 0, err
	}
	dataFile := wants[0].DataFile
	location, f, err := w.namer.Create(ctx, dataFile.Partition, "-deletes.parquet")
	if err != nil {
		return nil, 0, err
	}
	defer f.Abort()
	rows, err := kernel.NewWriter(f, iceberg.PositionalDeleteSchema, opts)
	if err != nil {
		return nil, 0, err
	}
	for ; taken < len(wants); taken++ {
		if taken > 0 && (rows.Size() >= size || wants[taken].DataFile.Partition.Key != dataFile.Partition.Key) {
			break
		}
		var path any = wants[taken].DataFile.Path
		for it := wants[taken].Positions.Iterator(); it.HasNext(); {
			if err := rows.Write([]any{path, int64(it.Next())}); err != nil {
				return nil, 0, err
			}
		}
	}
	out, err := rows.Close()
	if err != nil {
		return nil, 0, err
	}
	return snapshot.NewPositions(location, out, dataFile, taken == 1), taken, f.Close()
}
