package stores

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A batch of deletes counts for each of its keys against the store's rate limit, so few run at once.
const parallelBatches, parallelDeletes = 4, 32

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

// A scope is the objects that one request may name.
type scope struct {
	root  string
	grant *object.Grant
}

func (t *term) scope(location string) scope {
	root, _ := fileio.Split(location)
	return scope{root, t.grant(location)}
}

// RemoveMany implements fileio.FS.
func (s *Stores) RemoveMany(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
	var local []string
	remote := map[scope][]string{}
	t := s.leases.current.Load()
	for _, location := range locations {
		if fileio.Remote(location) {
			in := t.scope(location)
			remote[in] = append(remote[in], location)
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

// removeBatches takes locations of one scope.
func (s *Stores) removeBatches(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
	var (
		g      errgroup.Group
		mu     sync.Mutex
		failed = map[string]error{}
	)
	b, _, err := s.bucket(ctx, locations[0])
	if err != nil {
		for _, location := range locations {
			failed[location] = err
			done()
		}
		return failed
	}
	if b.BatchSize() == 1 {
		parallel = cmp.Or(parallel, parallelDeletes)
	}
	g.SetLimit(cmp.Or(parallel, parallelBatches))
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

func removeBatch(ctx context.Context, b object.Bucket, locations []string) map[string]error {
	failed := map[string]error{}
	byKey := make(map[string]string, len(locations))
	for _, location := range locations {
		if key, err := keyOf(location); err != nil {
			failed[location] = err
		} else {
			byKey[key] = location
		}
	}
	for key, err := range b.Delete(ctx, slices.Sorted(maps.Keys(byKey))) {
		failed[byKey[key]] = err
	}
	return failed
}

// Move implements fileio.FS. Unless both ends are local, it copies and then removes.
func (s *Stores) Move(ctx context.Context, from, to string) error {
	if !fileio.Remote(from) && !fileio.Remote(to) {
		return s.local.Move(ctx, from, to)
	}
	copyFile := s.copyThrough
	if t := s.leases.current.Load(); t.scope(from) == t.scope(to) {
		copyFile = s.copyWithin
	}
	if err := copyFile(ctx, from, to); err != nil {
		return err
	}
	return s.Remove(ctx, from)
}

func (s *Stores) copyWithin(ctx context.Context, from, to string) error {
	b, source, errFrom := s.object(ctx, from)
	target, errTo := keyOf(to)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return err
	}
	return b.Copy(ctx, source, target)
}

// copyThrough copies between stores, buckets or credentials, by way of this process.
func (s *Stores) copyThrough(ctx context.Context, from, to string) error {
	if there, err := s.Open(ctx, to); err == nil {
		return errors.Join(object.Taken(to), there.Close())
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	source, err := s.Open(ctx, from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := s.Create(ctx, to)
	if err != nil {
		return err
	}
	defer target.Abort()
	_, err = io.CopyBuffer(target, io.NewSectionReader(source, 0, source.Size()), make([]byte, min(source.Size()+1, 1<<20)))
	if err == nil {
		err = target.Close()
	}
	if err != nil && !fileio.Remote(to) {
		err = errors.Join(err, s.local.Remove(context.WithoutCancel(ctx), to))
	}
	return err
}
