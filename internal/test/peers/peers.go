// Package peers runs the real programs that the interop tests and the benchmark
// put side by side: Spark, PyIceberg, PostgreSQL, Oracle's mysql client and the sinter
// binary. They share one JdbcCatalog in a local warehouse, and listen on
// loopback only. `make peers` installs them, and `make build` the binary.
package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Tool returns the path of an installed file or folder, such as "venv/bin/python".
func Tool(name string) (string, error) {
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	path := filepath.Join(cache, "sinter-peers", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("a peer is missing; run `make peers`: %w", err)
	}
	return path, nil
}

// environ keeps a peer off the network, and its clock in UTC.
func environ() []string {
	return append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "AWS_EC2_METADATA_DISABLED=true", "TZ=UTC", "LC_ALL=C.UTF-8")
}

// A Result holds a statement's rows as text. NULL is "NULL".
type Result struct {
	Columns []string
	Rows    [][]string
}

// Column returns the values of the named column. It panics if there are rows
// without that column.
func (r Result) Column(name string) []string {
	i := slices.Index(r.Columns, name)
	var values []string
	for _, row := range r.Rows {
		values = append(values, row[i])
	}
	return values
}
