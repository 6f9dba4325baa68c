package snapshot

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// CheckCounts refuses a snapshot with a manifest that has live files although the
// manifest list counts none. Java skips such a manifest and other engines read it,
// so any commit, whether it keeps or drops those files, could change someone's rows.
func (v *View) CheckCounts() error {
	for _, m := range v.Manifests {
		if err := m.checkCounts(); err != nil {
			return err
		}
	}
	return nil
}

func (m Manifest) checkCounts() error {
	if len(m.Live) == 0 || !m.CountedEmpty() {
		return nil
	}
	return fault.Errorf(fault.ErrDamaged, "the manifest list counts no live files in %s, which has %d, so engines disagree on the table's rows; "+
		"roll back to the snapshot that check_table names, or copy the rows into a new table", m.Path, len(m.Live))
}

// CheckRows reads the footer of a data file, and fails unless it has as many rows
// as the manifest says.
func (v *View) CheckRows(ctx context.Context, dataFile *File) error {
	src, err := v.Source(dataFile)
	if err != nil {
		return err
	}
	rows, err := kernel.NewReader(ctx, src, iceberg.NewSchema(0))
	if err != nil {
		return err
	}
	return rows.Close()
}

// liveManifests returns the view's manifests that have live files. It reads those
// whose counts would otherwise decide something: that a manifest is dropped, or how
// many row ids it gets.
func (w *writer) liveManifests(ctx context.Context) ([]Manifest, error) {
	var live []Manifest
	for _, m := range w.view.Manifests {
		getsRowIDs := w.view.Metadata.Version() >= 3 && !m.Deletes && m.FirstRowID == nil
		if m.Live == nil && (m.CountedEmpty() || getsRowIDs) {
			var err error
			m.Live, err = Read(ctx, w.fs, w.view.Specs, m.Manifest)
			if err != nil {
				return nil, err
			}
		}
		if err := m.checkCounts(); err != nil {
			return nil, err
		}
		if getsRowIDs {
			m.recountRows()
		}
		if !m.CountedEmpty() {
			live = append(live, m)
		}
	}
	return live, nil
}

func (m *Manifest) recountRows() {
	m.Rows[manifest.Added] = 0
	m.Rows[manifest.Existing] = 0
	for _, f := range m.Live {
		m.Rows[f.Entry.Status] += f.Rows
	}
}
