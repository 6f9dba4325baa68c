package service

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// A subject is a table as the catalog lists it, before any of its files is read.
type subject struct {
	name    storage.Name
	version string
	scope   policy.Scope
	record  *policy.Record
}

// subjects lists a database's tables, or those of them that are named, in order of name.
func (s *Service) subjects(ctx context.Context, scope policy.Scope, records policy.Records, database string, only ...string) (subjects []subject, err error) {
	if scope.Database, err = s.catalog.NamespaceProperties(ctx, database); absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	versions, err := s.versions(ctx, database, only)
	if err != nil && !absent(err) {
		return nil, err
	}
	for _, table := range slices.Sorted(maps.Keys(versions)) {
		name := storage.Name{Namespace: database, Table: table}
		subjects = append(subjects, subject{name: name, version: versions[table], scope: scope, record: records.Of(name)})
	}
	return subjects, nil
}

// versions loads a single table rather than list all, for which a REST catalog loads each.
func (s *Service) versions(ctx context.Context, database string, only []string) (map[string]string, error) {
	if len(only) == 1 {
		if t, err := s.catalog.Table(ctx, storage.Name{Namespace: database, Table: only[0]}); err == nil {
			return map[string]string{only[0]: t.Version()}, nil
		}
	}
	versions, err := s.catalog.Versions(ctx, database)
	maps.DeleteFunc(versions, func(table, _ string) bool { return len(only) > 0 && !slices.Contains(only, table) })
	return versions, err
}

// inParallel calls f for each index below n, until ctx ends. It keeps to a few at
// a time, since each holds a table's file list.
func inParallel(ctx context.Context, n int, f func(i int)) error {
	const most = 8
	var g errgroup.Group
	g.SetLimit(min(2*runtime.GOMAXPROCS(0), most))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		g.Go(func() error {
			f(i)
			return nil
		})
	}
	return errors.Join(g.Wait(), ctx.Err())
}

// allSubjects lists the named tables, or else all.
func (s *Service) allSubjects(ctx context.Context, only []string) (all []subject, _ error) {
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
		tables, err := s.subjects(ctx, scope, records, database, names...)
		if err != nil {
			return nil, err
		}
		all = append(all, tables...)
	}
	return all, nil
}
