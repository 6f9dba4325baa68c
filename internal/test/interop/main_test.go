//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/sinter/sinter/internal/test/peers"
)

// All tests share these, each on tables of its own.
var (
	warehouse peers.Warehouse
	spark     *peers.Spark
	sinter    *peers.Sinter
)

func TestMain(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "sinter-interop-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	warehouse = peers.Warehouse(dir)

	if spark, err = peers.StartQuickSpark(ctx, warehouse); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, spark.Close()) }()
	if _, err := spark.Query(ctx, "CREATE NAMESPACE db"); err != nil {
		return err
	}

	if sinter, err = peers.StartSinter(ctx, "../../../bin/sinter", warehouse); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sinter.Close()) }()

	if m.Run() != 0 {
		return errors.New("interop tests failed")
	}
	return nil
}
