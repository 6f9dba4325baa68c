package snapshot

import (
	"context"
	"fmt"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Manifest is a manifest with its live files.
type Manifest struct {
	manifest.Manifest
	Live []*File // nil if it has not been read
}

// List reads a snapshot's manifest list, and also returns its size in bytes. A nil snapshot has no manifests.
func List(ctx context.Context, fs fileio.FS, s *table.Snapshot) ([]manifest.Manifest, int64, error) {
	if s == nil {
		return nil, 0, nil
	}
	if s.ManifestList == "" {
		return nil, 0, fault.Errorf(fault.ErrUnsupported,
			"snapshot %d has no manifest list; that early form of version 1 is not supported", s.SnapshotID)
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

// Entries reads the live entries of a manifest.
func Entries(ctx context.Context, fs fileio.FS, m manifest.Manifest) ([]*manifest.Entry, error) {
	return readEntries(ctx, fs, m, manifest.Read)
}

// An entryDecoder is manifest.Read or manifest.ReadAll.
type entryDecoder func([]byte, manifest.Manifest) ([]*manifest.Entry, error)

func readEntries(
	ctx context.Context, fs fileio.FS, m manifest.Manifest, decode entryDecoder,
) ([]*manifest.Entry, error) {
	MarkIO(ctx, m.Path, m.Length)
	data, err := fs.Read(ctx, m.Path)
	if err != nil {
		return nil, fmt.Errorf("read manifest: %w", err)
	}
	entries, err := decode(data, m)
	if err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "manifest %s is damaged: %w", m.Path, err)
	}
	return entries, nil
}

// Read reads the live files of a manifest, with their partitions.
func Read(ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest) ([]*File, error) {
	return readFiles(ctx, fs, specs, m, manifest.Read)
}

// ReadAll is like Read, but includes the files that the manifest records as deleted.
func ReadAll(ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest) ([]*File, error) {
	return readFiles(ctx, fs, specs, m, manifest.ReadAll)
}

func readFiles(
	ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest, decode entryDecoder,
) ([]*File, error) {
	spec := specs[m.Spec]
	if spec == nil {
		return nil, fault.Errorf(fault.ErrDamaged,
			"manifest %s has partition spec %d, which the table lacks", m.Path, m.Spec)
	}
	entries, err := readEntries(ctx, fs, m, decode)
	if err != nil {
		return nil, err
	}

	files := make([]*File, len(entries))
	for i, e := range entries {
		part, err := spec.Tuple(e.Partition)
		if err != nil {
			// Replacing a table can give an old partition field a new type.
			return nil, fault.Errorf(fault.ErrUnsupported,
				"manifest %s does not fit the table's schema: %w", m.Path, err)
		}
		files[i] = newFile(e, part)
	}
	return files, nil
}
