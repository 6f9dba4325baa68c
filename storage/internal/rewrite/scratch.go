package rewrite

import (
	"context"
	"fmt"
	"os"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/kernel"
)

// A scratch is a file in the temporary directory. It is unlinked at once, so it
// disappears with the process, however that ends.
type scratch struct{ f *os.File }

// scratchError describes a failure of a scratch file. It does not wrap err, because the
// caller would take an error such as fs.ErrNotExist to be about one of the table's files.
func scratchError(err error) error {
	return fmt.Errorf("spill to %s (TMPDIR names another directory): %s", os.TempDir(), err.Error())
}

func newScratch() (scratch, error) {
	f, err := os.CreateTemp("", "sinter-regroup-")
	if err != nil {
		return scratch{}, scratchError(err)
	}
	s := scratch{f: f}
	if err := os.Remove(f.Name()); err != nil {
		s.release()
		return scratch{}, scratchError(err)
	}
	return s, nil
}

// source describes some rows of the scratch file to the kernel, which wrote the file as out.
func (s scratch) source(out kernel.Output, rows *roaring64.Bitmap) *kernel.Source {
	return &kernel.Source{
		Path:        s.f.Name(),
		Size:        out.Size,
		Rows:        out.Rows,
		DeletedRows: out.Rows - int64(rows.GetCardinality()),

		Open:    func(context.Context) (kernel.File, error) { return s, nil },
		Metrics: func() kernel.Metrics { return out.Metrics },
		Deleted: func(context.Context) (*roaring64.Bitmap, error) {
			others := roaring64.New()
			others.AddRange(0, uint64(out.Rows))
			others.AndNot(rows)
			return others, nil
		},
	}
}

func (s scratch) Write(p []byte) (int, error) {
	n, err := s.f.Write(p)
	if err != nil {
		return n, scratchError(err)
	}
	return n, nil
}

func (s scratch) ReadAt(p []byte, off int64) (int, error) { return s.f.ReadAt(p, off) }

// Close does nothing, because the kernel closes the file after each use and other streams still need it.
func (scratch) Close() error { return nil }

// release closes the file. Nothing will read it again, so an error does not matter.
func (s scratch) release() { _ = s.f.Close() }
