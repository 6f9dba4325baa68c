package peers

import (
	"context"
	_ "embed"
	"maps"
	"os"
	"os/exec"
)

//go:embed glue.py
var glueServer string

// Glue is a running moto, which imitates AWS Glue.
type Glue struct {
	*listener
	store Place
}

// StartGlue serves an empty catalog, kept in memory, whose tables go to a store.
func StartGlue(ctx context.Context, dir string, store Place) (*Glue, error) {
	python, err := Tool("moto/bin/python")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	l, err := listen(ctx, "moto", dir, exec.Command(python, "-c", glueServer))
	if err != nil {
		return nil, err
	}
	return &Glue{listener: l, store: store}, nil
}

// URL returns the endpoint.
func (g *Glue) URL() string { return "http://" + g.Address }

// Place returns the store with this catalog. Both engines are given keys, so neither searches for any.
func (g *Glue) Place() Place {
	shared := map[string]string{"glue.endpoint": g.URL(), "client.region": s3Region}
	sinter := merged(shared, map[string]string{"glue.access-key-id": glueKey, "glue.secret-access-key": glueSecret})

	// The store's own io-impl, if it has one, replaces this default.
	spark := map[string]string{"type": "glue", "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}
	maps.Copy(spark, g.store.Spark)
	maps.Copy(spark, shared)
	return g.store.With("glue:", sinter, spark)
}

// moto accepts any keys. Java takes the keys for Glue only as system properties, which glueOptions sets.
const (
	glueKey     = "moto"
	glueSecret  = "not-a-secret"
	glueOptions = " -Daws.accessKeyId=" + glueKey + " -Daws.secretAccessKey=" + glueSecret
)
