package catalog

import (
	"context"
	"path"
	"strconv"
	"strings"
)

// Folders is implemented by a catalog in which a table is simply the folder that its
// name spells, as in a Hadoop catalog.
type Folders interface {
	// Folder returns the only location that a table of this name can have.
	Folder(ctx context.Context, name Name) (string, error)
	// Dropped returns the directory to which dropping a table moves its folder.
	Dropped() string
	// MoveAway drops a table as DropAt does, and returns where its folder now is.
	MoveAway(ctx context.Context, state State) (string, error)
}

// HintFile lies beside the metadata files of a table in Folders. It holds the version
// at which Java starts to look for the newest.
const HintFile = "version-hint.text"

// FolderExtensions are the endings that those metadata files' names may have, in Java's order of preference.
var FolderExtensions = []string{".metadata.json", ".gz.metadata.json", ".metadata.json.gz"}

// FolderVersion returns the number in a name such as v7.metadata.json, or else -1.
func FolderVersion(location string) int {
	rest, ok := strings.CutPrefix(path.Base(location), "v")
	if !ok {
		return -1
	}
	for _, extension := range FolderExtensions {
		digits, ok := strings.CutSuffix(rest, extension)
		if !ok {
			continue
		}
		// Java would not find a version that is spelled "07" or "+7".
		version, err := strconv.Atoi(digits)
		if err == nil && version >= 0 && strconv.Itoa(version) == digits {
			return version
		}
	}
	return -1
}
