package hadoop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

func metadataDir(tableDir string) string { return filepath.Join(tableDir, "metadata") }

func versionFile(tableDir string, version int, extension string) string {
	return filepath.Join(metadataDir(tableDir), "v"+strconv.Itoa(version)+extension)
}

// A listing is what a table's metadata folder holds.
type listing struct {
	newest  string   // the file of the newest version, or "" if there is none
	stamp   string   // of that file
	pending []string // the files that Java is about to rename to a version
	foreign bool     // there are metadata files that are named as other catalogs name them
}

// version returns the State.Version of the newest version.
func (l listing) version() string {
	return catalog.State{Location: l.newest, Stamp: l.stamp}.Version()
}

// list finds a table's newest version. It never reads the hint file, which may be wrong:
// counting up from there, as Java does, would stop at a version that has been deleted.
func list(tableDir string) (listing, error) {
	// The newest file can vanish between two steps, if another writer commits and cleans up.
	const tries = 100
	for range tries {
		l, highest, err := scan(tableDir)
		if err != nil || highest < 0 {
			return l, err
		}

		// Reading a directory can miss what is added meanwhile, so the later names are tried too.
		for version := highest; ; version++ {
			files := filesOfVersion(tableDir, version)
			if len(files) == 0 {
				break
			}
			l.newest = files[0]
		}
		l.stamp = stamp(l.newest)
		if l.stamp != "" {
			return l, nil
		}
	}
	return listing{}, fmt.Errorf("the newest metadata file in %s cannot be reached; "+
		"check its permissions, and that it is no dangling link", metadataDir(tableDir))
}

// scan reads a table's metadata folder. It returns a listing without the newest
// file, and the highest version that the folder names, or -1.
func scan(tableDir string) (l listing, highest int, err error) {
	highest = -1
	names, err := readNames(metadataDir(tableDir))
	if absent(err) {
		return l, highest, nil
	}

	for _, name := range names {
		if version := catalog.FolderVersion(name); version >= 0 {
			highest = max(highest, version)
			continue
		}
		stem, isMetadata := strings.CutSuffix(name, ".metadata.json")
		if !isMetadata {
			continue
		}
		// Java writes UUID.metadata.json and then renames it. Other catalogs write 00001-UUID.metadata.json.
		if uuid.Validate(strings.TrimSuffix(stem, ".gz")) == nil {
			l.pending = append(l.pending, filepath.Join(metadataDir(tableDir), name))
		} else {
			l.foreign = true
		}
	}
	return l, highest, err
}

// readNames returns the names in a directory. Unlike os.ReadDir, it spends no time on sorting them.
func readNames(dir string) ([]string, error) {
	d, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	names, err := d.Readdirnames(0)
	return names, errors.Join(err, d.Close())
}

// filesOfVersion returns the files of one version, first the one that Java would read.
// There are several only if writers with different codecs have raced.
func filesOfVersion(tableDir string, version int) []string {
	var files []string
	for _, extension := range catalog.FolderExtensions {
		if file := versionFile(tableDir, version, extension); stamp(file) != "" {
			files = append(files, file)
		}
	}
	return files
}

// stamp tells a file from all others that have had its name, by its inode, time and size.
// It returns "" if there is no such file.
func stamp(file string) string {
	info, err := os.Stat(file)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("#%x-%x-%x", info.Sys().(*syscall.Stat_t).Ino, info.ModTime().UnixNano(), info.Size())
}

// writeHint tells Java of a new version. If it cannot, it removes the old hint, and Java then lists the folder.
func (c *folders) writeHint(ctx context.Context, tableDir string, version int) {
	file := filepath.Join(metadataDir(tableDir), catalog.HintFile)
	temp := filepath.Join(metadataDir(tableDir), uuid.NewString()+"-version-hint.temp")

	// The hint need not be synced, because Java also lists the folder if it finds the hint empty.
	err := os.WriteFile(temp, []byte(strconv.Itoa(version)), 0o666)
	_ = os.Remove(fileio.Sidecar(file))
	if err == nil {
		err = os.Rename(temp, file)
	}
	if err != nil {
		_ = c.fs.Remove(ctx, temp)
		_ = c.fs.Remove(ctx, file)
	}
}
