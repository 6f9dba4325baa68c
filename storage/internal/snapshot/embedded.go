package snapshot

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// listEmbedded makes up the manifest list of a snapshot that has only the locations of its manifests.
func listEmbedded(ctx context.Context, fs fileio.FS, s *table.Snapshot) ([]manifest.Manifest, error) {
	if s.ManifestLocations == nil {
		return nil, fault.Errorf(fault.ErrDamaged,
			"snapshot %d has neither a manifest list nor manifests", s.SnapshotID)
	}

	list := make([]manifest.Manifest, len(s.ManifestLocations))
	ctx = progress.With(ctx, nil)
	err := Each(ctx, s.ManifestLocations, func(ctx context.Context, i int, path string) (err error) {
		list[i], err = describeManifest(ctx, fs, path, s.SnapshotID)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the manifests of snapshot %d: %w", s.SnapshotID, err)
	}
	return list, nil
}

// describeManifest reads a manifest of version 1, and returns what a list would say of it, but for partition ranges.
func describeManifest(ctx context.Context, fs fileio.FS, path string, listedBy int64) (manifest.Manifest, error) {
	m := manifest.Manifest{Path: path, SnapshotID: listedBy}
	in, err := openManifest(ctx, fs, m)
	if err != nil {
		return m, err
	}
	defer in.close()
	r := manifest.NewReader(in, in.size, m)
	defer r.Close()

	m.Length = in.size
	m.Spec, err = r.SpecID()
	if err != nil {
		return m, err
	}
	err = in.scan(ctx, r, withDeleted, func(r *manifest.Reader) error {
		m.Count(r.Entry.Status, r.Entry.Rows)
		if r.Entry.Status != manifest.Existing {
			m.SnapshotID = r.Entry.SnapshotID // The snapshot that added or deleted a file wrote the manifest.
		}
		return nil
	})
	return m, err
}
