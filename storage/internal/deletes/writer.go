package deletes

import (
	"context"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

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
	snapshot.Await(ctx, naming.DataDir(w.metadata), bytesPerPosition*int64(want.Positions.GetCardinality()))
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
