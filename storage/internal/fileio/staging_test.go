package fileio

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSweepLeavesOnlyWhatIsKept(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	staging := NewStaging(Local{})
	writers := map[string]Writer{}
	for _, name := range []string{"among", "closed", "kept while open", "open"} {
		w, err := staging.Create(t.Context(), path(name))
		require.NoError(t, err)
		writers[name] = w
	}
	staging.Keep(path("kept while open"))
	for _, name := range []string{"among", "closed", "kept while open"} {
		require.NoError(t, writers[name].Close())
	}
	staging.KeepAmong(map[string]bool{path("among"): true, path("of another group"): true})
	staging.Sweep(t.Context())

	left, err := filepath.Glob(path("*"))
	require.NoError(t, err)
	require.Equal(t, []string{path("among"), path("kept while open")}, left)
	_, err = writers["open"].Write([]byte{1})
	require.ErrorIs(t, err, os.ErrClosed)
}
