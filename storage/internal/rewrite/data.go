package rewrite

import (
	"context"
	"slices"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Options shape the outputs of a rewrite of data files.
type Options struct {
	// TargetSize is the size near which an output ends. MaxSize is the size to which the last
	// output may grow, so as not to leave a small remainder. See kernel.Job.
	TargetSize, MaxSize int64
	// Spec is the partition spec of the outputs. If it is nil, the inputs must share a
	// partition, and the outputs stay in it.
	Spec *partition.Spec
	// NewSequence gives the outputs the commit's sequence number instead of the planned snapshot's.
	NewSequence bool
	// Checksum verifies the values of the rows, and not just their number.
	Checksum bool
	// Progress, if set, is told of input bytes as they are finished.
	Progress func(bytes int64)
	Order    Order
	// Label goes into the outputs' names. See Provenance.
	Label string
}

// Data rewrites data files without their deleted rows, and verifies the new files. It also returns
// how the kernel moved the bytes. The caller must Release the change when it is done with it.
func Data(
	ctx context.Context, s *LiveFiles, fs fileio.FS, dataFiles []*snapshot.File, opts Options,
) (Change, kernel.Paths, error) {
	// Taking the oldest file first keeps whatever order the rows have from their arrival.
	dataFiles = slices.SortedStableFunc(slices.Values(dataFiles), snapshot.BySequence)
	inputs, err := readInputs(ctx, s, dataFiles)
	if err != nil {
		return nil, kernel.Paths{}, err
	}
	streams, err := split(ctx, s, inputs, opts.Spec)
	if err != nil {
		return nil, kernel.Paths{}, err
	}
	w, err := newDataWriter(s, fs, opts)
	if err != nil {
		return nil, kernel.Paths{}, err
	}

	r := &replacement{
		planned: s,
		inputs:  inputs,
		mapping: w.mapping,
		writer:  deletes.NewWriter(s.Metadata, w.namer),
		moved:   opts.NewSequence || slices.ContainsFunc(streams, (*stream).changesPartition),
	}
	succeeded := false
	defer func() {
		if !succeeded {
			Release(r)
		}
	}()

	if err := w.writeAll(ctx, inputs, streams, opts.Spec); err != nil {
		return nil, kernel.Paths{}, err
	}
	for _, st := range streams {
		r.outputs = append(r.outputs, st.outputs...)
		r.mapping.add(st)
	}

	if err := verifyCounts(ctx, s, inputs, r.outputs); err != nil {
		return nil, kernel.Paths{}, err
	}
	if opts.Checksum {
		if err := verifyChecksum(ctx, s, w.job.Schema, inputs, r.outputs); err != nil {
			return nil, kernel.Paths{}, err
		}
	}
	succeeded = true
	return r, w.paths, nil
}
