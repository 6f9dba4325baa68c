package fileio

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResolverKeepsItsAnswersWhenLinksChange(t *testing.T) {
	dir := t.TempDir()
	in := func(names ...string) string { return filepath.Join(dir, filepath.Join(names...)) }
	for _, name := range []string{"plain", "disk1", "disk2"} {
		require.NoError(t, os.MkdirAll(in(name, "data"), 0o777))
	}
	require.NoError(t, os.Symlink(in("disk1"), in("link")))

	var paths Resolver
	overflow := func() {
		for i := range 2 * cachedDirs {
			paths.File(in("many", strconv.Itoa(i), "f"))
		}
	}
	plain := paths.File(in("plain", "data", "f"))
	overflow()
	linked := paths.File(in("link", "data", "f"))
	require.Equal(t, paths.File(in("disk1", "data", "f")), linked)
	overflow()

	require.NoError(t, os.Rename(in("plain"), in("moved")))
	require.NoError(t, os.Symlink(in("moved"), in("plain")))
	require.NoError(t, os.Remove(in("link")))
	require.NoError(t, os.Symlink(in("disk2"), in("link")))
	require.Equal(t, plain, paths.File(in("plain", "data", "f")))
	require.Equal(t, linked, paths.File(in("link", "data", "f")))
}
