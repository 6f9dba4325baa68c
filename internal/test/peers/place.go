package peers

import (
	"context"
	"maps"
	"slices"
)

// A Place is a catalog and a store, in the settings that Sinter and Spark need to reach them.
// A Place without a catalog describes just a store.
type Place struct {
	Warehouse string // a folder or URL
	Catalog   string // for --catalog; "" is SQLite in the warehouse
	// Properties are for --catalog-property.
	Properties map[string]string
	// Spark has the settings of a Spark catalog, without their prefix: "type", "uri" and so on.
	Spark map[string]string
}

// Local returns a store in a local folder.
func Local(dir string) Place { return Place{Warehouse: dir} }

// With returns the place with a catalog, and more properties and settings.
func (p Place) With(catalog string, properties, spark map[string]string) Place {
	return Place{
		Warehouse:  p.Warehouse,
		Catalog:    catalog,
		Properties: merged(p.Properties, properties),
		Spark:      merged(p.Spark, spark),
	}
}

// merged returns a new map with the entries of both. Where they share a key, over wins.
func merged(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// SQLite returns a store with its catalog in a file.
func SQLite(file string, store Place) Place {
	return store.With("sqlite:"+file, nil, map[string]string{
		"type":                "jdbc",
		"uri":                 "jdbc:sqlite:" + file + "?busy_timeout=60000",
		"jdbc.schema-version": "V1",
		"clients":             "1",
	})
}

// Flags returns the flags that point a sinter command at the place.
func (p Place) Flags() []string {
	flags := []string{"--warehouse", p.Warehouse, "--catalog", p.Catalog}
	for _, key := range slices.Sorted(maps.Keys(p.Properties)) {
		flags = append(flags, "--catalog-property", key+"="+p.Properties[key])
	}
	return flags
}

// Attach makes a place known to Spark as a catalog. A JDBC catalog stores that name.
func (s *Spark) Attach(ctx context.Context, name string, p Place) error {
	prefix := "spark.sql.catalog." + name
	settings := map[string]string{
		prefix:                    "org.apache.iceberg.spark.SparkCatalog",
		prefix + ".warehouse":     p.Warehouse,
		prefix + ".cache-enabled": "false", // A cached table misses Sinter's commits.
	}
	for key, value := range p.Spark {
		settings[prefix+"."+key] = value
	}
	return s.Call(ctx, "configure", Args{"settings": settings}, nil)
}
