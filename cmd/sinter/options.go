package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

// options are the flags that all commands share.
type options struct{ storage storage.Config }

func newOptions(flags *pflag.FlagSet) *options {
	o := &options{storage: storage.Config{MemoryLimit: humanize.GiByte}}
	flags.StringVar(&o.storage.Warehouse, "warehouse", "./warehouse", "the `directory` that holds the tables")
	flags.StringVar(&o.storage.Catalog, "catalog", "", "the catalog's `URI`, as sqlite:PATH (default: catalog.db in the warehouse)")
	flags.StringVar(&o.storage.CatalogName, "catalog-name", "", "the catalog's `name` (default: the only one found in it, else sinter)")
	flags.Var((*memorySize)(&o.storage.MemoryLimit), "memory-limit", "memory for all running jobs together")
	return o
}

// withEngine runs f while the catalog is open.
func (o *options) withEngine(ctx context.Context, log *slog.Logger, f func(*sqlengine.Engine) error) (err error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The jobs may hold the whole limit. The rest is for the server itself,
		// and for garbage, without room for which the collector would never rest.
		const reserve = 128 * humanize.MiByte
		debug.SetMemoryLimit(o.storage.MemoryLimit + o.storage.MemoryLimit/4 + reserve)
	}
	catalog, err := storage.Open(ctx, o.storage)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, catalog.Close()) }()
	engine, err := sqlengine.New(sqlengine.Config{Catalog: catalog, Procedures: procedures.Builtin(), Logger: log})
	if err != nil {
		return err
	}
	return f(engine)
}

// A memorySize is a flag that takes sizes such as 512MiB or 2GB.
type memorySize int64

func (m *memorySize) Type() string   { return "size" }
func (m *memorySize) String() string { return humanize.IBytes(uint64(*m)) }

func (m *memorySize) Set(s string) error {
	const lowest, highest = 16 * humanize.MiByte, humanize.PiByte
	n, err := humanize.ParseBytes(s)
	if err != nil || n < lowest || n > highest {
		return fmt.Errorf("%q is not a size of at least %s, such as 512MiB or 4GiB", s, humanize.IBytes(lowest))
	}
	*m = memorySize(n)
	return nil
}
