package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"path"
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
// One directory for each run has the time of the move and the days to keep it.
// Below "in" are paths relative to the table, and below "out" absolute ones.
const (
	trashDir    = ".sinter-trash"
	stampLayout = "20060102T150405Z"
	inside      = "in"
	outside     = "out"
)

// A Trash holds a table's removed orphans for a while.
type Trash struct {
	fs   fileio.FS
	root fileio.URI // the table's location, resolved
}

// A Trashed is a file in the trash.
type Trashed struct {
	fileio.Info
	Origin  string
	Removed time.Time
	Days    int64 // the setting at the time
	run     string
}

// NewTrash returns the trash of a table.
func NewTrash(fs fileio.FS, m table.Metadata) *Trash {
	return &Trash{fs: fs, root: new(fileio.Resolver).Dir(m.Location())}
}

func (t *Trash) dir() string { return fileio.Join(t.root.String(), trashDir) }

// IsTrash reports whether a directory's name is that of a trash.
func IsTrash(name string) bool { return name == trashDir }

// CheckNotTrash refuses a location in a trash, which listings otherwise skip.
func CheckNotTrash(location string) error {
	if slices.Contains(strings.Split(new(fileio.Resolver).Dir(location).Path, "/"), trashDir) {
		return fault.Errorf(fault.ErrRefused, "%s is in a table's trash, which empties itself as its files reach their age", location)
	}
	return nil
}

// Mover returns the function that puts a file into the trash.
func (t *Trash) Mover(now time.Time, days int64) func(ctx context.Context, location string) error {
	run := fileio.Join(t.dir(), fmt.Sprintf("%s-%dd-%s", now.UTC().Format(stampLayout), days, uuid.NewString()[:8]))
	return func(ctx context.Context, location string) error {
		u := new(fileio.Resolver).File(location)
		to := fileio.Join(run, outside, u.Path)
		if t.root.Contains(u) {
			to = fileio.Join(run, inside, strings.TrimPrefix(u.Path, t.root.Path))
		}
		return t.fs.Move(ctx, location, to)
	}
}

// List returns what is in the trash, newest first. It leaves out whatever Sinter
// did not put there.
func (t *Trash) List(ctx context.Context) (trashed []Trashed, _ error) {
	files, err := t.fs.List(ctx, t.dir(), fileio.IsSidecar)
	if err != nil {
		return nil, err
	}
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

func (t *Trash) parse(f fileio.Info) (Trashed, bool) {
	parts := strings.SplitN(strings.TrimPrefix(f.Location, t.dir()+"/"), "/", 3)
	name := strings.Split(parts[0], "-")
	if len(parts) < 3 || len(name) != 3 {
		return Trashed{}, false
	}
	removed, timeErr := time.Parse(stampLayout, name[0])
	days, daysErr := strconv.ParseInt(strings.TrimSuffix(name[1], "d"), 10, 64)
	origin := t.root
	if parts[1] == outside {
		origin.Path = "/"
	}
	origin.Path = path.Join(origin.Path, parts[2])
	return Trashed{Info: f, Origin: origin.String(), Removed: removed, Days: days, run: parts[0]},
		timeErr == nil && daysErr == nil && (parts[1] == inside || parts[1] == outside)
}

// Tidy removes the directories that purging or restoring files has left empty.
func (t *Trash) Tidy(files []Trashed) {
	runs := map[string]bool{}
	for _, f := range files {
		if !runs[f.run] {
			runs[f.run] = true
			t.fs.RemoveEmptyDirs(fileio.Join(t.dir(), f.run))
		}
	}
}
