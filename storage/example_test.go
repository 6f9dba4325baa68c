package storage_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage"
)

// This example creates a table, fills it with small files, and compacts them into one.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "warehouse")
	check(err)
	defer os.RemoveAll(dir)

	catalog, err := storage.Open(ctx, storage.Config{Warehouse: dir})
	check(err)
	defer catalog.Close()

	name := storage.Name{Namespace: "shop", Table: "clicks"}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	check(catalog.CreateNamespace(ctx, name.Namespace))
	check(catalog.CreateTable(ctx, name, storage.Definition{Schema: schema}))

	// Each commit adds one data file.
	clicks, err := catalog.Table(ctx, name)
	check(err)
	for id := range int64(5) {
		batch := clicks.NewBatch()
		check(batch.Insert(ctx, storage.Row{id}))
		check(batch.Commit(ctx))
	}

	// A Table never changes, so load it again to see those commits.
	clicks, err = catalog.Table(ctx, name)
	check(err)
	snapshot, err := clicks.Snapshot(ctx)
	check(err)
	dataFiles, _, err := snapshot.Select(storage.Selection{})
	check(err)

	change, err := snapshot.Rewrite(ctx, dataFiles, storage.RewriteOptions{})
	check(err)
	committed, err := snapshot.Commit(ctx, change)
	check(err)
	fmt.Println(committed.RemovedDataFiles.Files, "data files became", committed.AddedDataFiles.Files)
	// Output: 5 data files became 1
}

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "warehouse")
	check(err)
	defer os.RemoveAll(dir)

	// Without a Catalog, the warehouse gets an SQLite catalog of its own.
	catalog, err := storage.Open(ctx, storage.Config{Warehouse: dir})
	check(err)
	defer catalog.Close()

	check(catalog.CreateNamespace(ctx, "shop"))
	namespaces, err := catalog.Namespaces(ctx)
	check(err)
	fmt.Println(catalog.Name(), namespaces)
	// Output: sinter [shop]
}

func ExampleCatalog_CreateTable() {
	ctx := context.Background()
	catalog, remove := openShop(ctx)
	defer remove()

	name := storage.Name{Namespace: "shop", Table: "visits"}
	check(catalog.CreateTable(ctx, name, storage.Definition{
		Schema: iceberg.NewSchema(0,
			iceberg.NestedField{ID: 1, Name: "page", Type: iceberg.PrimitiveTypes.String, Required: true},
			iceberg.NestedField{ID: 2, Name: "at", Type: iceberg.PrimitiveTypes.TimestampTz},
		),
		PartitionBy: []storage.PartitionField{{Column: "at", Transform: iceberg.DayTransform{}}},
		Properties:  map[string]string{"format-version": "3"},
	}))

	visits, err := catalog.Table(ctx, name)
	check(err)
	spec := visits.Metadata().PartitionSpec()
	fmt.Println(visits.Name(), "has version", visits.Metadata().Version(), "and is partitioned by", spec.Field(0).Name)
	// Output: shop.visits has version 3 and is partitioned by at_day
}

func ExampleTable_Scan() {
	ctx := context.Background()
	catalog, remove := openShop(ctx)
	defer remove()
	orders := loadOrders(ctx, catalog)

	// A filter only skips files, so a caller that wants exact matches must test the rows too.
	filter := iceberg.GreaterThan(iceberg.Reference("id"), int64(1))
	for record, err := range orders.Scan(ctx, []int{itemField}, filter) {
		check(err)
		fmt.Println(record.Row[0])
	}
	// Output:
	// bread
	// cheese
}

func ExampleTable_NewBatch() {
	ctx := context.Background()
	catalog, remove := openShop(ctx)
	defer remove()
	orders := loadOrders(ctx, catalog)

	batch := orders.NewBatch()
	defer batch.Abort()
	for record, err := range orders.Scan(ctx, []int{itemField}, nil) {
		check(err)
		if record.Row[0] == "bread" {
			check(batch.Delete(record.ID))
		}
	}
	check(batch.Insert(ctx, storage.Row{int64(4), "dates"}))
	check(batch.Commit(ctx))

	printRows(ctx, loadOrders(ctx, catalog))
	// Output:
	// [1 apples]
	// [3 cheese]
	// [4 dates]
}

