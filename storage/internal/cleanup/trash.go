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
	// runs are the names of the directories in which List has found files.
	runs map[string]bool
}

// A Trashed is a file in the trash.
type Trashed struct {
	fileio.Info
	// Origin is where the file was.
	Origin  string
	Removed time.Time
	// Days is how long the file was to be kept when it was removed.
	Days int64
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

// List returns what is in the trash, as a set of the files' origins. Of several files from one
// location, the newest comes first. It leaves out whatever Sinter did not put there.
func (t *Trash) List(ctx context.Context, resolver *fileio.Resolver) (*Set[Trashed], error) {
	trashed := NewSetBuilder(resolver, func(a, b *Trashed) int {
		return cmp.Or(
			cmp.Compare(a.Origin, b.Origin),
			b.Removed.Compare(a.Removed),
			b.Modified.Compare(a.Modified),
			cmp.Compare(a.Location, b.Location),
		)
	})
	defer trashed.Close()

	t.runs = map[string]bool{}
	err := t.fs.Walk(ctx, t.dir(), fileio.IsSidecar, func(f fileio.Info) error {
		run, pathInRun, _ := strings.Cut(strings.TrimPrefix(f.Location, t.dir()+"/"), "/")
		item, ok := t.parse(run, pathInRun)
		if !ok {
			return nil
		}
		item.Info = f
		t.runs[run] = true
		return trashed.Add(item.Origin, item)
	})
	if err != nil {
		return nil, err
	}
	return trashed.Set(ctx)
}

// parse reads what the path of a file in the trash says of it.
func (t *Trash) parse(run, pathInRun string) (Trashed, bool) {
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
	return Trashed{Origin: origin, Removed: removed, Days: days}, true
}

// Tidy removes the directories that purging or restoring the listed files has left empty.
func (t *Trash) Tidy() {
	for run := range t.runs {
		t.fs.RemoveEmptyDirs(fileio.Join(t.dir(), run))
	}
}
