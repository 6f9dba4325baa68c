package fileio

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A URI is a location in parts. Nothing in it is percent-decoded.
type URI struct{ Scheme, Authority, Path string }

// Parse splits a location, and normalises each part.
func Parse(location string) URI {
	scheme, rest, found := strings.Cut(location, ":")
	if !found || !isScheme(scheme) {
		return URI{Path: path.Clean(location)}
	}
	u := URI{Scheme: Scheme(strings.ToLower(scheme))}
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		authority, p, _ := strings.Cut(after, "/")
		u.Authority, rest = strings.ToLower(authority), "/"+p
	}
	u.Path = path.Clean(rest)
	return u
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
	return u.Scheme == other.Scheme && u.Authority == other.Authority &&
		strings.HasPrefix(other.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// Join appends names to a location, keeping its spelling.
func Join(location string, names ...string) string {
	return strings.TrimRight(location, "/") + "/" + path.Join(names...)
}

// A Resolver gives all spellings of one file the same URI. It remembers
// directories, so it suits one operation, and one goroutine.
type Resolver struct{ dirs map[string]string }

// File resolves the directory of a file. If the file is itself a symbolic
// link, the result is the link, which is what removing it would remove.
func (r *Resolver) File(location string) URI {
	u := Parse(location)
	if !u.Local() {
		return u
	}
	dir, name := path.Split(u.Path)
	return URI{Scheme: "file", Path: path.Join(r.dir(dir), name)}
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
	if u.Local() {
		if info, err := os.Lstat(u.Path); err == nil && info.Mode()&os.ModeSymlink != 0 {
			needs = append(needs, r.Dir(u.Path))
		}
	}
	return needs
}

func (r *Resolver) dir(dir string) string {
	if resolved, ok := r.dirs[dir]; ok {
		return resolved
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return dir
	}
	resolved, err := filepath.EvalSymlinks(abs)
	if err != nil {
		resolved = filepath.Join(r.dir(filepath.Dir(abs)), filepath.Base(abs))
	}
	if r.dirs == nil {
		r.dirs = map[string]string{}
	}
	r.dirs[dir] = resolved
	return resolved
}

// Scheme folds Hadoop's names for S3 into one.
func Scheme(name string) string {
	if name == "s3a" || name == "s3n" {
		return "s3"
	}
	return name
}