func ExampleTable_Begin() {
	ctx := context.Background()
	catalog, remove := openShop(ctx)
	defer remove()

	tx := loadOrders(ctx, catalog).Begin()
	defer tx.Rollback()
	batch := tx.NewBatch()
	check(batch.Insert(ctx, storage.Row{int64(4), "dates"}))
	check(batch.Commit(ctx))

	fmt.Println("the transaction sees", countRows(ctx, tx.Table()))
	fmt.Println("others see", countRows(ctx, loadOrders(ctx, catalog)))
	check(tx.Commit(ctx))
	fmt.Println("after the commit they see", countRows(ctx, loadOrders(ctx, catalog)))
	// Output:
	// the transaction sees 4
	// others see 3
	// after the commit they see 4
}

// A rewrite keeps what others commit while it runs.
func ExampleSnapshot_Rewrite() {
	ctx := context.Background()
	catalog, remove := openShop(ctx)
	defer remove()
	orders := loadOrders(ctx, catalog)

	snapshot, err := orders.Snapshot(ctx)
	check(err)
	dataFiles, _, err := snapshot.Select(storage.Selection{})
	check(err)
	change, err := snapshot.Rewrite(ctx, dataFiles, storage.RewriteOptions{TargetSize: 128 << 20})
	check(err)
	defer change.Discard(ctx)

	// Another writer commits first.
	batch := orders.NewBatch()
	check(batch.Insert(ctx, storage.Row{int64(4), "dates"}))
	check(batch.Commit(ctx))

	committed, err := snapshot.Commit(ctx, change)
	check(err)
	check(committed.Dropped[0]) // This is where a conflict would show.
	fmt.Println(committed.RemovedDataFiles.Files, "data files became", committed.AddedDataFiles.Files)
	printRows(ctx, loadOrders(ctx, catalog))
	// Output:
	// 3 data files became 1
	// [1 apples]
	// [2 bread]
	// [3 cheese]
	// [4 dates]
}

func ExampleTable_PlanExpiry() {
	ctx := context.Background()
	catalog, remove := openShop(ctx)
	defer remove()

	allButCurrent := func(m table.Metadata) (snapshots []int64, refs []string, err error) {
		for _, s := range m.Snapshots() {
			if s.SnapshotID != m.CurrentSnapshot().SnapshotID {
				snapshots = append(snapshots, s.SnapshotID)
			}
		}
		return snapshots, nil, nil
	}
	expiry, err := loadOrders(ctx, catalog).PlanExpiry(ctx, allButCurrent, storage.ExpiryOptions{})
	check(err)
	fmt.Println(len(expiry.Snapshots), "snapshots expire")

	check(expiry.Commit(ctx))
	deleted := expiry.DeleteFiles(ctx, 0)
	check(deleted.Err)
	fmt.Println("deleted", deleted.Kinds[storage.GarbageManifestList], "manifest lists")
	// Output:
	// 2 snapshots expire
	// deleted 2 manifest lists
}

// The field ids of the table shop.orders.
const (
	idField   = 1
	itemField = 2
)

var ordersName = storage.Name{Namespace: "shop", Table: "orders"}

// openShop opens a temporary warehouse with the table shop.orders, which has three rows in three data files.
func openShop(ctx context.Context) (catalog *storage.Catalog, remove func()) {
	dir, err := os.MkdirTemp("", "warehouse")
	check(err)
	catalog, err = storage.Open(ctx, storage.Config{Warehouse: dir})
	check(err)

	schema := iceberg.NewSchema(0,
		iceberg.NestedField{ID: idField, Name: "id", Type: iceberg.PrimitiveTypes.Int64},
		iceberg.NestedField{ID: itemField, Name: "item", Type: iceberg.PrimitiveTypes.String},
	)
	check(catalog.CreateNamespace(ctx, ordersName.Namespace))
	check(catalog.CreateTable(ctx, ordersName, storage.Definition{Schema: schema}))
	for i, item := range []string{"apples", "bread", "cheese"} {
		batch := loadOrders(ctx, catalog).NewBatch()
		check(batch.Insert(ctx, storage.Row{int64(i + 1), item}))
		check(batch.Commit(ctx))
	}

	return catalog, func() {
		check(catalog.Close())
		check(os.RemoveAll(dir))
	}
}

func loadOrders(ctx context.Context, catalog *storage.Catalog) *storage.Table {
	orders, err := catalog.Table(ctx, ordersName)
	check(err)
	return orders
}

func printRows(ctx context.Context, orders *storage.Table) {
	for record, err := range orders.Scan(ctx, []int{idField, itemField}, nil) {
		check(err)
		fmt.Println(record.Row)
	}
}

func countRows(ctx context.Context, t *storage.Table) int64 {
	rows, _, err := t.RowCount(ctx)
	check(err)
	return rows
}

// check stands for a program's own handling of errors.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
