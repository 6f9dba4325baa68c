package service_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/storage"
)

// This example sets a policy for a database, runs one job, and reads the history.
// To have policies acted on, a program opens the service as a Server and calls Run.
func Example() {
	ctx := procedures.AsRoot(context.Background())
	dir, err := os.MkdirTemp("", "warehouse")
	must(err)
	defer os.RemoveAll(dir)

	catalog, err := storage.Open(ctx, storage.Config{Warehouse: dir})
	must(err)
	defer catalog.Close()
	orders := storage.Name{Namespace: "shop", Table: "orders"}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	must(catalog.CreateNamespace(ctx, orders.Namespace))
	must(catalog.CreateTable(ctx, orders, storage.Definition{Schema: schema}))

	svc, err := service.Open(ctx, service.Config{Catalog: catalog, State: filepath.Join(dir, ".sinter")})
	must(err)
	defer svc.Close()

	enable, err := svc.Procedures().Lookup("enable_compaction")
	must(err)
	result, err := svc.Do(ctx, procedures.Env{}, procedures.Request{
		Procedure: enable,
		Args:      procedures.Args{"target": "shop"},
	})
	must(err)
	fmt.Println(result.Message)

	expire, err := procedures.Builtin().Lookup("expire_snapshots")
	must(err)
	_, err = svc.Do(ctx, procedures.Env{}, expire.On(orders, nil))
	must(err)

	for job, err := range svc.History(ctx, &orders) {
		must(err)
		fmt.Println(job.Table, job.Kind, job.State)
	}
	// Output:
	// compaction is on for shop
	// shop.orders expire_snapshots succeeded
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
