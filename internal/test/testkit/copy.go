package testkit

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// CopyListed copies the local files in a list of rewrite_table_path, and returns where they went.
func CopyListed(t T, fileList string) (targets []string) {
	t.Helper()
	local := func(location string) string { return filepath.Clean(strings.TrimPrefix(location, "file:")) }
	list, err := os.ReadFile(local(fileList))
	require.NoError(t, err)
	lines, err := csv.NewReader(strings.NewReader(string(list))).ReadAll()
	require.NoError(t, err)

	for _, line := range lines {
		data, err := os.ReadFile(local(line[0]))
		require.NoError(t, err)
		target := local(line[1])
		require.NoError(t, os.MkdirAll(filepath.Dir(target), 0o777))
		require.NoError(t, os.WriteFile(target, data, 0o666))
		targets = append(targets, target)
	}
	return targets
}
