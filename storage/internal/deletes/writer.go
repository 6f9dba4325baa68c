package deletes

import (
	"bufio"
	"context"
	"fmt"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/sinter/sinter/storage/internal/layout"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// rowPositionID is the id of the _pos column, which a deletion vector describes.
const rowPositionID = 2147483645

// A Want is positions to delete from a base.
type Want struct {
	Base      *snapshot.File
	Positions *roaring64.Bitmap
}

// A Writer writes one delta for each base: a position-delete file, or on
// version 3 a deletion vector. It remembers what it wrote, so that the retry of
// a commit writes only what has changed.
type Writer struct {
	metadata table.Metadata
	namer    *layout.Namer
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
func NewWriter(m table.Metadata, namer *layout.Namer) *Writer {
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
		if old, ok := w.written[want.Base.Path]; ok && old.positions.Equals(want.Positions) {
			files = append(files, old.file)
		} else if !want.Positions.IsEmpty() {
			missing = append(missing, want)
		}
	}
	if len(missing) == 0 {
		return files, nil
	}
	write := w.writePositionFiles
	if w.metadata.Version() >= 3 {
		write = w.writeVectors
	}
	fresh, err := write(ctx, missing)
	if err != nil {
		return nil, fmt.Errorf("write deletes: %w", err)
	}
	for i, want := range missing {
		w.written[want.Base.Path] = written{want.Positions, fresh[i]}
	}
	return append(files, fresh...), nil
}

// writeVectors puts all vectors into one Puffin file.
func (w *Writer) writeVectors(ctx context.Context, wants []Want) ([]*snapshot.File, error) {
	location, f, err := w.namer.Create(ctx, wants[0].Base.Partition, "-deletes.puffin")
	if err != nil {
		return nil, err
	}
	defer f.Abort()
	out := &countingWriter{Writer: bufio.NewWriter(f)}
	blobs, err := encodeVectors(out, wants)
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		err = f.Close()
	}
	if err != nil {
		return nil, err
	}
	files := make([]*snapshot.File, len(wants))
	for i, want := range wants {
		files[i] = snapshot.NewVector(location, out.n, blobs[i], int64(want.Positions.GetCardinality()), want.Base)
	}
	return files, nil
}

func encodeVectors(out *countingWriter, wants []Want) ([]puffin.BlobMetadata, error) {
	p, err := puffin.NewWriter(out)
	if err != nil {
		return nil, err
	}
	blobs := make([]puffin.BlobMetadata, len(wants))
	for i, want := range wants {
		vector := dv.NewRoaringPositionBitmap()
		for it := want.Positions.Iterator(); it.HasNext(); {
			vector.Set(it.Next())
		}
		data, err := dv.SerializeDV(vector)
		if err != nil {
			return nil, err
		}
		blobs[i], err = p.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{rowPositionID},
			Properties: map[string]string{
				"cardinality":          strconv.FormatInt(vector.Cardinality(), 10),
				"referenced-data-file": want.Base.Path,
			},
		}, data)
		if err != nil {
			return nil, err
		}
	}
	return blobs, p.Finish()
}

type countingWriter struct {
	*bufio.Writer
	n int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.n += int64(n)
	return n, err
}
