package rewrite

import (
	"context"
	"fmt"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/verify"
)

// mismatch returns the error for new files that fail a check. It is not a fault.ErrDamaged, since the table is fine.
func mismatch(format string, args ...any) error {
	return fault.Errorf(fault.ErrUnverified,
		"verification failed, so the new files were not committed: "+format, args...)
}

// readBack calls check for each new file. Any error but a cancellation becomes a mismatch,
// even that of a file which cannot be read.
func readBack(ctx context.Context, files []*snapshot.File, check func(context.Context, *snapshot.File) error) error {
	advance := progress.Start(ctx, progress.Verify, len(files))
	err := snapshot.Each(ctx, files, func(ctx context.Context, _ int, f *snapshot.File) error {
		defer advance()
		return check(ctx, f)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return mismatch("%v", err)
}

// verifyCounts checks that the outputs have as many rows as survive in the inputs,
// and that their stored footers say the same.
func verifyCounts(ctx context.Context, s *LiveFiles, inputs []*input, outputs []*snapshot.File) error {
	var read, deleted, written int64
	for _, in := range inputs {
		read += in.dataFile.Rows
		deleted += int64(in.deleted.GetCardinality())
	}
	for _, f := range outputs {
		written += f.Rows
	}
	if written != read-deleted {
		return mismatch("%d rows went in and %d were deleted, but %d came out", read, deleted, written)
	}

	return readBack(ctx, outputs, func(ctx context.Context, f *snapshot.File) error {
		return checkFooter(ctx, s, f, f.Rows)
	})
}

// checkFooter fails unless the footer of a Parquet file counts want rows.
func checkFooter(ctx context.Context, s *LiveFiles, f *snapshot.File, want int64) error {
	snapshot.MarkIO(ctx, f.Path, 0)
	rows, err := verify.Rows(ctx, s.View, f)
	if err != nil {
		return err
	}
	if rows != want {
		return fmt.Errorf("%s has %d rows, not %d", f.Path, rows, want)
	}
	return nil
}

// verifyChecksum checks that the outputs hold exactly the rows that survive in the inputs.
func verifyChecksum(
	ctx context.Context, s *LiveFiles, schema *iceberg.Schema, inputs []*input, outputs []*snapshot.File,
) error {
	advance := progress.Start(ctx, progress.Verify, len(inputs)+len(outputs))
	ctx = progress.With(ctx, nil) // The two passes below report as one step.
	ctx, stop := s.ReadAhead(ctx, s.Budget, append(dataFilesOf(inputs), outputs...), kernel.WholeBytes)
	defer stop()

	read := runningSum{state: s, schema: schema}
	err := snapshot.Each(ctx, inputs, func(ctx context.Context, _ int, in *input) error {
		defer advance()
		return read.add(ctx, in.dataFile, in.dataFile.Partition.Constants(), in.deleted)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return mismatch("%w", err)
	}

	written := runningSum{state: s, schema: schema}
	err = readBack(ctx, outputs, func(ctx context.Context, f *snapshot.File) error {
		defer advance()
		// No constants here: an output must store its partition's values, for readers that go by the file.
		return written.add(ctx, f, nil, roaring64.New())
	})
	if err != nil {
		return err
	}

	if read.sum != written.sum {
		return mismatch("the checksum of the rows written differs from that of the rows read")
	}
	return nil
}

// A runningSum adds up the checksums of data files. It is safe for concurrent use.
type runningSum struct {
	state  *LiveFiles
	schema *iceberg.Schema

	mu  sync.Mutex
	sum verify.Sum
}

func (r *runningSum) add(
	ctx context.Context, f *snapshot.File, constants map[int]any, deleted *roaring64.Bitmap,
) error {
	return r.state.Budget.Compute(ctx, func() error {
		sum, err := verify.Checksum(ctx, r.state.View, f, r.schema, constants, deleted)
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sum.Add(sum)
		return nil
	})
}

// verifyMerged checks that each merged delete file deletes the rows that were deleted from its
// input. A deletion vector is always read whole. Of a position-delete file, only the footer's
// count is checked, unless whole is set.
func verifyMerged(ctx context.Context, s *LiveFiles, inputs []*input, deleteFiles []*snapshot.File, whole bool) error {
	byPath := map[string]*input{}
	for _, in := range inputs {
		byPath[in.dataFile.Path] = in
	}
	ctx, stop := s.ReadAhead(ctx, s.Budget, deleteFiles, 0)
	defer stop()

	return readBack(ctx, deleteFiles, func(ctx context.Context, d *snapshot.File) error {
		in := byPath[d.Target]
		var (
			got *roaring64.Bitmap
			err error
		)
		switch {
		case d.Kind == snapshot.Vector:
			got, err = s.Loader.Positions(ctx, in.dataFile, []*snapshot.File{d})
		case whole:
			got, err = verify.Positions(ctx, s.View, d)
		default:
			return checkFooter(ctx, s, d, int64(in.deleted.GetCardinality()))
		}
		if err != nil {
			return err
		}
		if !got.Equals(in.deleted) {
			return fmt.Errorf("%s deletes other rows than the delete files that it replaces", d.Path)
		}
		return nil
	})
}
