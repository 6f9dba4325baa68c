package rewrite

import (
	"context"
	"fmt"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/verify"
)

// mismatch is not fault.ErrDamaged: the inputs are fine, and whatever spoiled
// this output may spoil others, so the whole statement stops.
func mismatch(format string, args ...any) error {
	return fmt.Errorf("verification failed, so the new files were not committed: "+format, args...)
}

// readBack fails the statement likewise when an output cannot be read.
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

// proveCounts requires rows out = rows in - rows deleted, by the footers as they
// are on disk.
func proveCounts(ctx context.Context, s *State, inputs []*input, outputs []*snapshot.File) error {
	var in, deleted, out int64
	for _, input := range inputs {
		in += input.dataFile.Rows
		deleted = deleted + int64(input.deleted.GetCardinality())
	}
	for _, f := range outputs {
		out += f.Rows
	}
	if out != in-deleted {
		return mismatch("%d rows went in and %d were deleted, but %d came out", in, deleted, out)
	}
	return readBack(ctx, outputs, func(ctx context.Context, f *snapshot.File) error { return checkFooter(ctx, s, f, f.Rows) })
}

func checkFooter(ctx context.Context, s *State, f *snapshot.File, want int64) error {
	snapshot.Await(ctx, f.Path, 0)
	rows, err := verify.Rows(ctx, s.View, f)
	if err == nil && rows != want {
		err = fmt.Errorf("%s has %d rows, not %d", f.Path, rows, want)
	}
	return err
}

// proveChecksum requires the outputs to hold the very rows that survive in the inputs.
func proveChecksum(ctx context.Context, s *State, schema *iceberg.Schema, inputs []*input, outputs []*snapshot.File) error {
	var (
		mu            sync.Mutex
		before, after verify.Sum
	)
	add := func(ctx context.Context, total *verify.Sum, f *snapshot.File, constants map[int]any, deleted *roaring64.Bitmap) error {
		return s.Budget.Compute(ctx, func() error {
			sum, err := verify.Checksum(ctx, s.View, f, schema, constants, deleted)
			mu.Lock()
			defer mu.Unlock()
			total.Add(sum)
			return err
		})
	}
	advance := progress.Start(ctx, progress.Verify, len(inputs)+len(outputs))
	ctx = progress.With(ctx, nil) // Inputs and outputs are one step.
	ctx, stop := s.ReadAhead(ctx, s.Budget, append(dataFilesOf(inputs), outputs...), kernel.WholeBytes)
	defer stop()
	err := snapshot.Each(ctx, inputs, func(ctx context.Context, _ int, in *input) error {
		defer advance()
		return add(ctx, &before, in.dataFile, in.dataFile.Partition.Constants(), in.deleted)
	})
	if err != nil {
		return err
	}
	err = readBack(ctx, outputs, func(ctx context.Context, f *snapshot.File) error {
		defer advance()
		// An output must hold its partition's values itself, for readers that go by the file.
		return add(ctx, &after, f, nil, roaring64.New())
	})
	if err == nil && before != after {
		err = mismatch("the checksum of the rows written differs from that of the rows read")
	}
	return err
}

// proveDeltas reads merged deltas back: their footers, and with whole their positions.
func proveDeleteFiles(ctx context.Context, s *State, inputs []*input, deleteFiles []*snapshot.File, whole bool) error {
	byDataFile := map[string]*input{}
	for _, in := range inputs {
		byDataFile[in.dataFile.Path] = in
	}
	ctx, stop := s.ReadAhead(ctx, s.Budget, deleteFiles, 0)
	defer stop()
	return readBack(ctx, deleteFiles, func(ctx context.Context, d *snapshot.File) (err error) {
		in := byDataFile[d.Target]
		var got *roaring64.Bitmap
		switch {
		case d.Kind == snapshot.Vector:
			got, err = s.Loader.Positions(ctx, in.dataFile, []*snapshot.File{d})
		case whole:
			got, err = verify.Positions(ctx, s.View, d)
		default:
			return checkFooter(ctx, s, d, int64(in.deleted.GetCardinality()))
		}
		if err == nil && !got.Equals(in.deleted) {
			err = fmt.Errorf("%s deletes other rows than the deltas that it replaces", d.Path)
		}
		return err
	})
}
