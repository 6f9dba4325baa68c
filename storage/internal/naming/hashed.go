package naming

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/twmb/murmur3"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// The properties of the layout for object stores.
const (
	hashedKey         = "write.object-storage.enabled"
	partitionedKey    = "write.object-storage.partitioned-paths"
	hashedDataPathKey = "write.object-storage.path"
)

var (
	// hashPath matches the directories of a hash, or the one directory that older versions of Java wrote.
	hashPath = regexp.MustCompile(`^(([01]{4}/){3}[01]{8}|[^/]+)/`)
	// hashPrefix matches the last bits of a hash where they begin a file's name.
	hashPrefix = regexp.MustCompile(`^[01]{8}-`)
)

// A layout places files as Java's location providers do.
type layout struct {
	dir string
	// hashed puts a hash early in each path, since an object store's rate limits are by prefix.
	// The other fields matter only then.
	hashed bool
	// partitioned keeps the partition's directories in the path.
	partitioned bool
	owner       string // see ownerOf
}

func newLayout(m table.Metadata) layout {
	if !hashesPaths(m) {
		return layout{dir: DataDir(m)}
	}
	partitioned := setting.JavaBool(m.Properties(), partitionedKey, true)
	return layout{dir: DataDir(m), hashed: true, partitioned: partitioned, owner: ownerOf(m)}
}

// locate returns the location of a file of the partition with the given directory, which may be "".
func (l layout) locate(partitionDir, name string) string {
	if !l.hashed {
		return fileio.Join(l.dir, partitionDir, name)
	}
	if l.partitioned {
		name = path.Join(partitionDir, name)
	}
	if l.owner == "" && !l.partitioned {
		return fileio.Join(l.dir, hashDirs(name)+"-"+name)
	}
	return fileio.Join(l.dir, hashDirs(name), l.owner, name)
}

func hashesPaths(m table.Metadata) bool { return setting.JavaBool(m.Properties(), hashedKey, false) }

// hashDirs spells 20 bits of a name's hash as four directories.
func hashDirs(name string) string {
	bits := fmt.Sprintf("%020b", murmur3.StringSum32(name)&(1<<20-1))
	return path.Join(bits[:4], bits[4:8], bits[8:12], bits[12:])
}

// ownerOf returns the directories that follow a hash to say whose file it is: the last two of
// the table's location. It returns "" if the data directory is in that location, and so not shared.
func ownerOf(m table.Metadata) string {
	if strings.HasPrefix(strings.TrimRight(DataDir(m), "/"), m.Location()) {
		return ""
	}
	parent, name := path.Split(fileio.Parse(m.Location()).Path)
	return path.Join(path.Base(parent), name)
}

// Foreign returns a test for the files of a hashed data directory whose paths do not name
// the table. Such a directory is meant to be shared, even with tables that are in other
// catalogs, or that were dropped without PURGE.
func Foreign(m table.Metadata) func(location string) bool {
	owner := ownerOf(m)
	if owner == "" || !hashesPaths(m) {
		return func(string) bool { return false }
	}

	var paths fileio.Resolver
	shared := paths.Dir(DataDir(m))
	own := paths.Dir(m.Location())
	return func(location string) bool {
		u := paths.File(location)
		if !shared.Contains(u) || own.Contains(u) {
			return false
		}
		relative := strings.TrimPrefix(u.Path[len(shared.Path):], "/")
		afterHash := strings.TrimPrefix(relative, hashPath.FindString(relative))
		return !strings.HasPrefix(afterHash, owner+"/")
	}
}

// Name returns a file's name, without the bits of its hash that may come first.
func Name(location string) string {
	name := path.Base(location)
	return strings.TrimPrefix(name, hashPrefix.FindString(name))
}
