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
	dir  string // that holds the format's metadata
	file string // that must be in dir, if the name of dir alone proves nothing
}

var formats = []format{
	{name: "Delta Lake", dir: "_delta_log"},
	{name: "Hudi", dir: ".hoodie"},
	{name: "Paimon", dir: "schema", file: "schema-0"},
}

// IsFormatDir reports whether a directory of this name may hold another format's metadata.
func IsFormatDir(name string) bool {
	return slices.ContainsFunc(formats, func(f format) bool { return f.dir == name })
}

// CheckListedFormats refuses a listing that has another format's metadata in it.
func CheckListedFormats(listed []fileio.Info) error {
	for _, f := range formats {
		marker := "/" + f.dir + "/" + f.file
		for _, file := range listed {
			if folder, _, found := strings.Cut(file.Location, marker); found {
				return f.refusal(folder)
			}
		}
	}
	return nil
}

func (f format) refusal(folder string) error {
	return fault.Errorf(fault.ErrRefused, "%s is also a %s table, which may need files that Iceberg does not, so none may be deleted; "+
		"clean up with %[2]s, or move its folder %s away if nothing reads it any more", folder, f.name, f.dir)
}

// A probe is a look for one format in one folder.
type probe struct {
	format
	folder string
	// optional is set for a folder that is not the table's, and that its credentials may not cover.
	optional bool
}

// CheckFormats refuses if another format has a table at the location or the data directory,
// or around one of the further directories.
func (g Guard) CheckFormats(ctx context.Context, further ...string) error {
	location := g.Table.Metadata.Location()
	// S3 Tables keeps nothing but Iceberg tables, in buckets that cannot be listed.
	if server, served := g.Catalog.(catalog.Server); served && server.Owns(location) {
		return nil
	}
	var probes []probe
	for _, folder := range candidateFolders(location, append([]string{naming.DataDir(g.Table.Metadata)}, further...)) {
		for _, f := range formats {
			probes = append(probes, probe{format: f, folder: folder, optional: folder != location})
		}
	}
	look := func(ctx context.Context, p probe) (bool, error) { return p.run(ctx, g.Table.Files) }
	for a := range catalog.Ask(ctx, probes, look) {
		if errors.Is(a.Err, fs.ErrPermission) {
			return fault.Errorf(fault.ErrRefused, "cannot tell whether another table format shares the files of %s; allow Sinter to list its location: %w", g.Table.Name, a.Err)
		}
		if a.Err != nil {
			return fmt.Errorf("look for a %s table in %s: %w", a.Of.name, a.Of.folder, a.Err)
		}
		if a.Value {
			return a.Of.refusal(a.Of.folder)
		}
	}
	return nil
}

// candidateFolders returns a table's location, the directories, and those above them: as far as the
// location for one inside it, and else to the top. No table begins at a partition's directory.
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
			if !strings.Contains(path.Base(u.Path), "=") {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// upwards yields a directory and those above it, short of the root of its disk or bucket.
func upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		dir := strings.TrimRight(dir, "/")
		for strings.HasPrefix(fileio.Parse(dir).Path, "/") && fileio.Parse(dir).Path != "/" && yield(dir) {
			dir = strings.TrimRight(dir[:strings.LastIndex(dir, "/")], "/")
		}
	}
}

func (p probe) run(ctx context.Context, files fileio.FS) (found bool, _ error) {
	skip := func(name string) bool { return p.file != "" && name != p.file }
	listed, err := files.List(ctx, fileio.Join(p.folder, p.dir), skip)
	if errors.Is(err, syscall.ENOTDIR) || p.optional && errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return len(listed) > 0, err
}
