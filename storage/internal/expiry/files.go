package expiry

import (
	"context"
	"maps"
	"path"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/naming"
)

// releasedFiles says what becomes of the files that only expiring snapshots need.
type releasedFiles struct {
	garbage     cleanup.List
	keptImports cleanup.List
	// importDirs are the directories of the imported files among garbage.
	importDirs map[string]bool
	// doubtful is the garbage that another table may use.
	doubtful *cleanup.Set[cleanup.File]

	// These are what was classified.
	version  table.Metadata
	released *cleanup.Set[cleanup.File]
}

// classify takes a file for imported if it lies outside the table's own directories.
func classify(
	ctx context.Context, m table.Metadata, released *cleanup.Set[cleanup.File], opts Options,
) (_ *releasedFiles, err error) {
	owned := cleanup.Owned(m)
	foreign := naming.Foreign(m)
	outside := cleanup.OutsideLocation(m)
	// A table that has imported files may have taken them from a write path that it shares.
	mayShareData := cleanup.MayHaveImported(m)

	files := &releasedFiles{importDirs: map[string]bool{}, version: m, released: released}
	files.doubtful, err = cleanup.FileSet(ctx, func(doubt func(cleanup.File) error) error {
		return cleanup.EachToDelete(ctx, released, func(f cleanup.File) error {
			imported := !owned(f.Location) || foreign(f.Location)
			if imported && !opts.DeleteImported {
				return files.keptImports.Add(f)
			}
			if opts.MayDelete != nil && !opts.MayDelete(f) {
				return nil
			}

			if imported {
				files.importDirs[strings.TrimSuffix(f.Location, path.Base(f.Location))] = true
			}
			if imported || (mayShareData && f.Kind == cleanup.Data && outside(f.Location)) {
				if err := doubt(f); err != nil {
					return err
				}
			}
			return files.garbage.Add(f)
		})
	})
	return files, err
}

// holdFor reports whether classify would give the same for another version of the table.
// That saves a pass over all the files between a lost race and the next try.
func (f *releasedFiles) holdFor(m table.Metadata, released *cleanup.Set[cleanup.File]) bool {
	return released == f.released &&
		m.Location() == f.version.Location() &&
		maps.Equal(m.Properties(), f.version.Properties())
}
