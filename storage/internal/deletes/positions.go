package deletes

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// WriteShared is like Write, but each file serves several data files of a partition, and has
// about the given size. Only version 2 allows such files.
func (w *Writer) WriteShared(ctx context.Context, wants []Want, size int64) ([]*snapshot.File, error) {
	wants = slices.DeleteFunc(slices.Clone(wants), func(want Want) bool { return want.Positions.IsEmpty() })
	// The spec requires the rows of a position-delete file to be sorted by path and position.
	slices.SortFunc(wants, func(a, b Want) int { return cmp.Compare(a.DataFile.Path, b.DataFile.Path) })
	if slices.EqualFunc(wants, w.sharedWants, sameWant) {
		return slices.Clone(w.sharedFiles), nil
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
	w.sharedFiles = files
	return slices.Clone(files), nil
}

func sameWant(a, b Want) bool {
	return a.DataFile.Path == b.DataFile.Path && a.Positions.Equals(b.Positions)
}

// writePositionFile writes one position-delete file, and returns how many of the wants it took.
// It takes the first, and then more until the file has the given size or the partition changes.
func (w *Writer) writePositionFile(ctx context.Context, wants []Want, size int64) (*snapshot.File, int, error) {
	opts, err := kernel.DeleteOptions(w.metadata.Properties())
	if err != nil {
		return nil, 0, err
	}
	first := wants[0].DataFile
	location, f, err := w.namer.Create(ctx, first.Partition, "-deletes.parquet")
	if err != nil {
		return nil, 0, err
	}
	defer f.Abort()
	rows, err := kernel.NewWriter(f, iceberg.PositionalDeleteSchema, opts)
	if err != nil {
		return nil, 0, err
	}

	taken := 0
	for _, want := range wants {
		if taken > 0 && (rows.Size() >= size || want.DataFile.Partition.Key != first.Partition.Key) {
			break
		}
		var path any = want.DataFile.Path // Converting it here saves an allocation for each row.
		for it := want.Positions.Iterator(); it.HasNext(); {
			if err := rows.Write([]any{path, int64(it.Next())}); err != nil {
				return nil, 0, err
			}
		}
		taken++
	}

	out, err := rows.Close()
	if err != nil {
		return nil, 0, err
	}
	if err := f.Close(); err != nil {
		return nil, 0, err
	}
	return snapshot.NewPositions(location, out, first, taken == 1), taken, nil
}
