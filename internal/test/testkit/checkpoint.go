package testkit

import (
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// Checkpoint returns a function that puts the table's files and its pointer in
// the catalog back as they are now.
func (t *Table) Checkpoint() (restore func()) {
	type saved struct {
		data     []byte
		modified time.Time
	}
	location := t.Metadata().Location()
	pointer := t.Other().MetadataLocation()
	files := map[string]saved{}
	for _, path := range t.OnDisk() {
		data, err := os.ReadFile(path)
		require.NoError(t.T, err)
		info, err := os.Stat(path)
		require.NoError(t.T, err)
		files[path] = saved{data: data, modified: info.ModTime()}
	}

	return func() {
		require.NoError(t.T, os.RemoveAll(location))
		for path, f := range files {
			require.NoError(t.T, os.MkdirAll(filepath.Dir(path), 0o777))
			require.NoError(t.T, os.WriteFile(path, f.data, 0o666))
			require.NoError(t.T, os.Chtimes(path, f.modified, f.modified))
		}
		const reset = `UPDATE iceberg_tables SET metadata_location = ? WHERE table_name = ?`
		_, err := t.DB.Exec(reset, pointer, t.Name.Table)
		require.NoError(t.T, err)
	}
}
