package dml

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Truncate removes every file of the table's branch in one commit. That includes
// the files that others have committed since t was loaded.
func Truncate(ctx context.Context, t *loaded.Table) error {
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		noFiles := snapshot.Selection{Window: func(manifest.Manifest) bool { return false }}
		view, err := t.Reader.Branch(ctx, m, t.Branch, noFiles)
		if err != nil {
			return snapshot.Pending{}, err
		}
		if !slices.ContainsFunc(view.Manifests, func(m snapshot.Manifest) bool { return !m.CountedEmpty() }) {
			return snapshot.Pending{}, view.CheckCounts()
		}
		return view.Write(ctx, fs, snapshot.Edit{Operation: table.OpDelete, RemoveAll: true})
	}
	_, err := t.CommitSnapshot(ctx, produce)
	return err
}
