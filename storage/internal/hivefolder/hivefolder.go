// Package hivefolder lists folders that are laid out as Hive's tables are, with a
// level of name=value directories for each partition column:
//
//	events/day=2024-05-01/region=eu/part-0.parquet
//
// An import takes each file's partition values from those directories.
package hivefolder

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Null is the partition value that stands for NULL.
const Null = "__HIVE_DEFAULT_PARTITION__"

// A Folder is the files of a table.
type Folder struct {
	Columns []string // the partition columns, outermost first
	Files   []File
	// Strays lie below a directory that is not name=value, and so in no partition.
	Strays []fileio.Info
}

// A File has a value for each partition column.
type File struct {
	fileio.Info
	Values []string
}

// Read lists a folder, or takes a single file as one.
func Read(ctx context.Context, files fileio.FS, location string) (Folder, error) {
	return read(ctx, files, location, parsePartition)
}

// ReadFlat is like Read for a folder without partitions. The files in its directories are strays, unless nested is set.
func ReadFlat(ctx context.Context, files fileio.FS, location string, nested bool) (Folder, error) {
	return read(ctx, files, location, func(relative string) (columns, values []string, ok bool) {
		return nil, nil, nested || !strings.Contains(strings.TrimPrefix(relative, "/"), "/")
	})
}

// A layout finds a file's partition in its path below the folder. It reports false for a stray.
type layout func(relative string) (columns, values []string, ok bool)

func read(ctx context.Context, files fileio.FS, location string, partitionOf layout) (Folder, error) {
	listed, err := fileio.List(ctx, files, location, hidden)
	if errors.Is(err, syscall.ENOTDIR) {
		return readSingle(ctx, files, location, true)
	}
	if err != nil {
		return Folder{}, err
	}
	if len(listed) == 0 {
		// An object store lists nothing for a file, where a disk would say that it is no directory.
		return readSingle(ctx, files, location, fileio.Remote(location))
	}

	var folder Folder
	dir := fileio.Parse(location)
	for _, f := range listed {
		relative := strings.TrimPrefix(fileio.Parse(f.Location).Path, dir.Path)
		columns, values, ok := partitionOf(relative)
		if !ok {
			folder.Strays = append(folder.Strays, f)
			continue
		}

		if len(folder.Files) == 0 {
			folder.Columns = columns
		} else if !slices.EqualFunc(columns, folder.Columns, strings.EqualFold) {
			return Folder{}, fault.Errorf(fault.ErrInvalid, "%s and %s are not partitioned by the same columns; "+
				"move one away, or give a folder that has only one layout", folder.Files[0].Location, f.Location)
		}
		folder.Files = append(folder.Files, File{Info: f, Values: values})
	}
	return folder, nil
}

// readSingle reads a location that lists no files. That is a file itself, or an empty directory.
func readSingle(ctx context.Context, files fileio.FS, location string, mayBeFile bool) (Folder, error) {
	f, err := files.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return Folder{}, fault.Errorf(fault.ErrInvalid, "there is no folder or file %s", location)
	}
	if err != nil {
		return Folder{}, err
	}

	remote := fileio.Remote(location)
	// An object whose key ends in "/" stands for a directory.
	directoryMarker := remote && strings.HasSuffix(location, "/")
	if !mayBeFile || directoryMarker {
		return Folder{}, f.Close()
	}
	if !remote {
		location = fileio.Parse(location).String()
	}
	only := File{Info: fileio.Info{Location: location, Size: f.Size()}}
	return Folder{Files: []File{only}}, f.Close()
}

// hidden picks out markers, checksums and the work in progress of Hadoop's writers.
func hidden(name string) bool {
	marker := strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	return marker || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "._COPYING_")
}

// parsePartition reads the directories of a file's path within the folder. It reports
// false if one of them is not name=value.
func parsePartition(relative string) (columns, values []string, ok bool) {
	parts := strings.Split(strings.TrimPrefix(relative, "/"), "/")
	for _, dir := range parts[:len(parts)-1] {
		column, value, found := strings.Cut(dir, "=")
		if !found || column == "" {
			return nil, nil, false
		}
		columns = append(columns, unescape(column))
		values = append(values, unescape(value))
	}
	return columns, values, true
}

var escape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// unescape follows Hive's rules, which differ from a URL's: "+" and a stray "%" stand for themselves.
func unescape(s string) string {
	return escape.ReplaceAllStringFunc(s, func(code string) string {
		b, _ := hex.DecodeString(code[1:]) // The pattern admits only hexadecimal digits.
		return string(b)
	})
}
