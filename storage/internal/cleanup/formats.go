package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// A format is another table format that can keep its metadata in an Iceberg table's
// folder, and share the data files. UniForm and XTable set tables up that way.
type format struct {
	name string
	dir  string // the directory that holds the format's metadata
	file string // a file that must be in dir, if the name of dir alone proves nothing
}

var formats = []format{
	{name: "Delta Lake", dir: "_delta_log"},
	{name: "Hudi", dir: ".hoodie"},
	{name: "Paimon", dir: "schema", file: "schema-0"},
}

func (f format) refusal(folder string) error {
	return fault.Errorf(fault.ErrRefused,
		"%s is also a %s table, which may need files that Iceberg does not, so none may be deleted; "+
			"clean up with %[2]s, or move its folder %s away if nothing reads it any more", folder, f.name, f.dir)
}

// IsFormatDir reports whether a directory of this name may hold another format's metadata.
func IsFormatDir(name string) bool {
	return slices.ContainsFunc(formats, func(f format) bool { return f.dir == name })
}

// CheckListedFormat refuses a listed file that is part of another format's metadata.
func CheckListedFormat(location string) error {
	for _, f := range formats {
		if folder, _, found := strings.Cut(location, "/"+f.dir+"/"+f.file); found {
			return f.refusal(folder)
		}
	}
	return nil
}

// CheckFormats refuses if another format has a table at the table's location, or at or
// above its data directory or one of the further directories.
func (g Guard) CheckFormats(ctx context.Context, further ...string) error {
	location := g.Table.Metadata.Location()
	// S3 Tables keeps nothing but Iceberg tables, in buckets that cannot be listed.
	if server, served := g.Catalog.(catalog.Server); served && server.Owns(location) {
		return nil
	}

	dirs := append([]string{naming.DataDir(g.Table.Metadata)}, further...)
	var probes []probe
	for _, folder := range candidateFolders(location, dirs) {
		for _, f := range formats {
			probes = append(probes, probe{format: f, folder: folder, optional: folder != location})
		}
	}

	run := func(ctx context.Context, p probe) (bool, error) { return p.run(ctx, g.Table.Files) }
	for answer := range catalog.Ask(ctx, probes, run) {
		p := answer.Of
		switch {
		case errors.Is(answer.Err, fs.ErrPermission):
			return fault.Errorf(fault.ErrRefused, "cannot tell whether another table format shares the files of %s; "+
				"allow Sinter to list its location: %w", g.Table.Name, answer.Err)
		case answer.Err != nil:
			return fmt.Errorf("look for a %s table in %s: %w", p.name, p.folder, answer.Err)
		case answer.Value:
			return p.refusal(p.folder)
		}
	}
	return nil
}

// A probe looks for one format in one folder.
type probe struct {
	format
	folder string
	// optional is set for a folder that is not the table's, and that its credentials may not cover.
	optional bool
}

// run reports whether the format has a table in the folder.
func (p probe) run(ctx context.Context, files fileio.FS) (bool, error) {
	skip := func(name string) bool { return p.file != "" && name != p.file }
	found, err := fileio.HoldsFiles(ctx, files, fileio.Join(p.folder, p.dir), skip)
	if errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	if p.optional && errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return found, err
}

// candidateFolders returns the folders at which another format's table might begin: the
// table's location, each of dirs, and the folders above those. For a directory inside the
// location that means up to the location, and for any other up to the top.
func candidateFolders(location string, dirs []string) []string {
	folders := []string{location}
	seen := map[fileio.URI]bool{fileio.Parse(location): true}
	for _, dir := range dirs {
		for folder := range upwards(dir) {
			u := fileio.Parse(folder)
			if seen[u] {
				break
			}
			seen[u] = true

			// No table begins at a partition's name=value directory.
			if !strings.Contains(path.Base(u.Path), "=") {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// upwards yields a directory and those above it, short of the root of its disk or bucket.
func upwards(start string) iter.Seq[string] {
	return func(yield func(string) bool) {
		dir := strings.TrimRight(start, "/")
		for isBelowRoot(dir) {
			if !yield(dir) {
				return
			}
			parent := dir[:strings.LastIndex(dir, "/")]
			dir = strings.TrimRight(parent, "/")
		}
	}
}

func isBelowRoot(dir string) bool {
	p := fileio.Parse(dir).Path
	return strings.HasPrefix(p, "/") && p != "/"
}
