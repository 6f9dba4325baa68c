package peers

import (
	"context"
	_ "embed"
	"fmt"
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
	if _, err := writeFile(dir, "Metastore.java", metastore); err != nil {
		return nil, err
	}
	if _, err := writeFile(dir, "hive-site.xml", hiveSite(store.Warehouse)); err != nil {
		return nil, err
	}

	l, err := listen(ctx, "the Hive Metastore", dir, smallJVM(filepath.Join(jars, "*"), "Metastore.java"))
	if err != nil {
		return nil, err
	}
	return &Hive{listener: l, store: store}, nil
}

func hiveSite(warehouse string) []byte {
	settings := map[string]string{
		"hive.metastore.warehouse.dir":       "file:" + warehouse,
		"hive.metastore.schema.verification": "false",
		"javax.jdo.option.ConnectionURL":     "jdbc:derby:memory:metastore;create=true",
		"datanucleus.schema.autoCreateAll":   "true",
		// Without this, the metastore refuses most changes of a schema, whoever makes them.
		"hive.metastore.disallow.incompatible.col.type.changes": "false",
		// With the default pool, commits hang.
		"datanucleus.connectionPoolingType": "DBCP",
	}
	var site strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&site, "<property><name>%s</name><value>%s</value></property>\n", key, value)
	}
	return []byte("<configuration>\n" + site.String() + "</configuration>\n")
}

// Place returns the store with this catalog.
func (h *Hive) Place() Place {
	uri := "thrift://" + h.Address
	return h.store.With(uri, nil, map[string]string{"type": "hive", "uri": uri})
}
