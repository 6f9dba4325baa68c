package cleanup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// In a Hadoop catalog a table's metadata files are v1.metadata.json, v2.metadata.json and
// so on. Java finds the newest by counting up to the first number that has no file. It
// starts from the number in a hint file or, during a commit, from the version that it
// loaded. If it met a gap in the numbers it would commit into that gap, and the commit
// would be lost. This file keeps the removal of old versions from opening such a gap.

// longestCommit is a generous bound on one of Java's attempts to commit.
const longestCommit = time.Hour

func inHadoopCatalog(state catalog.State) bool { return catalog.FolderVersion(state.Location) >= 0 }

// versionsJavaNeeds returns a test for the metadata files that Java may yet count through:
// those from the hint on, and those so new that a commit under way may have begun before them.
func versionsJavaNeeds(ctx context.Context, state catalog.State) (func(fileio.Info) bool, error) {
	if !inHadoopCatalog(state) {
		return func(fileio.Info) bool { return false }, nil
	}

	first := catalog.FolderVersion(state.Location)
	text, err := state.Files.Read(ctx, beside(state.Location, catalog.HintFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if hint, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		first = min(first, hint)
	}

	return func(f fileio.Info) bool {
		version := catalog.FolderVersion(f.Location)
		if version < 0 {
			return false
		}
		return version >= first || time.Since(f.Modified) < longestCommit
	}, nil
}

// beside returns the location of a name in the directory of a file.
func beside(file, name string) string { return strings.TrimSuffix(file, path.Base(file)) + name }

// Gapless makes remove take the versions of a table in a Hadoop catalog one by one, from the oldest
// up, and none while the version before it exists. For any other table it returns remove as it is.
// Where the versions come in several calls, the older ones must come first.
func Gapless(state catalog.State, remove Remover) Remover {
	if !inHadoopCatalog(state) {
		return remove
	}
	return func(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
		versions, others := splitVersions(locations)
		failed := map[string]error{}
		maps.Copy(failed, remove(ctx, others, parallel, done))

		for _, location := range versions {
			if err := checkOldest(ctx, state.Files, location); err != nil {
				failed[location] = err
				done()
				continue
			}
			maps.Copy(failed, remove(ctx, []string{location}, 1, done))
		}
		return failed
	}
}

// splitVersions returns the numbered metadata files among locations, oldest first, and the other files.
func splitVersions(locations []string) (versions, others []string) {
	for _, location := range locations {
		if catalog.FolderVersion(location) >= 0 {
			versions = append(versions, location)
		} else {
			others = append(others, location)
		}
	}
	slices.SortStableFunc(versions, func(a, b string) int {
		return cmp.Compare(catalog.FolderVersion(a), catalog.FolderVersion(b))
	})
	return versions, others
}

// checkOldest refuses a numbered metadata file if the version before it exists.
func checkOldest(ctx context.Context, files fileio.FS, location string) error {
	previous := "v" + strconv.Itoa(catalog.FolderVersion(location)-1)
	for _, extension := range catalog.FolderExtensions {
		before := beside(location, previous+extension)
		exists, err := Exists(ctx, files, before)
		if exists {
			return fault.Errorf(fault.ErrRefused,
				"it stays until %s is gone, since Java would commit into a gap between the versions", before)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// TrimVersions removes the versions that have left the metadata log of a table in a
// Hadoop catalog, as far as Java can do without them. A later call takes the rest.
func TrimVersions(ctx context.Context, state catalog.State) error {
	oldestLogged := catalog.FolderVersion(state.Location)
	for entry := range state.Metadata.PreviousFiles() {
		if version := catalog.FolderVersion(entry.MetadataFile); version >= 0 {
			oldestLogged = min(oldestLogged, version)
		}
	}

	skip := func(name string) bool {
		version := catalog.FolderVersion(name)
		return version < 0 || version >= oldestLogged
	}
	listed, err := fileio.List(ctx, state.Files, beside(state.Location, ""), skip)
	if err != nil {
		return err
	}
	javaNeeds, err := versionsJavaNeeds(ctx, state)
	if err != nil {
		return err
	}

	var locations []string
	for _, f := range listed {
		if !javaNeeds(f) {
			locations = append(locations, f.Location)
		}
	}
	remove := Gapless(state, state.Files.RemoveMany)
	failed := remove(ctx, locations, 0, func() {})
	return errors.Join(slices.Collect(maps.Values(failed))...)
}
