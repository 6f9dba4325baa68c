package relocate

import (
	"context"
	"crypto/sha256"
	"sync"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/spill"
)

// batchSize is how many files of a spilled list are taken up at a time.
const batchSize = 1024

// A run is a Plan under way.
type run struct {
	*Plan
	stage *stage
	sizes sizes
}

// Run stages the rewritten files, and returns the location of the file list, if there is to be one.
// After an error it removes the files that it has written.
func (p *Plan) Run(ctx context.Context) (fileList string, err error) {
	defer p.toCopy.Close()
	defer p.deleteFiles.Close()
	stage, err := newStage(ctx, p.files, p.move.from, p.Staging)
	if err != nil {
		return "", err
	}
	defer func() { stage.close(ctx, err != nil) }()

	r := &run{Plan: p, stage: stage}
	if err := eachOf(ctx, p.deleteFiles, r.stageDeleteFile); err != nil {
		return "", err
	}
	if err := snapshot.Each(ctx, p.manifests, r.stageManifest); err != nil {
		return "", err
	}
	if err := eachOf(ctx, p.toCopy, r.stageListOrMetadata); err != nil {
		return "", err
	}
	if p.noFileList {
		return "", nil
	}
	return stage.writeFileList(ctx, p.toCopy, p.move)
}

// eachOf is snapshot.Each for a list that may have spilled.
func eachOf[T any](ctx context.Context, list *spill.List[T], f func(context.Context, int, T) error) error {
	return spill.InBatches(ctx, list.Each, batchSize, func(batch []T) error { return snapshot.Each(ctx, batch, f) })
}

// rewrite finds the size that a file has in the copy. It also stages the file, if that is new.
func (r *run) rewrite(
	ctx context.Context, location string, size int64, isNew bool, edit func([]byte) ([]byte, error),
) error {
	return r.withContents(ctx, location, size, func(data []byte) error {
		err := r.budget.Compute(ctx, func() (err error) {
			data, err = edit(data)
			return err
		})
		if err != nil {
			return err
		}
		r.sizes.set(location, int64(len(data)))
		if !isNew {
			return nil
		}
		return r.stage.write(ctx, location, data)
	})
}

func (r *run) stageDeleteFile(ctx context.Context, _ int, d deleteFile) error {
	return r.rewrite(ctx, d.Path, d.Size, d.New, func(data []byte) ([]byte, error) {
		return r.move.deleteFile(ctx, d, data)
	})
}

func (r *run) stageManifest(ctx context.Context, _ int, m manifest.Manifest) error {
	return r.rewrite(ctx, m.Path, m.Length, r.since.isNew(m.SnapshotID, m.Sequence), func(data []byte) ([]byte, error) {
		return manifest.Edit(data, m, r.moveEntry)
	})
}

func (r *run) moveEntry(e *manifest.Entry) (err error) {
	if e.Content == manifest.PositionDeletes {
		e.Stats = r.move.bounds(e.Stats)
		// A deleted entry keeps its size, so that the manifest is the same whether or not the file is still there.
		if e.Status != manifest.Deleted {
			e.Size, err = r.sizes.get(e.Path)
		}
	}
	if err != nil {
		return err
	}
	if e.ReferencedDataFile != nil {
		*e.ReferencedDataFile, err = r.move.must("a data file", *e.ReferencedDataFile)
		if err != nil {
			return err
		}
	}
	e.Path, err = r.move.must("a data file or delete file", e.Path)
	return err
}

func (r *run) stageListOrMetadata(ctx context.Context, _ int, f file) error {
	switch f.Kind {
	case ManifestList:
		return r.rewrite(ctx, f.Path, f.Size, true, func(data []byte) ([]byte, error) {
			return manifest.EditList(data, r.moveManifest)
		})
	case Metadata:
		return r.rewrite(ctx, f.Path, f.Size, true, func(data []byte) ([]byte, error) {
			return catalog.EditJSON(f.Path, data, r.move.metadata)
		})
	}
	return nil
}

func (r *run) moveManifest(m *manifest.Manifest) (err error) {
	m.Length, err = r.sizes.get(m.Path)
	if err != nil {
		return err
	}
	m.Path, err = r.move.must("a manifest", m.Path)
	return err
}

// sizes has the sizes of rewritten files, by the locations of their originals. It keeps only a hash
// of each, since a table may have millions of delete files. It is safe for concurrent use.
type sizes struct {
	mu     sync.Mutex
	byHash map[[sha256.Size224]byte]int64
}

func (s *sizes) set(location string, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byHash == nil {
		s.byHash = map[[sha256.Size224]byte]int64{}
	}
	s.byHash[sha256.Sum224([]byte(location))] = size
}

func (s *sizes) get(location string) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, ok := s.byHash[sha256.Sum224([]byte(location))]
	if !ok {
		return 0, fault.Errorf(fault.ErrConflict,
			"the file that names %s has changed since the copy was planned", location)
	}
	return size, nil
}
