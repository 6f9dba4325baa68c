package fileio

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

// A URI is a location in parts. Nothing in it is percent-decoded.
type URI struct{ Scheme, Authority, Path string }

// Parse splits a location, and normalises each part. Use the result to tell which
// locations may be the same file, but never to reach an object: a bucket may hold
// both a//b and a/b, though some stores and clients treat them as one.
func Parse(location string) URI {
	scheme, rest, found := strings.Cut(location, ":")
	if !found || !isScheme(scheme) {
		return URI{Path: path.Clean(location)}
	}

	u := URI{Scheme: Scheme(strings.ToLower(scheme))}
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		authority, p, _ := strings.Cut(after, "/")
		u.Authority = strings.ToLower(authority)
		rest = "/" + p
	}
	u.Path = path.Clean(rest)
	if u.Scheme == "abfss" {
		// Azure serves the same files under both host names.
		u.Authority = strings.Replace(u.Authority, ".blob.", ".dfs.", 1)
	}
	return u
}

// Remote reports whether a location is across a network.
func Remote(location string) bool { return !Parse(location).Local() }

// Split cuts a remote location into its bucket's root, which ends in "/", and its literal key.
func Split(location string) (root, key string) {
	scheme, rest, _ := strings.Cut(location, "://")
	bucket, key, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket + "/", key
}

func isScheme(s string) bool {
	for i, c := range strings.ToLower(s) {
		letter := c >= 'a' && c <= 'z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789+-.", c)) {
			return false
		}
	}
	return s != ""
}

// String spells the URI as Hadoop does.
func (u URI) String() string {
	if u.Local() {
		return "file:" + u.Path
	}
	return u.Scheme + "://" + u.Authority + u.Path
}

// Local reports whether u is on this machine's disk.
func (u URI) Local() bool {
	return (u.Scheme == "" || u.Scheme == "file") && (u.Authority == "" || u.Authority == "localhost")
}

