package procedures_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// This explains a full compaction, and then runs the same plan. In SQL it is
//
//	EXPLAIN ALTER TABLE shop.orders COMPACT 'full';
//	ALTER TABLE shop.orders COMPACT 'full';
func ExampleCompact() {
	ctx := context.Background()
	catalog, cleanUp := openShop(ctx)
	defer cleanUp()

	request := procedures.Compact().On(orders, procedures.Args{"tier": "full"})
	plan, err := request.Plan(ctx, procedures.Env{Catalog: catalog})
	if err != nil {
		log.Panic(err)
	}
	for _, row := range plan.Explain().Rows {
		// The columns are those of Procedure.Explain, and begin with partition, action and data_files.
		fmt.Printf("%v: %v %v data files\n", row[0], row[1], row[2])
	}

	result, err := plan.Run(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%d files became %d\n", result.Before.Files, result.After.Files)
	// Output:
	// (unpartitioned): rewrite 3 data files
	// 3 files became 1
}

// This expires all snapshots but the last two. In SQL it is
//
//	CALL expire_snapshots('shop.orders', older_than => NOW() + INTERVAL 1 MINUTE, retain_last => 2);
func ExampleRequest_Run() {
	ctx := context.Background()
	catalog, cleanUp := openShop(ctx)
	defer cleanUp()

	expire, err := procedures.Builtin().Lookup("expire_snapshots")
	if err != nil {
		log.Panic(err)
	}
	request := expire.On(orders, procedures.Args{
		"older_than":  time.Now().Add(time.Minute),
		"retain_last": int32(2),
	})
	result, err := request.Run(ctx, procedures.Env{Catalog: catalog})
	if err != nil {
		log.Panic(err)
	}
	for i, column := range expire.Columns {
		fmt.Println(column.Name, result.Rows[0][i])
	}
	// Output:
	// deleted_data_files_count 0
	// deleted_position_delete_files_count 0
	// deleted_equality_delete_files_count 0
	// deleted_manifest_files_count 0
	// deleted_manifest_lists_count 1
	// deleted_statistics_files_count 0
}

// This declares a procedure that counts a table's snapshots. To let CALL run it,
// give the registry to the SQL engine as its Config.Procedures.
func ExampleProcedure() {
	columns := []procedures.Column{{Name: "snapshots", Type: procedures.Int}}
	countSnapshots := &procedures.Procedure{
		Name:    "count_snapshots",
		Help:    "Counts a table's snapshots.",
		Access:  procedures.Reads,
		Params:  []procedures.Param{{Name: "table", Type: procedures.String, Required: true}},
		Columns: columns,
		Explain: columns,
		Planner: planCount,
	}
	registry := append(procedures.Builtin(), countSnapshots)

	ctx := context.Background()
	catalog, cleanUp := openShop(ctx)
	defer cleanUp()

	found, err := registry.Lookup("count_snapshots")
	if err != nil {
		log.Panic(err)
	}
	result, err := found.On(orders, nil).Run(ctx, procedures.Env{Catalog: catalog})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Rows)
	fmt.Println(found.Needs())
	// Output:
	// [[3]]
	// Needs SELECT on the table.
}

// planCount is the planner of count_snapshots. Its arguments have been checked against the declaration.
func planCount(ctx context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
	name, err := env.TableName(args["table"].(string))
	if err != nil {
		return nil, err
	}
	table, err := env.Catalog.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	return countPlan{snapshots: len(table.Metadata().Snapshots())}, nil
}

// A countPlan changes nothing, so to run it is the same as to explain it.
type countPlan struct{ snapshots int }

func (p countPlan) Explain() procedures.Result {
	return procedures.Result{Rows: [][]any{{int32(p.snapshots)}}}
}

func (p countPlan) Run(context.Context) (procedures.Result, error) {
	return p.Explain(), nil
}

var orders = storage.Name{Namespace: "shop", Table: "orders"}

// openShop returns a catalog in a temporary folder. Its table shop.orders has had three commits of one row each.
func openShop(ctx context.Context) (catalog *storage.Catalog, cleanUp func()) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "warehouse")
	check(err)
	catalog, err = storage.Open(ctx, storage.Config{Warehouse: dir})
	check(err)

	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	check(catalog.CreateNamespace(ctx, orders.Namespace))
	check(catalog.CreateTable(ctx, orders, storage.Definition{Schema: schema}))
	for id := range int64(3) {
		table, err := catalog.Table(ctx, orders)
		check(err)
		batch := table.NewBatch()
		check(batch.Insert(ctx, storage.Row{id}))
		check(batch.Commit(ctx))
	}

	return catalog, func() {
		check(catalog.Close())
		check(os.RemoveAll(dir))
	}
}
