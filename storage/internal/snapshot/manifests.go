package snapshot

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// A Manifest is a manifest with its live files.
type Manifest struct {
	manifest.Manifest
	// Live has those of its live files that a view has taken, and Whole says whether that is all of them.
	Live  []*File
	Whole bool
}

// List reads a snapshot's manifest list, and also returns its size in bytes. A nil snapshot has no manifests.
// For a snapshot that names its manifests itself, as version 1 allows, it reads those instead, and the size is 0.
func List(ctx context.Context, fs fileio.FS, s *table.Snapshot) ([]manifest.Manifest, int64, error) {
	if s == nil {
		return nil, 0, nil
	}
	if s.ManifestList == "" {
		list, err := listEmbedded(ctx, fs, s)
		return list, 0, err
	}

	MarkIO(ctx, s.ManifestList, 0)
	data, err := fs.Read(ctx, s.ManifestList)
	if err != nil {
		return nil, 0, fmt.Errorf("read the manifest list of snapshot %d: %w", s.SnapshotID, err)
	}

	var totals map[string]string
	if s.Summary != nil {
		totals = s.Summary.Properties
	}
	list, err := manifest.ReadList(data, totals)
	if err != nil {
		return nil, 0, fault.Errorf(fault.ErrDamaged, "manifest list %s is damaged: %w", s.ManifestList, err)
	}
	return list, int64(len(data)), nil
}