// Contains reports whether other is the directory u or lies below it.
func (u URI) Contains(other URI) bool {
	if u.Scheme != other.Scheme || u.Authority != other.Authority {
		return false
	}
	return strings.HasPrefix(other.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// Beside reports whether two URIs are both on the local disk, or both in one bucket.
func (u URI) Beside(other URI) bool {
	if u.Local() && other.Local() {
		return true
	}
	return u.Scheme == other.Scheme && u.Authority == other.Authority
}

// Join appends names to a location, keeping its spelling.
func Join(location string, names ...string) string {
	return strings.TrimRight(location, "/") + "/" + path.Join(names...)
}

// Portable reports whether other engines can open a location. On an object store,
// they read a "?" or a "#" as the end of the key.
func Portable(location string) bool {
	return !Remote(location) || !strings.ContainsAny(location, "?#")
}

// MakePortable replaces each "?" and "#" that keeps a location from being Portable.
// It adds a hash to the changed name, so that different names stay different.
func MakePortable(location string) string {
	if Portable(location) {
		return location
	}
	root, key := Split(location)
	names := strings.Split(key, "/")
	for i, name := range names {
		if plain := strings.NewReplacer("?", "_", "#", "_").Replace(name); plain != name {
			names[i] = fmt.Sprintf("%s-%08x", plain, crc32.ChecksumIEEE([]byte(name)))
		}
	}
	return root + strings.Join(names, "/")
}

// A Resolver gives all spellings of one file the same URI, by following symbolic
// links on the local disk. It caches directories, so use one for a single operation.
// The zero value is ready to use, and safe for concurrent use.
//
// Compare only the URIs of one resolver. A folder may move behind a link, or a link may be
// unreadable for a moment, and then two resolvers take one location for two files.
type Resolver struct {
	mu sync.RWMutex
	// lasting has the links and the first directories, among which are a table's own and those above
	// them. It forgets none, so that the answers for the files below them do not change.
	lasting map[string]string
	recent  map[string]string // the other directories
}

// cachedDirs bounds a Resolver's caches. Where paths are hashed, nearly every file has a directory of its own.
const cachedDirs = 1 << 13

// File resolves the directory of a file. If the file is itself a symbolic
// link, the result is the link, which is what removing it would remove.
func (r *Resolver) File(location string) URI {
	u := Parse(location)
	if !u.Local() {
		return u
	}
	dir, name := path.Split(u.Path)
	resolved := r.dir(dir)
	// Most directories are no links, and a cleanup resolves millions of files.
	if resolved != "" && resolved == strings.TrimSuffix(dir, "/") {
		return URI{Scheme: "file", Path: u.Path}
	}
	return URI{Scheme: "file", Path: path.Join(resolved, name)}
}

// Exact is like File, but keeps an object's literal key, so that a//b and a/b differ.
func (r *Resolver) Exact(location string) URI {
	u := r.File(location)
	if !u.Local() {
		_, key := Split(location)
		u.Path = "/" + key
	}
	return u
}

// Dir resolves a directory, which need not exist.
func (r *Resolver) Dir(location string) URI {
	u := Parse(location)
	if !u.Local() {
		return u
	}
	return URI{Scheme: "file", Path: r.dir(u.Path)}
}

// Needs returns every file that some reader may need in order to open location.
func (r *Resolver) Needs(location string) []URI {
	u := r.File(location)
	needs := []URI{u}
	// Some writers record an escaped name for a file that they store unescaped.
	if decoded, err := url.PathUnescape(location); err == nil && decoded != location {
		needs = append(needs, r.File(decoded))
	}
	// A reader of a symbolic link needs its target too.
	if u.Local() {
		if target, isLink := followLink(u.Path); isLink {
			needs = append(needs, URI{Scheme: "file", Path: target})
		}
	}
	return needs
}

// dir returns the absolute path of a directory, without symbolic links as far as it exists.
func (r *Resolver) dir(dir string) string {
	r.mu.RLock()
	resolved, ok := r.cached(dir)
	r.mu.RUnlock()
	if ok {
		return resolved
	}

	abs, err := filepath.Abs(dir)
	parent := filepath.Dir(abs)
	switch {
	case err != nil:
		return dir
	case abs != dir:
		return r.remember(dir, r.dir(abs), false)
	case abs == parent:
		return abs
	}
	// Going by way of the parent keeps to what was said of the directories above.
	resolved, isLink := followLink(filepath.Join(r.dir(parent), filepath.Base(abs)))
	return r.remember(dir, resolved, isLink)
}

// cached looks a directory up. The caller holds the mutex.
func (r *Resolver) cached(dir string) (resolved string, ok bool) {
	resolved, ok = r.lasting[dir]
	if !ok {
		resolved, ok = r.recent[dir]
	}
	return resolved, ok
}

// remember caches a directory, and returns its path. If another goroutine was quicker, that one's path counts.
func (r *Resolver) remember(dir, resolved string, isLink bool) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, ok := r.cached(dir); ok {
		return earlier
	}
	if r.lasting == nil {
		r.lasting = map[string]string{}
		r.recent = map[string]string{}
	}
	if isLink || len(r.lasting) < cachedDirs {
		r.lasting[dir] = resolved
		return resolved
	}
	if len(r.recent) >= cachedDirs {
		clear(r.recent)
	}
	r.recent[dir] = resolved
	return resolved
}

// followLink returns where a symbolic link leads. For any other name, or a link
// that leads nowhere, it returns the name itself.
func followLink(name string) (target string, isLink bool) {
	info, err := os.Lstat(name)
	if err != nil || info.Mode()&os.ModeSymlink == 0 {
		return name, false
	}
	target, err = filepath.EvalSymlinks(name)
	if err != nil {
		return name, true
	}
	return target, true
}

// Scheme returns the usual name of a scheme, of which Hadoop has several: s3 for s3a, for example.
func Scheme(name string) string {
	switch name {
	case "s3a", "s3n":
		return "s3"
	case "abfs", "wasb", "wasbs":
		return "abfss"
	}
	return name
}
