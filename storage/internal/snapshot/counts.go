package snapshot

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// CheckCounts refuses a snapshot in which a manifest has live files although the manifest
// list counts none. Java skips such a manifest and other engines read it, so any commit,
// whether it keeps or drops those files, could change the rows that one of them sees.
func (v *View) CheckCounts() error {
	for _, m := range v.Manifests {
		if err := CheckCount(m.Manifest, len(m.Live)); err != nil {
			return err
		}
	}
	return nil
}

// CheckCount is CheckCounts for one manifest, which has so many live files.
func CheckCount(m manifest.Manifest, liveFiles int) error {
	if liveFiles == 0 || !m.CountedEmpty() {
		return nil
	}
	return fault.Errorf(fault.ErrDamaged,
		"the manifest list counts no live files in %s, which has %d, so engines disagree on the table's rows; "+
			"roll back to the snapshot that check_table names, or copy the rows into a new table", m.Path, liveFiles)
}

// CheckRows reads the footer of a data file, and fails unless it has as many rows
// as the manifest says.
func (v *View) CheckRows(ctx context.Context, dataFile *File) error {
	src, err := v.Source(dataFile)
	if err != nil {
		return err
	}
	// The kernel compares the counts when it opens a file, so no column needs to be read.
	rows, err := kernel.NewReader(ctx, src, iceberg.NewSchema(0))
	if err != nil {
		return err
	}
	return rows.Close()
}
