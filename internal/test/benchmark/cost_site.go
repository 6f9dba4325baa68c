package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/sinter/sinter/internal/test/peers"
)

// A site is a costTable that is ready for its cases.
type site struct {
	*bench
	table   costTable
	size    int          // after scaling
	place   peers.Place  // how Sinter reaches the table
	java    *library     // on the same catalog
	proxy   *peers.Proxy // sees Sinter's requests if the table is on S3, and is otherwise nil
	before  census       // of the table as each run finds it
	restore func(context.Context) error
}

// withSite runs f on a table, which it first writes if need be.
func (b *bench) withSite(ctx context.Context, table costTable, f func(*site) error) error {
	s := &site{bench: b, table: table, size: b.scaled(table.size)}
	use := func() (err error) {
		s.before, err = s.java.describe(ctx, table.name())
		if err != nil {
			return err
		}
		return f(s)
	}
	if table.onS3 {
		return s.onS3(ctx, use)
	}
	return s.onDisk(ctx, use)
}

func (s *site) write(ctx context.Context) error {
	log.Printf("Java writes %s", s.table.name())
	return s.java.write(ctx, s.table.name(), s.table.kind, s.size)
}

// onDisk runs f with the table in the bench's warehouse, which keeps it for later runs.
func (s *site) onDisk(ctx context.Context, f func() error) (err error) {
	name := s.table.name()
	s.place = peers.SQLite(filepath.Join(s.dir, "catalog.db"), peers.Local(s.dir))
	if s.library == nil {
		s.library, err = startLibrary(ctx, s.scratch, s.place)
		if err != nil {
			return err
		}
	}
	s.java = s.library

	start, release, err := s.lockTable(ctx, name, func() error {
		// An interrupted run may have left a part of the table.
		if err := os.RemoveAll(s.warehouse.Dir(name)); err != nil {
			return err
		}
		return s.write(ctx)
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()

	s.restore = start.Restore
	if err := s.restore(ctx); err != nil {
		return err
	}
	if err := readIntoCache(s.warehouse.Dir(name)); err != nil {
		return err
	}
	return f()
}

// readIntoCache reads every file below a folder, so that the first engine does not wait for the disk.
func readIntoCache(dir string) error {
	files, err := filesUnder(dir)
	if err != nil {
		return err
	}
	for _, path := range files.paths {
		if _, err := os.ReadFile(path); err != nil {
			return err
		}
	}
	return nil
}

// onS3 runs f with the table in a new SeaweedFS. Sinter reaches the store through a proxy, and Java directly.
func (s *site) onS3(ctx context.Context, f func() error) (err error) {
	dir := filepath.Join(s.scratch, "s3")
	store, err := peers.StartS3(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	s.proxy, err = peers.StartProxy(store.Endpoint)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.proxy.Close()) }()

	s.place = peers.SQLite(filepath.Join(dir, "catalog.db"), store.Place())
	s.place.Properties["s3.endpoint"] = s.proxy.URL
	s.java, err = startLibrary(ctx, s.scratch, s.place)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.java.close()) }()
	if err := s.write(ctx); err != nil {
		return err
	}

	catalog := peers.Warehouse(dir)
	start, err := catalog.MetadataLocation(ctx, s.table.name())
	if err != nil {
		return err
	}
	s.restore = func(ctx context.Context) error { return catalog.SetMetadataLocation(ctx, s.table.name(), start) }
	return f()
}
