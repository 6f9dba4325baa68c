package service

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// A listedTable is a table as the catalog lists it, before any of its files is read.
type listedTable struct {
	name    storage.Name
	version string         // changes with each commit
	scope   policy.Scope   // what the table inherits
	record  *policy.Record // what earlier checks and jobs left
}

// listTables lists a database's tables, or those of them that are named, in order of name.
func (s *Service) listTables(
	ctx context.Context, scope policy.Scope, records policy.Records, database string, only ...string,
) ([]listedTable, error) {
	props, err := s.catalog.NamespaceProperties(ctx, database)
	if isDropped(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	scope.Database = props
	versions, err := s.versions(ctx, database, only)
	if err != nil && !isDropped(err) {
		return nil, err
	}

	var tables []listedTable
	for _, table := range slices.Sorted(maps.Keys(versions)) {
		name := storage.Name{Namespace: database, Table: table}
		tables = append(tables, listedTable{
			name:    name,
			version: versions[table],
			scope:   scope,
			record:  records.Of(name),
		})
	}
	return tables, nil
}

// versions returns the version of each of a database's tables, or of those that are named.
func (s *Service) versions(ctx context.Context, database string, only []string) (map[string]string, error) {
	// To list the versions, a REST catalog loads every table. For one table that would be waste.
	if len(only) == 1 {
		t, err := s.catalog.Table(ctx, storage.Name{Namespace: database, Table: only[0]})
		if err == nil {
			return map[string]string{only[0]: t.Version()}, nil
		}
	}

	versions, err := s.catalog.Versions(ctx, database)
	if len(only) > 0 {
		maps.DeleteFunc(versions, func(table, _ string) bool { return !slices.Contains(only, table) })
	}
	return versions, err
}

// inParallel calls f for each index below n, until ctx ends. It keeps to a few at
// a time, since each holds a table's file list.
func inParallel(ctx context.Context, n int, f func(i int)) error {
	const maxCalls = 8
	var g errgroup.Group
	g.SetLimit(min(2*runtime.GOMAXPROCS(0), maxCalls))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		g.Go(func() error {
			f(i)
			return nil
		})
	}
	_ = g.Wait() // No call returns an error.
	return ctx.Err()
}

// listAllTables lists the tables of every database, or those that only names as "db.table".
func (s *Service) listAllTables(ctx context.Context, only []string) ([]listedTable, error) {
	scope, err := s.catalogScope(ctx)
	if err != nil {
		return nil, err
	}
	records, err := s.store().Records(ctx)
	if err != nil {
		return nil, err
	}
	databases, err := s.catalog.Namespaces(ctx)
	if err != nil {
		return nil, err
	}

	var all []listedTable
	for _, database := range slices.Sorted(slices.Values(databases)) {
		var names []string
		for _, name := range only {
			if table, ok := strings.CutPrefix(name, database+"."); ok {
				names = append(names, table)
			}
		}
		if len(only) > 0 && len(names) == 0 {
			continue
		}
		tables, err := s.listTables(ctx, scope, records, database, names...)
		if err != nil {
			return nil, err
		}
		all = append(all, tables...)
	}
	return all, nil
}
