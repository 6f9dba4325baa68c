package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// The trash is laid out as
//
//	TABLE/.sinter-trash/20240501T093000Z-7d-1a2b3c4d/in/data/f.parquet
//
// Each run of orphan removal has a directory, whose name has the time of the move and
// the days to keep its files. The next directory says how to read the rest of the path.
const (
	trashDir    = ".sinter-trash"
	stampLayout = "20060102T150405Z"

	insideDir  = "in"  // the rest is relative to the table's location
	outsideDir = "out" // the rest is an absolute path on this machine
	remoteDir  = "at"  // the rest is the scheme, bucket and key of an object
)

// remoteMovers is how many files move at once in a bucket, where each move is several round trips.
const remoteMovers = 32

// A Trash holds a table's removed orphans for a while.
type Trash struct {
	fs fileio.FS
	// root is the table's location, ending in "/". A local one is resolved, and a remote one literal.
	root string
}

// A Trashed is a file in the trash.
type Trashed struct {
	fileio.Info
	// Origin is where the file was.
	Origin  string
	Removed time.Time
	// Days is how long the file was to be kept when it was removed.
	Days int64

	run string // the name of its run's directory
}

// NewTrash returns the trash of a table.
func NewTrash(fs fileio.FS, m table.Metadata) *Trash {
	root := m.Location()
	if !fileio.Remote(root) {
		var paths fileio.Resolver
		root = paths.Dir(root).String()
	}
	return &Trash{fs: fs, root: strings.TrimRight(root, "/") + "/"}
}

func (t *Trash) dir() string { return t.root + trashDir }

// IsTrash reports whether a directory's name is that of a trash.
func IsTrash(name string) bool { return name == trashDir }

// CheckNotTrash refuses a location in a trash, which listings otherwise skip.
func CheckNotTrash(location string) error {
	var paths fileio.Resolver
	names := strings.Split(paths.Dir(location).Path, "/")
	if slices.Contains(names, trashDir) {
		return fault.Errorf(fault.ErrRefused,
			"%s is in a table's trash, which empties itself as its files reach their age", location)
	}
	return nil
}

// Mover returns a Remover that puts files into the trash, to be kept for some days from now.
func (t *Trash) Mover(now time.Time, days int64) Remover {
	name := fmt.Sprintf("%s-%dd-%s", now.UTC().Format(stampLayout), days, uuid.NewString()[:8])
	run := fileio.Join(t.dir(), name)
	move := func(ctx context.Context, location string) error {
		return t.fs.Move(ctx, location, run+"/"+t.pathInRun(location))
	}
	return func(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
		if fileio.Remote(t.root) {
			parallel = cmp.Or(parallel, remoteMovers)
		}
		return fileio.ForEach(ctx, move, locations, parallel, done)
	}
}

// pathInRun returns where a file goes below the directory of a run. It keeps an object's key exactly as it is.
func (t *Trash) pathInRun(location string) string {
	if !fileio.Remote(location) {
		var paths fileio.Resolver
		location = paths.File(location).String()
	}
	if relative, ok := strings.CutPrefix(location, t.root); ok {
		return insideDir + "/" + relative
	}
	if absolute, ok := strings.CutPrefix(location, "file:"); ok {
		return outsideDir + absolute
	}
	return remoteDir + "/" + strings.Replace(location, "://", "/", 1)
}

// origin undoes pathInRun. It reports false for a path that pathInRun cannot have returned.
func (t *Trash) origin(pathInRun string) (string, bool) {
	dir, rest, found := strings.Cut(pathInRun, "/")
	if !found {
		return "", false
	}
	switch dir {
	case insideDir:
		return t.root + rest, true
	case outsideDir:
		return "file:/" + rest, true
	case remoteDir:
		return strings.Replace(rest, "/", "://", 1), true
	default:
		return "", false
	}
}

// List returns what is in the trash, newest first. It leaves out whatever Sinter did not put there.
func (t *Trash) List(ctx context.Context) ([]Trashed, error) {
	files, err := t.fs.List(ctx, t.dir(), fileio.IsSidecar)
	if err != nil {
		return nil, err
	}
	var trashed []Trashed
	for _, f := range files {
		if item, ok := t.parse(f); ok {
			trashed = append(trashed, item)
		}
	}
	slices.SortFunc(trashed, func(a, b Trashed) int {
		return cmp.Or(b.Removed.Compare(a.Removed), b.Modified.Compare(a.Modified), cmp.Compare(a.Origin, b.Origin))
	})
	return trashed, nil
}

// parse reads what the path of a file in the trash says of it.
func (t *Trash) parse(f fileio.Info) (Trashed, bool) {
	run, pathInRun, _ := strings.Cut(strings.TrimPrefix(f.Location, t.dir()+"/"), "/")
	origin, ok := t.origin(pathInRun)
	if !ok {
		return Trashed{}, false
	}

	parts := strings.Split(run, "-")
	if len(parts) != 3 {
		return Trashed{}, false
	}
	removed, err := time.Parse(stampLayout, parts[0])
	if err != nil {
		return Trashed{}, false
	}
	days, err := strconv.ParseInt(strings.TrimSuffix(parts[1], "d"), 10, 64)
	if err != nil {
		return Trashed{}, false
	}
	return Trashed{Info: f, Origin: origin, Removed: removed, Days: days, run: run}, true
}

// Tidy removes the directories that purging or restoring files has left empty.
func (t *Trash) Tidy(files []Trashed) {
	tidied := map[string]bool{}
	for _, f := range files {
		if !tidied[f.run] {
			tidied[f.run] = true
			t.fs.RemoveEmptyDirs(fileio.Join(t.dir(), f.run))
		}
	}
}
