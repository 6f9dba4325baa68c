package peers

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed Metastore.java
var metastore []byte

// Hive is a running Hive Metastore, of the version that comes with Spark.
type Hive struct {
	*listener
	store Place
}

// StartHive serves an empty metastore, kept in memory, whose tables go to a local store.
func StartHive(ctx context.Context, dir string, store Place) (*Hive, error) {
	jars, err := sparkJars()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(filepath.Join(dir, "Metastore.java"), metastore, 0o666),
		os.WriteFile(filepath.Join(dir, "hive-site.xml"), hiveSite(store.Warehouse), 0o666)); err != nil {
		return nil, err
	}
	l, err := listen(ctx, "the Hive Metastore", dir, exec.Command("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", filepath.Join(jars, "*"), "Metastore.java"))
	return &Hive{l, store}, err
}

func hiveSite(warehouse string) []byte {
	var site strings.Builder
	for key, value := range map[string]string{
		"hive.metastore.warehouse.dir":       "file:" + warehouse,
		"hive.metastore.schema.verification": "false",
		"javax.jdo.option.ConnectionURL":     "jdbc:derby:memory:metastore;create=true",
		"datanucleus.schema.autoCreateAll":   "true",
		// Else it refuses most changes of a schema, whoever makes them.
		"hive.metastore.disallow.incompatible.col.type.changes": "false",
		"datanucleus.connectionPoolingType":                     "DBCP", // With the default pool, commits hang.
	} {
		fmt.Fprintf(&site, "<property><name>%s</name><value>%s</value></property>\n", key, value)
	}
	return []byte("<configuration>\n" + site.String() + "</configuration>\n")
}

// Place returns the store with this catalog.
func (h *Hive) Place() Place {
	uri := "thrift://" + h.Address
	return h.store.With(uri, nil, map[string]string{"type": "hive", "uri": uri})
}
