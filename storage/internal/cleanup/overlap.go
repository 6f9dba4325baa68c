package cleanup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/layout"
)

// CheckOverlap refuses a directory that holds, or lies in, the files of another
// table of the catalog, or that holds the catalog itself. Its error says that
// nothing was done, such as "removed".
func CheckOverlap(ctx context.Context, cat catalog.Catalog, own catalog.Name, dir, done string) error {
	var paths fileio.Resolver
	root := paths.Dir(dir)
	if file := cat.File(); file != "" && root.Contains(paths.Dir(file)) {
		return fault.Errorf(fault.ErrRefused, "%s holds the catalog, %s, so nothing was %s; give a location that only %s uses", dir, file, done, own)
	}
	for other, err := range cat.Others(ctx, own) {
		var dirs []string
		switch {
		case err == nil:
			dirs = []string{other.Metadata.Location(), layout.DataDir(other.Metadata), catalog.MetadataDir(other.Metadata)}
		case other.Location != "" && errors.Is(err, fs.ErrNotExist):
			// The table's files are gone, or soon will be. All that is known of it is where it was.
			dirs = []string{path.Dir(path.Dir(fileio.Parse(other.Location).Path))}
		case other.Location != "" && errors.Is(err, fault.ErrUnsupported):
			continue // It is on a store that dir is not.
		default:
			return fault.Errorf(fault.ErrRefused, "cannot tell whether another table has files in %s, so nothing was %s; repair or drop that table: %w", dir, done, err)
		}
		for _, theirs := range dirs {
			if u := paths.Dir(theirs); root.Contains(u) || u.Contains(root) {
				return fault.Errorf(fault.ErrRefused, "%s overlaps %s, where table %s keeps files, so nothing was %s; give a location that only %s uses",
					dir, theirs, other.Name, done, own)
			}
		}
	}
	return nil
}

// CheckForeign refuses unreferenced files among which is the metadata of another
// table, which some other catalog may know.
func CheckForeign(ctx context.Context, files fileio.FS, own table.Metadata, unreferenced []fileio.Info) error {
	var paths fileio.Resolver
	ownDir := paths.Dir(catalog.MetadataDir(own))
	for _, f := range unreferenced {
		if !strings.HasSuffix(f.Location, ".metadata.json") && !strings.HasSuffix(f.Location, ".metadata.json.gz") {
			continue
		}
		data, err := catalog.ReadJSON(ctx, files, f.Location)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrDamaged) {
			return err
		}
		// A file without an id is a torn write or litter. It cannot be a live table's.
		id, location := identify(data)
		ours := strings.EqualFold(id, own.TableUUID().String())
		// A copy of the table has its id, but a metadata directory of its own.
		copied := ours && !ownDir.Contains(paths.File(f.Location)) && paths.Dir(location) != paths.Dir(own.Location())
		if id != "" && !ours || copied {
			return fault.Errorf(fault.ErrRefused, "%s is the metadata of another table (uuid %s, at %s), so nothing was removed; move that table away, or delete its metadata files if it is dead",
				f.Location, id, location)
		}
	}
	return nil
}

// identify reads a table's id and location, which writers put near the start.
func identify(data []byte) (id, location string) {
	d := json.NewDecoder(bytes.NewReader(data))
	if _, err := d.Token(); err != nil {
		return "", ""
	}
	for id == "" || location == "" {
		key, err := d.Token()
		if err != nil {
			break
		}
		var into any = new(json.RawMessage)
		switch key {
		case "table-uuid", "view-uuid":
			into = &id
		case "location":
			into = &location
		}
		if d.Decode(into) != nil {
			break
		}
	}
	return id, location
}
