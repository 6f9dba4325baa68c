package dml

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Truncate removes every row in one commit, and keeps the history. As in Spark,
// that includes the rows that others have committed since t was loaded.
func Truncate(ctx context.Context, t *loaded.Table) error {
	_, err := t.Committer.Snapshot(ctx, t.State, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		view, err := t.Reader.Branch(ctx, m, t.Branch)
		if err != nil || len(view.DataFiles)+len(view.Deletes) == 0 {
			return snapshot.Pending{}, err
		}
		return view.Write(ctx, fs, snapshot.Edit{Operation: table.OpDelete, Remove: slices.Concat(view.DataFiles, view.Deletes)})
	})
	return err
}
