package orphans

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A FileList calls visit for each file that it names, with the time of its last modification.
type FileList = func(visit func(location string, modified time.Time) error) error

// A listing has the files in the directories that are searched for orphans.
type listing struct {
	files *cleanup.Set[cleanup.Listed]
	// considered counts the files that Options.Only does not leave out.
	considered int
	// ignored are the paths of Options.Only that are not among the files.
	ignored Sample
}

// list lists the roots, even if only names the files to consider. A named file that the listing
// lacks may lie outside the roots or behind a link, and a listed file that is not named may be
// another table's metadata. Neither could be seen without the listing.
func list(
	ctx context.Context, t *loaded.Table, paths *fileio.Resolver, roots []string, only FileList,
) (listing, error) {
	if only != nil {
		return listOnly(ctx, t, paths, roots, only)
	}

	hidden := cleanup.Hidden(t.Metadata())
	skip := func(name string) bool { return hidden(name) && !cleanup.IsFormatDir(name) }
	listed := cleanup.NewSetBuilder(paths, compareListed)
	defer listed.Close()
	add := func(f fileio.Info) error { return listed.Add(f.Location, cleanup.Listed{Info: f}) }
	if err := walkRoots(ctx, t, roots, skip, add); err != nil {
		return listing{}, err
	}
	files, err := listed.Set(ctx)
	if err != nil {
		return listing{}, err
	}
	return listing{files: files, considered: files.Len()}, nil
}

func compareListed(a, b *cleanup.Listed) int { return strings.Compare(a.Location, b.Location) }

// walkRoots visits the files below the roots. It refuses if another format's metadata is among them.
func walkRoots(
	ctx context.Context, t *loaded.Table, roots []string, skip func(string) bool, visit func(fileio.Info) error,
) error {
	for _, root := range roots {
		err := t.State.Files.Walk(ctx, root, skip, func(f fileio.Info) error {
			if err := cleanup.CheckListedFormat(f.Location); err != nil {
				return err
			}
			return visit(f)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A mention is a file as the listing has it, or as Options.Only names it.
type mention struct {
	fileio.Info
	Named bool
}

// compareMentions keeps each time that is given for a named file, the latest first.
func compareMentions(a, b *mention) int {
	switch {
	case a.Named && b.Named:
		return cmp.Or(strings.Compare(a.Location, b.Location), b.Modified.Compare(a.Modified))
	case a.Named:
		return 1
	case b.Named:
		return -1
	}
	return strings.Compare(a.Location, b.Location)
}

// listOnly gives the named files the given times of modification, and spares all others.
func listOnly(
	ctx context.Context, t *loaded.Table, paths *fileio.Resolver, roots []string, only FileList,
) (listing, error) {
	mentions := cleanup.NewSetBuilder(paths, compareMentions)
	defer mentions.Close()
	err := only(func(location string, modified time.Time) error {
		return mentions.Add(location, mention{Info: fileio.Info{Location: location, Modified: modified}, Named: true})
	})
	if err != nil {
		return listing{}, err
	}
	add := func(f fileio.Info) error { return mentions.Add(f.Location, mention{Info: f}) }
	if err := walkRoots(ctx, t, roots, cleanup.IsTrash, add); err != nil {
		return listing{}, err
	}
	byFile, err := mentions.Set(ctx)
	if err != nil {
		return listing{}, err
	}
	defer byFile.Close()

	var l listing
	listed := cleanup.NewSetBuilder(paths, compareListed)
	defer listed.Close()
	err = byFile.EachFile(ctx, func(mentions []mention) error {
		for _, f := range l.restrict(paths, mentions) {
			if err := listed.Add(f.Location, f); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return listing{}, err
	}
	l.files, err = listed.Set(ctx)
	return l, err
}

// restrict returns the listed files among the mentions of one file. There can be several,
// since a bucket may hold both a//b and a/b. The mentions are in the order of compareMentions.
func (l *listing) restrict(paths *fileio.Resolver, mentions []mention) []cleanup.Listed {
	var files []cleanup.Listed
	for i, m := range mentions {
		if !m.Named {
			files = append(files, cleanup.Listed{Info: m.Info, Spared: true})
			continue
		}
		if i > 0 && mentions[i-1].Named && mentions[i-1].Location == m.Location {
			continue // This is an earlier time for the same spelling.
		}

		exact := paths.Exact(m.Location)
		at := slices.IndexFunc(files, func(f cleanup.Listed) bool { return paths.Exact(f.Location) == exact })
		if at < 0 || !path.IsAbs(fileio.Parse(m.Location).Path) {
			l.ignored.add(m.Location)
			continue
		}
		// A file that is named in several spellings takes the latest of their times.
		f := &files[at]
		if f.Spared {
			l.considered++
		}
		if f.Spared || m.Modified.After(f.Modified) {
			f.Modified = m.Modified
			f.Spared = false
		}
	}
	return files
}
