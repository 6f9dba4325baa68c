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

// A Want is positions to delete from a base.
type Want struct {
	DataFile  *snapshot.File
	Positions *roaring64.Bitmap
}

// A Writer writes one delta for each base: a position-delete file, or on
// version 3 a deletion vector. It remembers what it wrote, so that the retry of
// a commit writes only what has changed.
type Writer struct {
	metadata table.Metadata
	namer    *naming.Namer
	written  map[string]written
	// What the last WriteShared was asked for, and wrote.
	sharedWants []Want
	shared      []*snapshot.File
}

type written struct {
	positions *roaring64.Bitmap
	file      *snapshot.File
}

// NewWriter returns a writer of deltas for a table.
func NewWriter(m table.Metadata, namer *naming.Namer) *Writer {
	return &Writer{metadata: m, namer: namer, written: map[string]written{}}
}

// Write returns the deltas for wants, with the sequence number snapshot.Inherit.
// A want without positions gets none.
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
	err := snapshot.Each(ctx, missing, func(ctx context.Context, i int, want Want) (err error) {
		fresh[i], err = w.writeOne(ctx, want)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("write deletes: %w", err)
	}
	for i, want := range missing {
		w.written[want.DataFile.Path] = written{want.Positions, fresh[i]}
	}
	return append(files, fresh...), nil
}

func (w *Writer) writeOne(ctx context.Context, want Want) (*snapshot.File, error) {
	snapshot.Await(ctx, naming.DataDir(w.metadata), 8*int64(want.Positions.GetCardinality()))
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
