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

func metadataDir(table string) string { return filepath.Join(table, "metadata") }

func versionFile(table string, version int, extension string) string {
	return filepath.Join(metadataDir(table), "v"+strconv.Itoa(version)+extension)
}

// A listing is what a table's metadata folder holds.
type listing struct {
	newest, stamp string   // "" if there is no version
	pending       []string // the files that Java is about to rename to a version
	foreign       bool     // there is metadata that is named as other catalogs name it
}

// version is the State.Version of the newest.
func (l listing) version() string { return catalog.State{Location: l.newest, Stamp: l.stamp}.Version() }

// list finds a table's newest version. It never reads the hint: that may be
// wrong, and counting up from it would stop at a version that has been deleted.
func list(table string) (listing, error) {
	const tries = 100
	for range tries {
		l, highest, err := scan(table)
		if err != nil || highest < 0 {
			return l, err
		}
		// A listing can miss what is added while it runs.
		for found := spellings(table, highest); len(found) > 0; found = spellings(table, highest) {
			l.newest = found[0]
			highest++
		}
		l.stamp = stamp(l.newest)
		if l.stamp != "" {
			return l, nil
		}
	}
	return listing{}, fmt.Errorf("the newest metadata file in %s cannot be reached; check its permissions, and that it is no dangling link", metadataDir(table))
}

// scan returns the highest version that a table's folder names, or -1.
func scan(table string) (l listing, highest int, _ error) {
	dir, err := os.Open(metadataDir(table))
	var names []string
	if err == nil {
		names, err = dir.Readdirnames(0)
		err = errors.Join(err, dir.Close())
	}
	if absent(err) {
		return l, -1, nil
	}
	highest = -1
	for _, name := range names {
		if version := catalog.FolderVersion(name); version >= 0 {
			highest = max(highest, version)
		} else if stem, ok := strings.CutSuffix(name, ".metadata.json"); ok && uuid.Validate(strings.TrimSuffix(stem, ".gz")) == nil {
			l.pending = append(l.pending, filepath.Join(metadataDir(table), name))
		} else if ok {
			l.foreign = true
		}
	}
	return l, highest, err
}

// spellings returns the files of one version, first the one that Java would read.
func spellings(table string, version int) (found []string) {
	for _, extension := range catalog.FolderExtensions {
		if file := versionFile(table, version, extension); stamp(file) != "" {
			found = append(found, file)
		}
	}
	return found
}

// stamp identifies a file among all that have had its name. It is "" if there is none.
func stamp(file string) string {
	info, err := os.Stat(file)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("#%x-%x-%x", info.Sys().(*syscall.Stat_t).Ino, info.ModTime().UnixNano(), info.Size())
}

// hint tells Java of a version. Failing that it leaves no hint, and Java lists the folder.
func (c *folders) hint(ctx context.Context, table string, version int) {
	file := filepath.Join(metadataDir(table), catalog.HintFile)
	temp := filepath.Join(metadataDir(table), uuid.NewString()+"-version-hint.temp")
	// It need not be synced: Java also lists the folder if the hint is empty.
	err := os.WriteFile(temp, []byte(strconv.Itoa(version)), 0o666)
	_ = os.Remove(fileio.Sidecar(file))
	if err != nil || os.Rename(temp, file) != nil {
		_ = c.fs.Remove(ctx, temp)
		_ = c.fs.Remove(ctx, file)
	}
}
