package dml

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Truncate removes every file of the table's branch in one commit. That includes
// the files that others have committed since t was loaded.
func Truncate(ctx context.Context, t *loaded.Table) error {
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		view, err := t.Reader.Branch(ctx, m, t.Branch)
		if err != nil {
			return snapshot.Pending{}, err
		}
		all := slices.Concat(view.DataFiles, view.Deletes)
		if len(all) == 0 {
			return snapshot.Pending{}, nil
		}
		return view.Write(ctx, fs, snapshot.Edit{Operation: table.OpDelete, Remove: all})
	}
	_, err := t.CommitSnapshot(ctx, produce)
	return err
}
