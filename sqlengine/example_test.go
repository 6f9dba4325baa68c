package sqlengine_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql" // The second example connects as any MySQL client would.

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

// This example runs a script that writes three small data files, and compacts them into one.
func ExampleSession_Run() {
	ctx := procedures.AsRoot(context.Background())
	engine, cleanUp := exampleEngine(ctx)
	defer cleanUp()

	session, err := engine.Connect(ctx, "localhost")
	check(err)
	defer session.Close()

	err = session.Run(ctx, `
		CREATE DATABASE shop;
		USE shop;
		CREATE TABLE orders (id bigint, item string);
		INSERT INTO orders VALUES (1, 'tea');
		INSERT INTO orders VALUES (2, 'milk');
		INSERT INTO orders VALUES (3, 'bread');

		SELECT 'files before:', COUNT(*) FROM orders$files;
		ALTER TABLE orders COMPACT 'full';
		SELECT 'files after:', COUNT(*) FROM orders$files;
		SELECT id, item FROM orders ORDER BY id;`, rowPrinter{})
	check(err)

	// Output:
	// files before: 3
	// files after: 1
	// 1 tea
	// 2 milk
	// 3 bread
}

// This example serves the MySQL protocol on a free port, and runs a query through a driver.
func ExampleServer_Serve() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	engine, cleanUp := exampleEngine(ctx)
	defer cleanUp()

	server, err := engine.Listen(sqlengine.ServerConfig{Address: "127.0.0.1:0"})
	check(err)
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()

	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(%s)/", server.Addr()))
	check(err)
	var product string
	check(db.QueryRow("SELECT @@version_comment").Scan(&product))
	fmt.Println(product)
	check(db.Close())

	stop()
	check(<-served)

	// Output: Sinter
}

// exampleEngine returns an engine whose tables are in a new temporary directory.
func exampleEngine(ctx context.Context) (engine *sqlengine.Engine, cleanUp func()) {
	warehouse, err := os.MkdirTemp("", "warehouse")
	check(err)
	catalog, err := storage.Open(ctx, storage.Config{Warehouse: warehouse})
	check(err)
	engine, err = sqlengine.New(sqlengine.Config{Catalog: catalog, Procedures: procedures.Builtin()})
	check(err)

	return engine, func() {
		check(catalog.Close())
		check(os.RemoveAll(warehouse))
	}
}

// A rowPrinter is an Output that prints each row on a line.
type rowPrinter struct{}

func (rowPrinter) Columns([]sqlengine.Column) error { return nil }
func (rowPrinter) Done(sqlengine.Summary) error     { return nil }

func (rowPrinter) Row(values [][]byte) error {
	_, err := fmt.Printf("%s\n", bytes.Join(values, []byte(" ")))
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
