package check

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/spill"
)

// filesAtOnce is how many of a manifest's files are in memory at a time.
const filesAtOnce = 1024

// checkManifest checks a manifest, and those of its files that no earlier manifest has listed.
func (c *checker) checkManifest(ctx context.Context, m manifest.Manifest, snapshotID int64) (whole bool, err error) {
	var files, rows int64
	whole = true
	eachUnchecked := func(ctx context.Context, visit func(*snapshot.File) error) error {
		return snapshot.Scan(ctx, c.fs, c.state.Specs, m, func(f *snapshot.File) error {
			files++
			rows += f.Rows
			if fileWhole, checked := c.files.get(f.ID); checked {
				whole = whole && fileWhole
				return nil
			}
			return visit(f.Clone())
		})
	}
	err = spill.InBatches(ctx, eachUnchecked, filesAtOnce, func(batch []*snapshot.File) error {
		batchWhole, err := c.checkFiles(ctx, batch, snapshotID)
		whole = whole && batchWhole
		return err
	})

	finding := Finding{Kind: string(cleanup.Manifest), Location: m.Path, Snapshot: snapshotID}
	if err != nil {
		return false, c.record(finding, err)
	}
	// A wrong count does harm only if it makes readers skip the manifest.
	skipped := m.CountedEmpty() && files > 0
	finding.Harmless = !skipped
	return whole && !skipped, c.record(finding, checkCounts(m, files, rows))
}

// checkCounts compares what the manifest list says of a manifest with its live files and their rows.
func checkCounts(m manifest.Manifest, files, rows int64) error {
	saidFiles := m.Files[manifest.Added] + m.Files[manifest.Existing]
	saidRows := m.Rows[manifest.Added] + m.Rows[manifest.Existing]

	switch {
	case m.CountedEmpty() && files > 0:
		return problemf(wrongCount,
			"the manifest list counts no live files in it, but it has %d, which Spark and Flink therefore skip", files)
	case !m.Counted():
		return nil
	case saidFiles != files:
		return problemf(wrongCount, "it has %d live files, but the manifest list counts %d", files, saidFiles)
	case saidRows != rows:
		return problemf(wrongCount, "its files have %d rows, but the manifest list counts %d", rows, saidRows)
	}
	return nil
}

// checkFiles checks files in parallel, and reports whether all are whole.
func (c *checker) checkFiles(ctx context.Context, files []*snapshot.File, snapshotID int64) (whole bool, err error) {
	ctx, stop := c.state.ReadAhead(ctx, c.state.Budget, files, 0)
	defer stop()

	var damaged atomic.Bool
	err = snapshot.Each(ctx, files, func(ctx context.Context, _ int, f *snapshot.File) error {
		err := c.state.Budget.Compute(ctx, func() error { return c.checkFile(ctx, f) })

		// A file that Sinter cannot read is not known to be damaged.
		fileWhole := err == nil || errors.Is(err, fault.ErrUnsupported)
		c.files.set(f.ID, fileWhole)
		if !fileWhole {
			damaged.Store(true)
		}
		return c.record(aboutFile(f, snapshotID), err)
	})
	return !damaged.Load(), err
}

// fileStates say of each file that has been checked whether it is whole. They are safe for concurrent use.
//
// A file is known by 64 bits of a hash, which take a tenth of the memory of its path. In one of
// 37 million checks of a million files, two have the same, and the second goes unchecked.
type fileStates struct {
	seed  maphash.Seed
	mu    sync.Mutex
	whole map[uint64]bool
}

func newFileStates() *fileStates {
	return &fileStates{seed: maphash.MakeSeed(), whole: map[uint64]bool{}}
}

func (s *fileStates) get(id snapshot.ID) (whole, checked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	whole, checked = s.whole[maphash.Comparable(s.seed, id)]
	return whole, checked
}

func (s *fileStates) set(id snapshot.ID, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.whole[maphash.Comparable(s.seed, id)] = whole
}

func (s *fileStates) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.whole)
}
