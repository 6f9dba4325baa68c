package inspect

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Read returns one of Iceberg's metadata tables, such as "snapshots" or "files",
// with Spark's columns. An unknown name is ErrNoTable. The rows are read as they are
// iterated. After At or OnBranch, only the tables about a single snapshot can be had.
func Read(ctx context.Context, t *loaded.Table, name string) (*iceberg.Schema, iter.Seq2[[]any, error], error) {
	src := Source{
		FS: t.State.Files, Metadata: t.State.Metadata, Location: t.State.Location,
		Snapshot: t.Past, Travelled: t.Branch != table.MainBranch,
	}
	var err error
	if t.Past == nil {
		if src.Snapshot, err = snapshot.Head(src.Metadata, t.Branch); err != nil {
			return nil, nil, err
		}
	}
	meta, err := Open(src, name)
	if err != nil {
		return nil, nil, err
	}
	return meta.Schema, func(yield func([]any, error) bool) {
		err := meta.Rows(ctx, func(row []any) error {
			if !yield(row, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}, nil
}

var errStopped = errors.New("the caller stopped reading")
