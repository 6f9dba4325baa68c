// Package peers runs the real programs that the interop tests and the benchmark use beside Sinter.
//
// There are engines (Spark and PyIceberg), catalogs (a REST server, a Hive Metastore, an imitation
// of Glue, PostgreSQL and MySQL), an S3 store, MySQL clients and the sinter binary itself. Each has
// a Start function and listens on loopback only. By default they share a [Warehouse], which is a
// folder with a JDBC catalog in SQLite. A [Place] describes any other catalog and store to both
// Sinter and Spark, and a [Proxy] adds latency and faults to a server.
//
// `make peers` installs the programs, and `make build` makes the binary.
package peers

import (
	"fmt"
	"os"
	"os/exec"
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

// environ returns the environment of a peer, which keeps it off the network and its clock in UTC.
func environ() []string {
	return append(os.Environ(),
		"SPARK_LOCAL_IP=127.0.0.1", "AWS_EC2_METADATA_DISABLED=true", "TZ=UTC", "LC_ALL=C.UTF-8")
}

// writeFile writes a file into dir, which it creates if need be, and returns its path.
func writeFile(dir, name string, data []byte) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, data, 0o600)
}

// smallJVM returns the command for a Java server that starts quickly and needs little memory.
func smallJVM(classPath string, args ...string) *exec.Cmd {
	cmd := exec.Command("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath)
	cmd.Args = append(cmd.Args, args...)
	return cmd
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
