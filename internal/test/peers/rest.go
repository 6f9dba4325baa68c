package peers

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
)

//go:embed RestServer.java
var restServer []byte

// REST is Iceberg's Java REST server, over a JDBC catalog of its own.
type REST struct {
	URL string // http://127.0.0.1:PORT

	store Place
	*listener
}

// StartREST serves an empty catalog, kept in dir, whose tables go to a store.
func StartREST(ctx context.Context, dir string, store Place) (*REST, error) {
	classPath, err := restClassPath()
	if err != nil {
		return nil, err
	}
	source, err := writeFile(dir, "RestServer.java", restServer)
	if err != nil {
		return nil, err
	}

	settings := merged(store.Spark, map[string]string{
		"uri":                 "jdbc:sqlite:" + filepath.Join(dir, "rest.db") + "?synchronous=off",
		"clients":             "1",
		"jdbc.schema-version": "V1",
		"jdbc.strict-mode":    "true",
		"warehouse":           store.Warehouse,
	})
	args := []string{source}
	for key, value := range settings {
		args = append(args, key, value)
	}
	server, err := listen(ctx, "the REST server", dir, smallJVM(classPath, args...))
	if err != nil {
		return nil, err
	}
	return &REST{URL: "http://" + server.Address, store: store, listener: server}, nil
}

// restClassPath returns the server's jars, and borrows from Spark the libraries that both use.
// Iceberg's runtime jar for Spark will not do, because it renames libraries that the server needs.
func restClassPath() (string, error) {
	wanted := []struct{ tool, pattern string }{
		{"rest", "*.jar"},
		{"jars", "sqlite-jdbc-*"},
		{"jars-aws", "*.jar"},
		{"venv", "lib/*/site-packages/pyspark/jars/hadoop-client-*"},
		{"venv", "lib/*/site-packages/pyspark/jars/jackson-*"},
		{"venv", "lib/*/site-packages/pyspark/jars/avro-1*"},
		{"venv", "lib/*/site-packages/pyspark/jars/commons-compress-*"},
		{"venv", "lib/*/site-packages/pyspark/jars/commons-io-*"},
		{"venv", "lib/*/site-packages/pyspark/jars/*slf4j*"},
		{"venv", "lib/*/site-packages/pyspark/jars/log4j-[ac]*"},
	}
	var jars []string
	for _, want := range wanted {
		dir, err := Tool(want.tool)
		if err != nil {
			return "", err
		}
		found, _ := filepath.Glob(filepath.Join(dir, want.pattern)) // The patterns are valid.
		if len(found) == 0 {
			return "", fmt.Errorf("%s has no %s; run `make peers`", dir, want.pattern)
		}
		jars = append(jars, found...)
	}
	return strings.Join(jars, string(filepath.ListSeparator)), nil
}

// Place returns the store with this catalog.
func (r *REST) Place() Place {
	return r.store.With(r.URL, nil, map[string]string{"type": "rest", "uri": r.URL})
}
