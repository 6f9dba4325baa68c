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
	return &Glue{l, store}, err
}

// URL returns the endpoint.
func (g *Glue) URL() string { return "http://" + g.Address }

// Place returns the store with this catalog. Both engines have keys, so neither looks for any.
func (g *Glue) Place() Place {
	shared := map[string]string{"glue.endpoint": g.URL(), "client.region": s3Region}
	spark := merged(map[string]string{"type": "glue", "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}, g.store.Spark)
	maps.Copy(spark, shared)
	return g.store.With("glue:", merged(shared, map[string]string{"glue.access-key-id": glueKey, "glue.secret-access-key": glueSecret}), spark)
}

// moto takes any keys. Java can only be given Glue's through its system properties.
const (
	glueKey     = "moto"
	glueSecret  = "not-a-secret"
	glueOptions = " -Daws.accessKeyId=" + glueKey + " -Daws.secretAccessKey=" + glueSecret
)
