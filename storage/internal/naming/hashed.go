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

const (
	hashedKey         = "write.object-storage.enabled"
	partitionedKey    = "write.object-storage.partitioned-paths"
	hashedDataPathKey = "write.object-storage.path"
)

// A locator gives the location of a file in a partition's directory, which may be "".
type locator func(partition, name string) string

// newLocator follows Java's location providers. The one for object stores puts a
// hash early in each path, since a store's rate limits are by prefix.
func newLocator(m table.Metadata) (locator, error) {
	dir := DataDir(m)
	hashed, err := setting.Bool(m.Properties(), hashedKey, false)
	if err != nil || !hashed {
		return func(partition, name string) string { return fileio.Join(dir, partition, name) }, err
	}
	partitioned, err := setting.Bool(m.Properties(), partitionedKey, true)
	owner := ownerOf(m)
	return func(partition, name string) string {
		if partitioned {
			name = path.Join(partition, name)
		}
		if owner == "" && !partitioned {
			return fileio.Join(dir, hashDirs(name)+"-"+name)
		}
		return fileio.Join(dir, hashDirs(name), owner, name)
	}, err
}

// ownerOf returns the directories after a hash that say whose file it is, or "" if the data directory is the table's own.
func ownerOf(m table.Metadata) string {
	if strings.HasPrefix(strings.TrimRight(DataDir(m), "/"), m.Location()) {
		return ""
	}
	parent, name := path.Split(fileio.Parse(m.Location()).Path)
	return path.Join(path.Base(parent), name)
}

// Foreign returns a test for the files of a hashed data directory whose paths do not name the table. Such a
// directory is meant to be shared, also with tables that are in other catalogs, or were dropped without PURGE.
func Foreign(m table.Metadata) func(location string) bool {
	owner := ownerOf(m)
	if owner == "" || !strings.EqualFold(m.Properties()[hashedKey], "true") {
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
		below := strings.TrimPrefix(u.Path[len(shared.Path):], "/")
		return !strings.HasPrefix(below[len(hashPath.FindString(below)):], owner+"/")
	}
}

// hashPath also matches the one directory that older versions of Java wrote.
var hashPath = regexp.MustCompile(`^(([01]{4}/){3}[01]{8}|[^/]+)/`)

// hashDirs spells 20 bits of a name's hash as four directories.
func hashDirs(name string) string {
	bits := fmt.Sprintf("%020b", murmur3.StringSum32(name)&(1<<20-1))
	return path.Join(bits[:4], bits[4:8], bits[8:12], bits[12:])
}

var hashPrefix = regexp.MustCompile(`^[01]{8}-`)

// Name returns a file's name, without the bits of its hash that may come first.
func Name(location string) string {
	name := path.Base(location)
	return name[len(hashPrefix.FindString(name)):]
}
