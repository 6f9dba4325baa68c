package storage

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// DataDir returns the directory below which the table's data files are written.
func (t *Table) DataDir() string { return naming.DataDir(t.Metadata()) }

// Holds reports whether a location is the table's own, or lies below that.
func (t *Table) Holds(location string) bool {
	return fileio.Parse(t.Metadata().Location()).Contains(fileio.Parse(location))
}

// PartitionPath returns the file's partition as Java spells its directory, such as "day=2024-05-01/city=a+b".
func (f *File) PartitionPath() string { return f.file.Partition.Path() }

// ModifiedTimes returns the time that the store has for each of some files. It lists each of their directories once.
func (t *Table) ModifiedTimes(ctx context.Context, files []*File) ([]time.Time, error) {
	byDir := map[string]map[string]int{} // the index of each file, by its directory and its name
	for i, f := range files {
		dir, name := path.Split(f.Path)
		if byDir[dir] == nil {
			byDir[dir] = map[string]int{}
		}
		byDir[dir][name] = i
	}

	const listers = 16
	times := make([]time.Time, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(listers)
	for dir, wanted := range byDir {
		isOther := func(name string) bool {
			_, ok := wanted[name]
			return !ok
		}
		group.Go(func() error {
			return t.loaded.State.Files.Walk(ctx, strings.TrimSuffix(dir, "/"), isOther, func(info fileio.Info) error {
				if i, ok := wanted[path.Base(info.Location)]; ok {
					times[i] = info.Modified
				}
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, modified := range times {
		if modified.IsZero() {
			return nil, fmt.Errorf("find the time of %s: %w", files[i].Path, fs.ErrNotExist)
		}
	}
	return times, nil
}

// NewestMetadata returns the metadata file with the highest number in a directory.
func (c *Catalog) NewestMetadata(ctx context.Context, dir string) (string, error) {
	return c.warehouse.NewestMetadata(ctx, dir)
}
