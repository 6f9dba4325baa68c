package warehouse

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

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

// Open connects to a catalog. It creates an SQLite catalog that does not exist yet.
func Open(ctx context.Context, cfg Config) (*Warehouse, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	root, err := cfg.root()
	if err != nil {
		return nil, err
	}

	properties := props.New(cfg.Properties)
	files, err := stores.New(properties)
	if err != nil {
		return nil, err
	}
	if err := stores.Check(root); err != nil {
		return nil, err
	}
	tables, err := connect(ctx, cfg, root, properties, files)
	if err != nil {
		return nil, err
	}

	w := &Warehouse{
		Catalog:   tables,
		Budget:    cfg.newBudget(),
		files:     files,
		committer: &commit.Committer{Catalog: tables},
		root:      root,
		reserved:  slices.Clone(cfg.Reserved),
	}
	if err := checkAllUsed(properties); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// connect opens the kind of catalog that cfg names. Its errors leave the URI out, since
// that may hold a password.
//
// A catalog that only keeps a pointer for each table is a catalog.Registry, on which
// catalog.Over builds the rest. The others implement all of catalog.Catalog.
func connect(
	ctx context.Context, cfg Config, root string, properties *props.Set, files *stores.Stores,
) (catalog.Catalog, error) {
	uri := cfg.Catalog
	if uri == "" {
		if err := fileio.MakeDir(ctx, root); err != nil {
			return nil, fmt.Errorf("create the warehouse: %w", err)
		}
		uri = "sqlite:" + filepath.Join(root, "catalog.db")
	}

	var registry catalog.Registry
	var err error
	switch cfg.kind() {
	case "http", "https":
		return rest.Open(ctx, uri, cfg.CatalogName, cfg.Warehouse, properties, files)
	case "hadoop":
		return hadoop.Open(ctx, cfg.location(), cfg.CatalogName, files)
	case "sqlite", "postgres", "postgresql", "mysql", "mariadb":
		registry, err = jdbc.Open(ctx, uri, cfg.CatalogName, properties)
	case "glue":
		if uri != "glue:" {
			return nil, fault.Errorf(fault.ErrInvalid,
				"nothing follows glue: in a catalog's URI; give glue.id and glue.endpoint as catalog properties")
		}
		registry, err = glue.Open(ctx, cfg.CatalogName, properties)
	case "thrift":
		registry, err = metastore.Open(ctx, uri, cfg.CatalogName, root, properties)
	default:
		return nil, fault.Errorf(fault.ErrUnsupported, "this kind of catalog is not known; "+
			"give sqlite:PATH, postgres://…, mysql://…, https://… (REST), glue:, thrift://… (Hive) or hadoop:PATH")
	}
	if err != nil {
		return nil, err
	}
	return catalog.Over(registry, files), nil
}

// checkAllUsed refuses the properties that neither the catalog nor a store has read.
func checkAllUsed(properties *props.Set) error {
	unused, known := properties.Unused()
	var errs []error
	for _, key := range unused {
		errs = append(errs, fault.Errorf(fault.ErrInvalid,
			"the catalog property %q means nothing to Sinter with this kind of catalog%s; leave it out",
			key, suggest.Nearest(key, known)))
	}
	return errors.Join(errs...)
}
