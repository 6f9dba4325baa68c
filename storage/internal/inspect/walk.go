package inspect

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A walk calls yield for each item of a table, until yield returns an error.
type walk[T any] func(ctx context.Context, yield func(T) error) error

// walkSlice returns a walk of items that are in memory.
func walkSlice[T any](items []T) walk[T] {
	return func(_ context.Context, yield func(T) error) error {
		return yieldAll(items, yield)
	}
}

func yieldAll[T any](items []T, yield func(T) error) error {
	for _, item := range items {
		if err := yield(item); err != nil {
			return err
		}
	}
	return nil
}

// A listedManifest is a manifest as one snapshot lists it.
type listedManifest struct {
	manifest.Manifest
	listedBy int64 // the snapshot's id
}

// walkManifests holds one manifest list in memory at a time.
func (src source) walkManifests(sc scope) walk[listedManifest] {
	var inScope []table.Snapshot
	if sc == allSnapshots {
		inScope = src.metadata.Snapshots()
	} else if src.snapshot != nil {
		inScope = []table.Snapshot{*src.snapshot}
	}

	return func(ctx context.Context, yield func(listedManifest) error) error {
		for _, s := range inScope {
			list, _, err := snapshot.List(ctx, src.fs, &s)
			if err != nil {
				return err
			}
			for _, m := range list {
				if err := yield(listedManifest{Manifest: m, listedBy: s.SnapshotID}); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func anyManifest(manifest.Manifest) bool      { return true }
func dataManifest(m manifest.Manifest) bool   { return !m.Deletes }
func deleteManifest(m manifest.Manifest) bool { return m.Deletes }

// A manifestScanner is snapshot.Scan, which visits live files, or snapshot.ScanAll, which visits removed ones too.
type manifestScanner func(context.Context, fileio.FS, partition.Specs, manifest.Manifest, func(file) error) error

// walkFiles reads each manifest once, however many snapshots share it. A file is valid only until yield returns.
func (src source) walkFiles(sc scope, wanted func(manifest.Manifest) bool, scan manifestScanner) walk[file] {
	eachManifest := src.walkManifests(sc)
	return func(ctx context.Context, yield func(file) error) error {
		seen := map[string]bool{}
		return eachManifest(ctx, func(m listedManifest) error {
			if seen[m.Path] || !wanted(m.Manifest) {
				return nil
			}
			seen[m.Path] = true
			return scan(ctx, src.fs, src.specs, m.Manifest, yield)
		})
	}
}
