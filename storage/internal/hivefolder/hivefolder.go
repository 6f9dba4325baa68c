// Package hivefolder reads folders that are laid out as Hive's tables are, with a
// level of name=value directories for each partition column.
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

// Null is the value that stands for NULL.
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
func Read(ctx context.Context, files fileio.FS, location string) (folder Folder, _ error) {
	listed, err := files.List(ctx, location, hidden)
	if errors.Is(err, syscall.ENOTDIR) || err == nil && len(listed) == 0 {
		return readOther(ctx, files, location, err != nil || fileio.Remote(location))
	} else if err != nil {
		return folder, err
	}
	dir := fileio.Parse(location)
	for _, f := range listed {
		columns, values, ok := split(strings.TrimPrefix(fileio.Parse(f.Location).Path, dir.Path))
		switch {
		case !ok:
			folder.Strays = append(folder.Strays, f)
			continue
		case len(folder.Files) == 0:
			folder.Columns = columns
		case !slices.EqualFunc(columns, folder.Columns, strings.EqualFold):
			return Folder{}, fault.Errorf(fault.ErrInvalid, "%s and %s are not partitioned by the same columns; move one away, or give a folder that has only one layout",
				folder.Files[0].Location, f.Location)
		}
		folder.Files = append(folder.Files, File{Info: f, Values: values})
	}
	return folder, nil
}

// readOther looks at a location that lists no files: a file itself, or else an empty directory.
func readOther(ctx context.Context, files fileio.FS, location string, isFile bool) (Folder, error) {
	f, err := files.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return Folder{}, fault.Errorf(fault.ErrInvalid, "there is no folder or file %s", location)
	} else if err != nil {
		return Folder{}, err
	}
	if !isFile || strings.HasSuffix(location, "/") && fileio.Remote(location) {
		return Folder{}, f.Close()
	}
	if !fileio.Remote(location) {
		location = fileio.Parse(location).String()
	}
	return Folder{Files: []File{{Info: fileio.Info{Location: location, Size: f.Size()}}}}, f.Close()
}

// hidden picks out markers, checksums and the work in progress of Hadoop's writers.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") || strings.HasSuffix(name, "._COPYING_")
}

// split reads the directories of a file's path within the folder.
func split(path string) (columns, values []string, ok bool) {
	parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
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

// unescape differs from a URL's rules: "+" and a stray "%" stand for themselves.
func unescape(s string) string {
	return escape.ReplaceAllStringFunc(s, func(code string) string {
		b, _ := hex.DecodeString(code[1:]) // The pattern admits nothing else.
		return string(b)
	})
}
