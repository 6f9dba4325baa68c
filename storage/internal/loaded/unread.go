package loaded

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Unread is like SelectAt, but reads only the manifest list. The view has no files.
func (t *Table) Unread(ctx context.Context, m table.Metadata) (*snapshot.View, error) {
	if err := t.checkCommit(m); err != nil {
		return nil, err
	}
	return t.Reader.Unread(ctx, m, t.Branch)
}
