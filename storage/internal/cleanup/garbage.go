package cleanup

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/spill"
)

// A List has any number of files, in the order in which they were added. The zero value is empty.
type List struct {
	files spill.List[File]
	bytes int64
	first File
}

// Add appends a file.
func (l *List) Add(f File) error {
	if l.Len() == 0 {
		l.first = f
	}
	l.bytes += f.Size
	return l.files.Add(f)
}

// Len returns the number of files.
func (l *List) Len() int { return l.files.Len() }

// Bytes returns the sum of the files' sizes.
func (l *List) Bytes() int64 { return l.bytes }

// First returns the first file, if there is one.
func (l *List) First() File { return l.first }

// Each calls visit for each file, in order.
func (l *List) Each(ctx context.Context, visit func(File) error) error {
	return l.files.Each(ctx, visit)
}

// EachToDelete calls visit for each file of a set, in the order in which to delete them: a
// file comes before whatever points to it.
func EachToDelete(ctx context.Context, files *Set[File], visit func(File) error) error {
	// These files fit in memory, since the Reach that found them did.
	later := map[Kind][]File{}
	err := files.Each(ctx, func(f File) error {
		if f.Kind.inManifest() {
			return visit(f)
		}
		later[f.Kind] = append(later[f.Kind], f)
		return nil
	})
	if err != nil {
		return err
	}

	for _, f := range slices.Concat(later[Manifest], later[ManifestList], later[Statistics], later[Metadata]) {
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// OutsideLocation returns the test for the files that are not under a table's location.
func OutsideLocation(m table.Metadata) func(location string) bool {
	var paths fileio.Resolver
	own := paths.Dir(m.Location())
	return func(location string) bool { return !own.Contains(paths.File(location)) }
}

// A Remover is fileio.FS.RemoveMany, or something that takes its place.
type Remover = func(ctx context.Context, locations []string, parallel int, done func()) map[string]error

// Garbage is the files that Dispose takes. A List is one.
type Garbage interface {
	Len() int
	Each(ctx context.Context, visit func(File) error) error
}

// A Disposal is what became of some garbage.
type Disposal struct {
	// Gone counts the removed files by kind, and Bytes is the sum of their sizes.
	Gone  map[Kind]int
	Bytes int64
	// Left counts the other files. Err is why the first of them is left. FirstLeft is its location, if that is known.
	Left      int
	Err       error
	FirstLeft string
}

// disposalBatch is how many files a Remover gets at a time.
const disposalBatch = 1 << 14

// Dispose removes files, parallel at a time (0 for the default). It goes on after a failure.
func Dispose(ctx context.Context, garbage Garbage, parallel int, remove Remover) Disposal {
	done := progress.Start(ctx, progress.CleanUp, garbage.Len())
	d := Disposal{Gone: map[Kind]int{}, Left: garbage.Len()}
	err := spill.InBatches(ctx, garbage.Each, disposalBatch, func(batch []File) error {
		locations := make([]string, len(batch))
		for i, f := range batch {
			locations[i] = f.Location
		}
		d.record(batch, remove(ctx, locations, parallel, done))
		return nil
	})
	d.Err = cmp.Or(d.Err, err)
	return d
}

// record counts the files of a batch that are not among the failures.
func (d *Disposal) record(batch []File, failed map[string]error) {
	for _, f := range batch {
		err := failed[f.Location]
		switch {
		case err == nil:
			d.Gone[f.Kind]++
			d.Bytes += f.Size
			d.Left--
		case d.Err == nil:
			d.Err = err
			d.FirstLeft = f.Location
		}
	}
}
