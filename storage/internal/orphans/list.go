package orphans

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A listing has the files in the directories that are searched for orphans.
type listing struct {
	files []fileio.Info
	// spared has the locations of the files that Options.Only leaves out.
	spared map[string]bool
	// ignored has the paths of Options.Only that are not among the files.
	ignored []string
}

// list lists the roots, even if only names the files to consider. A named file that the listing
// lacks may lie outside the roots or behind a link, and a listed file that is not named may be
// another table's metadata. Neither could be seen without the listing.
func list(ctx context.Context, t *loaded.Table, roots []string, only map[string]time.Time) (listing, error) {
	hidden := cleanup.Hidden(t.Metadata())
	skip := func(name string) bool { return hidden(name) && !cleanup.IsFormatDir(name) }
	if only != nil {
		skip = cleanup.IsTrash
	}

	var l listing
	for _, root := range roots {
		files, err := t.State.Files.List(ctx, root, skip)
		if err != nil {
			return listing{}, err
		}
		l.files = append(l.files, files...)
	}
	if err := cleanup.CheckListedFormats(l.files); err != nil {
		return listing{}, err
	}

	if only != nil {
		l.restrictTo(only)
	}
	return l, nil
}

// restrictTo gives the named files the given times of modification, and spares all others.
func (l *listing) restrictTo(only map[string]time.Time) {
	var paths fileio.Resolver
	byURI := make(map[fileio.URI]*fileio.Info, len(l.files))
	l.spared = make(map[string]bool, len(l.files))
	for i, f := range l.files {
		byURI[paths.Exact(f.Location)] = &l.files[i]
		l.spared[f.Location] = true
	}

	for location, modified := range only {
		f := byURI[paths.Exact(location)]
		if f == nil || !path.IsAbs(fileio.Parse(location).Path) {
			l.ignored = append(l.ignored, location)
			continue
		}
		// A file that is named in several spellings takes the latest of their times.
		firstSpelling := l.spared[f.Location]
		if firstSpelling || modified.After(f.Modified) {
			f.Modified = modified
			delete(l.spared, f.Location)
		}
	}
	slices.Sort(l.ignored)
}
