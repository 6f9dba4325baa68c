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

// A fileSet is what a job starts from or leaves.
type fileSet struct {
	paths []string
	bytes int64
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
func (b *bench) dataFiles(ctx context.Context, name string) (files fileSet, _ error) {
	t, err := b.load(ctx, name)
	if err != nil {
		return files, err
	}
	manifests, err := t.CurrentSnapshot().Manifests(io.LocalFS{})
	if err != nil {
		return files, err
	}
	for _, manifest := range manifests {
		for entry, err := range manifest.Entries(io.LocalFS{}, true) {
			if err != nil {
				return files, err
			}
			if file := entry.DataFile(); file.ContentType() == iceberg.EntryContentData {
				files.paths = append(files.paths, file.FilePath())
				files.bytes = files.bytes + file.FileSizeBytes()
			}
		}
	}
	return files, nil
}

// files lists a table's live data files for a rewrite, and all in its folder for a cleanup.
func (b *bench) files(ctx context.Context, w workload) (fileSet, error) {
	if w.job.rewrites() {
		return b.dataFiles(ctx, w.input.table)
	}
	return filesUnder(b.warehouse.Dir(w.input.table))
}

// filesUnder leaves out hidden files, which are Hadoop's checksums.
func filesUnder(dir string) (files fileSet, _ error) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files.paths = append(files.paths, path)
			files.bytes = files.bytes + info.Size()
		}
		return err
	})
	return files, err
}

// linkInto keeps the files beyond the table's next restore.
func (f fileSet) linkInto(dir string) (fileSet, error) {
	links := fileSet{bytes: f.bytes}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return links, err
	}
	for i, path := range f.paths {
		links.paths = append(links.paths, filepath.Join(dir, strconv.Itoa(i)+".parquet"))
		if err := os.Link(strings.TrimPrefix(path, "file:"), links.paths[i]); err != nil {
			return links, err
		}
	}
	return links, nil
}
