package stores

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

const (
	// parallelDeletes is the default number of requests at once that delete one key each.
	parallelDeletes = 32
	// parallelBatches is the default for requests that delete many keys. It is low
	// because each key of a batch counts against the store's rate limit.
	parallelBatches = 4
)

// Remove implements fileio.FS.
func (s *Stores) Remove(ctx context.Context, location string) error {
	if !fileio.Remote(location) {
		return s.local.Remove(ctx, location)
	}
	b, key, err := s.object(ctx, location)
	if err != nil {
		return err
	}
	return b.Delete(ctx, []string{key})[key]
}

// KeepsDeleted implements fileio.FS. Only S3 has such a setting.
func (s *Stores) KeepsDeleted(location string) bool {
	if fileio.Parse(location).Scheme != "s3" {
		return false
	}
	return s.s3.KeepsDeleted(s.leases.current.Load().grant(location))
}

// A scope is the objects that one request may name: those in one bucket and under one grant.
type scope struct {
	root  string
	grant *object.Grant
}

func (s *grantSet) scope(location string) scope {
	root, _ := fileio.Split(location)
	return scope{root: root, grant: s.grant(location)}
}

// RemoveMany implements fileio.FS.
func (s *Stores) RemoveMany(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
	var local []string
	remote := map[scope][]string{}
	grants := s.leases.current.Load()
	for _, location := range locations {
		if fileio.Remote(location) {
			scope := grants.scope(location)
			remote[scope] = append(remote[scope], location)
		} else {
			local = append(local, location)
		}
	}

	failed := s.local.RemoveMany(ctx, local, parallel, done)
	for _, locations := range remote {
		maps.Copy(failed, s.removeBatches(ctx, locations, parallel, done))
	}
	return failed
}

// removeBatches is RemoveMany for locations that are all in one scope.
func (s *Stores) removeBatches(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
	failed := map[string]error{}
	b, err := s.bucket(ctx, locations[0])
	if err != nil {
		for _, location := range locations {
			failed[location] = err
			done()
		}
		return failed
	}

	if parallel == 0 {
		parallel = parallelBatches
		if b.BatchSize() == 1 {
			parallel = parallelDeletes
		}
	}

	var (
		g  errgroup.Group
		mu sync.Mutex
	)
	g.SetLimit(parallel)
	for batch := range slices.Chunk(locations, b.BatchSize()) {
		g.Go(func() error {
			errs := removeBatch(ctx, b, batch)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(failed, errs)
			for range batch {
				done()
			}
			return nil
		})
	}
	_ = g.Wait() // The errors are in failed.
	return failed
}

// removeBatch deletes locations of one bucket together, and returns the errors by location.
func removeBatch(ctx context.Context, b object.Bucket, locations []string) map[string]error {
	failed := map[string]error{}
	byKey := make(map[string]string, len(locations))
	for _, location := range locations {
		key, err := keyOf(location)
		if err != nil {
			failed[location] = err
			continue
		}
		byKey[key] = location
	}

	keys := slices.Sorted(maps.Keys(byKey))
	for key, err := range b.Delete(ctx, keys) {
		failed[byKey[key]] = err
	}
	return failed
}
