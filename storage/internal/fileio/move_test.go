package fileio

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// A table's write.data.path may be on another file system than its trash.
func TestMoveBetweenFileSystems(t *testing.T) {
	var dirs []string
	for _, mount := range []string{"/dev/shm", "/tmp"} {
		dir, err := os.MkdirTemp(mount, "move") //nolint:usetesting // The place matters.
		if err != nil {
			t.Skipf("there is no second file system: %v", err)
		}
		t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
		dirs = append(dirs, dir)
	}
	from := filepath.Join(dirs[0], "f")
	to := filepath.Join(dirs[1], "f")
	require.NoError(t, os.WriteFile(from, []byte("rows"), 0o600))
	require.NoError(t, Local{}.Move(t.Context(), from, to))
	require.NoFileExists(t, from)

	require.NoError(t, os.WriteFile(from, []byte("other"), 0o600))
	require.ErrorIs(t, Local{}.Move(t.Context(), from, to), fs.ErrExist)
	data, err := os.ReadFile(to)
	require.NoError(t, err)
	require.Equal(t, "rows", string(data))
	left, err := os.ReadDir(dirs[1])
	require.NoError(t, err)
	require.Len(t, left, 1)
}
