package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

// options are the flags of the commands that work on tables.
type options struct {
	storage     storage.Config
	service     service.Config
	logging     logOptions
	log         *slog.Logger // nil in a client
	properties  []string     // as KEY=VALUE
	queryMemory int64        // for all running queries; 0 for half of the memory limit
}

const (
	defaultParallel = 2
	maxParallel     = 256
)

// newOptions declares the flags that have an effect in a role.
func newOptions(flags *pflag.FlagSet, role service.Role) *options {
	o := &options{
		storage: storage.Config{MemoryLimit: humanize.GiByte},
		service: service.Config{Role: role},
	}
	flags.String(configFlag, "", "a YAML `file` whose keys are the names of these flags")
	flags.StringVar(&o.storage.Warehouse, "warehouse", "",
		"the `directory` or URL for new tables, or a REST catalog's warehouse (default with SQLite: ./warehouse)")
	flags.StringVar(&o.storage.Catalog, "catalog", "",
		"the catalog's `URI`: sqlite:PATH, postgres://…, mysql://…, https://… (REST), glue:, thrift://… "+
			"or hadoop:PATH (default: catalog.db in the warehouse)")
	flags.StringArrayVar(&o.properties, propertyFlag, nil,
		"an Iceberg property, as `KEY=VALUE`; the value may be ${env:NAME} or ${file:PATH}")
	flags.StringVar(&o.storage.CatalogName, "catalog-name", "",
		"the catalog's `name` (default: the only one found in it, else sinter)")
	flags.Var((*memorySize)(&o.storage.MemoryLimit), "memory-limit", "memory for all running jobs together")
	flags.IntVar(&o.storage.Threads, "threads", runtime.GOMAXPROCS(0),
		"the cores that all running jobs together may keep busy")
	flags.StringVar(&o.service.State, "state", "",
		"the `directory` or postgres:// URI that holds policies and jobs "+
			"(default: .sinter in a local warehouse, else in ~/.local/state/sinter)")
	flags.StringVar(&o.service.SparkConnect, "spark-connect", "",
		"the `URI` of a Spark that takes large rewrites and ORC files, as sc://HOST:15002")

	if role != service.Compactor {
		flags.Var((*memorySize)(&o.queryMemory), "query-memory-limit",
			"memory for the sorts, joins and groups of all running queries (default: half of --memory-limit)")
	}
	if role != service.Client {
		o.logging.addFlags(flags)
		flags.DurationVar(&o.service.CheckInterval, "check-interval", time.Minute,
			"the time between checks of the tables that have a policy")
		flags.IntVar(&o.service.Parallel, "parallel-jobs", defaultParallel,
			"how many queued jobs this process runs at once")
	}
	return o
}

// check refuses numbers that are out of range. The catalog and the service would take a zero for their default.
func (o *options) check() error {
	if o.storage.Threads < 1 {
		return fmt.Errorf("--threads is %d; it must be 1 or more", o.storage.Threads)
	}
	if o.service.Role == service.Client {
		return nil // A client does not have the other flags.
	}
	if o.service.CheckInterval <= 0 {
		return fmt.Errorf("--check-interval is %s; give a time above 0, such as 30s or 5m", o.service.CheckInterval)
	}
	if o.service.Parallel < 1 || o.service.Parallel > maxParallel {
		return fmt.Errorf("--parallel-jobs is %d; it must be from 1 to %d", o.service.Parallel, maxParallel)
	}
	return nil
}

// resolve reads the secrets that the settings refer to.
func (o *options) resolve() error {
	uris := map[string]*string{
		"--catalog":       &o.storage.Catalog,
		"--state":         &o.service.State,
		"--spark-connect": &o.service.SparkConnect,
	}
	for flag, uri := range uris {
		expanded, err := expandSecrets(flag, *uri)
		if err != nil {
			return err
		}
		*uri = expanded
	}

	properties, err := parseProperties(o.properties)
	if err != nil {
		return err
	}
	o.storage.Properties = properties
	return nil
}

// prepare checks the options, and fills in all that follows from them.
func (o *options) prepare(stderr io.Writer) error {
	if o.service.Role != service.Client {
		log, err := o.logging.open(stderr)
		if err != nil {
			return err
		}
		o.log = log
		o.service.Logger = log
	}

	// Both are reported, so that the user can mend them at once.
	rangeErr := o.check()
	secretErr := o.resolve()
	if err := errors.Join(rangeErr, secretErr); err != nil {
		return err
	}
	return o.locateState()
}

// withService runs f while the catalog and the service are open.
func (o *options) withService(cmd *cobra.Command, f func(*service.Service) error) (err error) {
	if err := o.prepare(cmd.ErrOrStderr()); err != nil {
		return err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softLimit(max(o.storage.MemoryLimit, o.storage.MemoryLimit/2+o.queryMemory)))
	}

	catalog, err := storage.Open(cmd.Context(), o.storage)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, catalog.Close()) }()
	o.service.Catalog = catalog

	svc, err := service.Open(cmd.Context(), o.service)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, svc.Close()) }()
	return f(svc)
}

// withEngine is withService for the commands that run SQL.
func (o *options) withEngine(cmd *cobra.Command, f func(*sqlengine.Engine, *service.Service) error) error {
	return o.withService(cmd, func(svc *service.Service) error {
		engine, err := sqlengine.New(sqlengine.Config{
			Catalog:     o.service.Catalog,
			Procedures:  slices.Concat(procedures.Builtin(), svc.Procedures()),
			Service:     svc,
			Logger:      o.log,
			QueryMemory: cmp.Or(o.queryMemory, o.storage.MemoryLimit/2),
		})
		if err != nil {
			return err
		}
		return f(engine, svc)
	})
}

// A task runs until its context ends.
type task func(context.Context) error

// runTasks runs tasks side by side, and returns when all have ended. The first failure stops the others.
func (o *options) runTasks(ctx context.Context, tasks []task) error {
	defer o.log.Info("stopped")
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range tasks {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}
