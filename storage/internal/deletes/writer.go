package deletes

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Want asks for the rows at some positions of a data file to be deleted.
type Want struct {
	DataFile  *snapshot.File
	Positions *roaring64.Bitmap
}

// A Writer writes position-delete files, or on version 3 deletion vectors. It remembers what
// it wrote, so that the retry of a commit writes only what has changed.
type Writer struct {
	metadata table.Metadata
	namer    *naming.Namer
	written  map[string]written // by the path of the data file

	// encoding is set by the first call of options. Most writers never write, and there is one for each group.
	encoding atomic.Pointer[kernel.Options]

	// sharedWants is what WriteShared was last asked for, and sharedFiles is what it wrote.
	sharedWants []Want
	sharedFiles []*snapshot.File
}

type written struct {
	positions *roaring64.Bitmap
	file      *snapshot.File
}

// NewWriter returns a writer of delete files for a table.
func NewWriter(m table.Metadata, namer *naming.Namer) *Writer {
	return &Writer{metadata: m, namer: namer, written: map[string]written{}}
}

// Write returns one delete file for each want that has positions, in no particular order.
// The files have the sequence number snapshot.Inherit.
func (w *Writer) Write(ctx context.Context, wants []Want) ([]*snapshot.File, error) {
	var (
		files   []*snapshot.File
		missing []Want
	)
	for _, want := range wants {
		if old, ok := w.written[want.DataFile.Path]; ok && old.positions.Equals(want.Positions) {
			files = append(files, old.file)
		} else if !want.Positions.IsEmpty() {
			missing = append(missing, want)
		}
	}
	if len(missing) == 0 {
		return files, nil
	}

	fresh := make([]*snapshot.File, len(missing))
	err := snapshot.Each(ctx, missing, func(ctx context.Context, i int, want Want) error {
		file, err := w.writeOne(ctx, want)
		fresh[i] = file
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("write deletes: %w", err)
	}

	for i, want := range missing {
		w.written[want.DataFile.Path] = written{positions: want.Positions, file: fresh[i]}
	}
	return append(files, fresh...), nil
}

func (w *Writer) writeOne(ctx context.Context, want Want) (*snapshot.File, error) {
	const bytesPerPosition = 8
	snapshot.MarkIO(ctx, naming.DataDir(w.metadata), bytesPerPosition*int64(want.Positions.GetCardinality()))
	if w.metadata.Version() >= 3 {
		return w.writeVector(ctx, want)
	}
	file, _, err := w.writePositionFile(ctx, []Want{want}, math.MaxInt64)
	return file, err
}

func (w *Writer) writeVector(ctx context.Context, want Want) (*snapshot.File, error) {
	vector := dv.NewRoaringPositionBitmap()
	for it := want.Positions.Iterator(); it.HasNext(); {
		vector.Set(it.Next())
	}
	data, err := dv.SerializeDV(vector)
	if err != nil {
		return nil, err
	}
	return snapshot.WriteVector(ctx, w.namer, want.DataFile, data, vector.Cardinality())
}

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

// options returns how position-delete files are encoded.
func (w *Writer) options() (kernel.Options, error) {
	if known := w.encoding.Load(); known != nil {
		return *known, nil
	}
	opts, err := kernel.DeleteOptions(kernel.Respelled(w.metadata.Properties()))
	if err != nil {
		return kernel.Options{}, err
	}
	w.encoding.Store(&opts)
	return opts, nil
}

// writePositionFile writes one position-delete file, and returns how many of the wants it took.
// It takes the first, and then more until the file has the given size or the partition changes.
func (w *Writer) writePositionFile(ctx context.Context, wants []Want, size int64) (*snapshot.File, int, error) {
	opts, err := w.options()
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
