package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

// A fileSet is the files that a job starts from, or leaves behind.
type fileSet struct {
	paths []string
	bytes int64
}

func (f *fileSet) add(path string, size int64) {
	f.paths = append(f.paths, path)
	f.bytes += size
}

// countNamed counts the files whose names start with prefix.
func (f fileSet) countNamed(prefix string) int {
	n := 0
	for _, path := range f.paths {
		if strings.HasPrefix(filepath.Base(path), prefix) {
			n++
		}
	}
	return n
}

func (f fileSet) String() string {
	if len(f.paths) == 1 {
		return fmt.Sprintf("1 file, %.1f MB", float64(f.bytes)/1e6)
	}
	return fmt.Sprintf("%d files, %.1f MB", len(f.paths), float64(f.bytes)/1e6)
}

// load reads a table's current metadata.
func (b *bench) load(ctx context.Context, name string) (*table.Table, error) {
	location, err := b.warehouse.MetadataLocation(ctx, name)
	if err != nil {
		return nil, err
	}
	return table.NewFromLocation(ctx, table.Identifier{name}, location, io.LoadFSFunc(nil, location), nil)
}

// dataFiles lists a table's live data files.
func (b *bench) dataFiles(ctx context.Context, name string) (fileSet, error) {
	t, err := b.load(ctx, name)
	if err != nil {
		return fileSet{}, err
	}
	manifests, err := t.CurrentSnapshot().Manifests(io.LocalFS{})
	if err != nil {
		return fileSet{}, err
	}

	const onlyLive = true
	var files fileSet
	for _, manifest := range manifests {
		for entry, err := range manifest.Entries(io.LocalFS{}, onlyLive) {
			if err != nil {
				return fileSet{}, err
			}
			if file := entry.DataFile(); file.ContentType() == iceberg.EntryContentData {
				files.add(file.FilePath(), file.FileSizeBytes())
			}
		}
	}
	return files, nil
}

// files lists what a workload works on: the table's live data files for a rewrite,
// and everything in its folder for any other job.
func (b *bench) files(ctx context.Context, w workload) (fileSet, error) {
	if w.job.rewrites() {
		return b.dataFiles(ctx, w.input.table)
	}
	return filesUnder(b.warehouse.Dir(w.input.table))
}

// filesUnder lists the files below a folder. It leaves out hidden ones, which are Hadoop's checksums.
func filesUnder(dir string) (fileSet, error) {
	var files fileSet
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		files.add(path, info.Size())
		return nil
	})
	return files, err
}

// linkInto makes hard links to the files in a folder, where they outlast the table's next restore.
func (f fileSet) linkInto(dir string) (fileSet, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fileSet{}, err
	}
	links := fileSet{bytes: f.bytes}
	for i, path := range f.paths {
		link := filepath.Join(dir, strconv.Itoa(i)+".parquet")
		if err := os.Link(strings.TrimPrefix(path, "file:"), link); err != nil {
			return fileSet{}, err
		}
		links.paths = append(links.paths, link)
	}
	return links, nil
}
