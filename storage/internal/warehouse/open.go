package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/glue"
	"github.com/sinter/sinter/storage/internal/catalog/hadoop"
	"github.com/sinter/sinter/storage/internal/catalog/jdbc"
	"github.com/sinter/sinter/storage/internal/catalog/metastore"
	"github.com/sinter/sinter/storage/internal/catalog/rest"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores"
)

// Config says where the tables are.
type Config struct {
	// Warehouse is the directory or URL in which tables are created, or what a REST
	// catalog calls its warehouse. With an SQLite catalog the default is ./warehouse.
	Warehouse string
	// Catalog is sqlite:PATH, postgres://…, mysql://…, http(s)://…, glue:, thrift://…
	// or hadoop:PATH. The default is catalog.db in the warehouse.
	Catalog     string
	CatalogName string // default: the only name in the catalog, else "sinter"
	// Properties are Iceberg's keys for the catalog and its stores, such as
	// s3.endpoint. One that would have no effect is an error.
	Properties  map[string]string
	MemoryLimit int64 // bytes for all running jobs; default 1 GiB
	Threads     int   // the cores that all running jobs may keep busy; default all
	// Reserved are directories of Sinter's own, which orphan removal refuses to enter.
	Reserved []string
}

// kind returns the scheme of the catalog's URI, which may follow "jdbc:" as in Spark's settings.
func (c Config) kind() string {
	scheme, _, found := strings.Cut(strings.TrimPrefix(cmp.Or(c.Catalog, "sqlite:"), "jdbc:"), ":")
	if !found {
		return ""
	}
	return scheme
}

func (c Config) isREST() bool { return c.kind() == "http" || c.kind() == "https" }

// location returns where tables are created, or "" if that is for the catalog to say.
func (c Config) location() string {
	switch {
	case c.isREST():
		return ""
	case c.kind() == "hadoop":
		return strings.TrimPrefix(c.Catalog, "hadoop:")
	case c.kind() == "sqlite":
		return cmp.Or(c.Warehouse, "warehouse")
	}
	return c.Warehouse
}

// Dir returns the warehouse if it is a directory of this machine, and else "".
func (c Config) Dir() string {
	if u := fileio.Parse(c.location()); c.location() != "" && u.Local() {
		return u.Path
	}
	return ""
}

func (c Config) check() error {
	var paths fileio.Resolver
	switch {
	case c.MemoryLimit < 0:
		return fault.Errorf(fault.ErrInvalid, "the memory limit is %d; it must be above 0", c.MemoryLimit)
	case c.Threads < 0:
		return fault.Errorf(fault.ErrInvalid, "the number of threads is %d; it must be above 0", c.Threads)
	case c.Catalog == "" && c.Dir() == "":
		return fault.Errorf(fault.ErrInvalid, "a warehouse that is not a local directory cannot hold the catalog; give the catalog's URI too")
	case c.kind() == "hadoop" && c.Warehouse != "" && paths.Dir(c.Warehouse) != paths.Dir(c.location()):
		return fault.Errorf(fault.ErrInvalid, "a Hadoop catalog's folder is its warehouse; give no other")
	case strings.Contains(fileio.Parse(c.location()).Authority, ":") && strings.Contains(fileio.Parse(c.location()).Authority, "@"):
		return fault.Errorf(fault.ErrInvalid, "the warehouse's URL has a password, which would be written into every table; give keys as catalog properties")
	}
	return nil
}

// Open connects to a catalog, and creates an embedded one that is missing.
func Open(ctx context.Context, cfg Config) (_ *Warehouse, err error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	const defaultMemory = 1 << 30
	cores := runtime.GOMAXPROCS(0)
	w := &Warehouse{
		root: strings.TrimRight(cfg.location(), "/"), reserved: slices.Clone(cfg.Reserved),
		Budget: budget.New(cmp.Or(cfg.MemoryLimit, defaultMemory), min(cmp.Or(cfg.Threads, cores), cores)),
	}
	if dir := cfg.Dir(); dir != "" {
		if w.root, err = filepath.Abs(dir); err != nil {
			return nil, fmt.Errorf("find the warehouse: %w", err)
		}
	}
	properties := props.New(cfg.Properties)
	if w.files, err = stores.New(properties); err != nil {
		return nil, err
	}
	if err := stores.Check(w.root); err != nil {
		return nil, err
	}
	if w.Catalog, err = w.connect(ctx, cfg, properties); err != nil {
		return nil, err
	}
	if err := checkUsed(properties); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	w.committer = &commit.Committer{Catalog: w.Catalog}
	return w, nil
}

// connect opens the catalog. Its errors leave the URI out, which may hold a password.
func (w *Warehouse) connect(ctx context.Context, cfg Config, p *props.Set) (_ catalog.Catalog, err error) {
	if cfg.Catalog == "" {
		if err := fileio.MakeDir(ctx, w.root); err != nil {
			return nil, fmt.Errorf("create the warehouse: %w", err)
		}
		cfg.Catalog = "sqlite:" + filepath.Join(w.root, "catalog.db")
	}
	var registry catalog.Registry
	switch cfg.kind() {
	case "sqlite", "postgres", "postgresql", "mysql", "mariadb":
		registry, err = jdbc.Open(ctx, cfg.Catalog, cfg.CatalogName, p)
	case "http", "https":
		return rest.Open(ctx, cfg.Catalog, cfg.CatalogName, cfg.Warehouse, p, w.files)
	case "glue":
		if cfg.Catalog != "glue:" {
			return nil, fault.Errorf(fault.ErrInvalid, "nothing follows glue: in a catalog's URI; give glue.id and glue.endpoint as catalog properties")
		}
		registry, err = glue.Open(ctx, cfg.CatalogName, p)
	case "thrift":
		registry, err = metastore.Open(ctx, cfg.Catalog, cfg.CatalogName, w.root, p)
	case "hadoop":
		return hadoop.Open(ctx, cfg.location(), cfg.CatalogName, w.files)
	default:
		err = fault.Errorf(fault.ErrUnsupported,
			"this kind of catalog is not known; give sqlite:PATH, postgres://…, mysql://…, https://… (REST), glue:, thrift://… (Hive) or hadoop:PATH")
	}
	if err != nil {
		return nil, err
	}
	return catalog.Over(registry, w.files), nil
}

// checkUsed refuses the properties that neither the catalog nor a store has read.
func checkUsed(p *props.Set) error {
	unused, known := p.Unused()
	var errs []error
	for _, key := range unused {
		errs = append(errs, fault.Errorf(fault.ErrInvalid, "the catalog property %q means nothing to Sinter with this kind of catalog%s; leave it out", key, suggest.Nearest(key, known)))
	}
	return errors.Join(errs...)
}
