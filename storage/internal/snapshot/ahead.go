package snapshot

import (
	"context"
	"errors"
	"sync"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
)

// Each file that is opened widens the window by aheadStep files, up to aheadFiles,
// so a query that stops early has fetched little.
const aheadStep, aheadFiles = 16, 64

// A readAhead fetches the files that follow the one just opened. Nobody ever waits for
// its memory: what it has not fetched is read when it is needed.
type readAhead struct {
	ctx     context.Context
	fs      fileio.FS
	budget  *budget.Budget
	whole   int64
	index   map[ID]int
	running sync.WaitGroup

	mu     sync.Mutex
	slots  []slot
	opened int
	held   map[*fetch]bool
	bytes  int64 // of held
}

// A slot counts passes, since a sort may read its inputs twice.
type slot struct {
	file            *File
	opened, fetched int
	fetch           *fetch
}

type fetch struct {
	fileio.Extent
	size    int64
	release func()
	done    chan struct{}
	err     error
}

type aheadKey struct{}

// ReadAhead returns a context in which Open hides the latency of the remote ones among
// files, if they are opened in about that order. It fetches all of a file of up to whole
// bytes, and the tail of a larger one. The caller must stop it.
func (v *View) ReadAhead(ctx context.Context, b *budget.Budget, files []*File, whole int64) (_ context.Context, stop func()) {
	a := &readAhead{fs: v.fs, budget: b, index: map[ID]int{}, held: map[*fetch]bool{}}
	a.whole = min(whole, a.limit()/2)
	for _, f := range files {
		if _, listed := a.index[f.ID]; !listed && fileio.Remote(f.Path) && f.Held == nil && f.Unreadable() == "" {
			a.index[f.ID], a.slots = len(a.slots), append(a.slots, slot{file: f})
		}
	}
	if len(a.slots) == 0 {
		return ctx, func() {}
	}
	var cancel context.CancelFunc
	a.ctx, cancel = context.WithCancel(ctx)
	return context.WithValue(ctx, aheadKey{}, a), func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		cancel()
		a.running.Wait()
		for f := range a.held {
			a.drop(f)
		}
	}
}

// WithDeltas returns each base followed by its deltas.
func (v *View) WithDeleteFiles(dataFiles []*File) (files []*File) {
	seen := map[*File]bool{}
	for _, dataFile := range dataFiles {
		files = append(files, dataFile)
		for _, d := range v.DeleteFiles(dataFile) {
			if !seen[d] {
				seen[d] = true
				files = append(files, d)
			}
		}
	}
	return files
}

// limit leaves some of the budget's loan to other readers.
func (a *readAhead) limit() int64 { return a.budget.Spare() / 4 }

// span returns the bytes of a file that its reader asks for first.
func (a *readAhead) span(f *File) (offset, length int64) {
	switch size := f.Entry.Size; {
	case f.Kind == Vector && (f.Offset < 0 || f.Size < 0 || f.Size > size-f.Offset), size < 0:
		return 0, 0 // Its reader reports the damage.
	case f.Kind == Vector:
		return f.Offset, f.Size
	case size > max(a.whole, kernel.TailBytes):
		return size - kernel.TailBytes, kernel.TailBytes
	default:
		return 0, size
	}
}

// take returns the fetch of a file that is being opened, or nil, and starts those that follow.
func (a *readAhead) take(f *File) *fetch {
	i, listed := a.index[f.ID]
	a.mu.Lock()
	defer a.mu.Unlock()
	if !listed || a.ctx.Err() != nil {
		return nil
	}
	s := &a.slots[i]
	taken := s.fetch
	s.fetch = nil
	s.opened++
	a.opened++
	// What lies far behind was passed over, such as a delta that the cache had.
	for j := max(i-3*aheadFiles, 0); j < i-aheadFiles; j++ {
		if old := a.slots[j].fetch; old != nil && old.ended() {
			a.slots[j].fetch = nil
			a.drop(old)
		}
	}
	for j := i + 1; j < min(i+1+min(a.opened*aheadStep, aheadFiles), len(a.slots)); j++ {
		if next := &a.slots[j]; next.fetch == nil && max(next.opened, next.fetched) < s.opened {
			next.fetch = a.start(next.file)
			if next.fetch == nil {
				break
			}
			next.fetched = s.opened
		}
	}
	return taken
}

// start returns nil if there is no memory for the file.
func (a *readAhead) start(file *File) *fetch {
	offset, length := a.span(file)
	if length > a.limit()-a.bytes {
		return nil
	}
	f := &fetch{size: length, release: a.budget.Ahead(length), done: make(chan struct{})}
	if f.release == nil {
		return nil
	}
	a.held[f], a.bytes = true, a.bytes+length
	a.running.Go(func() {
		defer close(f.done)
		var in fileio.File
		if in, f.err = a.fs.OpenSized(a.ctx, file.Path, file.Entry.Size); f.err != nil {
			return
		}
		defer in.Close()
		data := make([]byte, length)
		_, f.err = in.ReadAt(data, offset)
		f.Extent = fileio.Extent{Offset: offset, Data: data}
	})
	return f
}

func (f *fetch) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// drop needs the lock.
func (a *readAhead) drop(f *fetch) {
	if a.held[f] {
		delete(a.held, f)
		a.bytes -= f.size
		f.release()
	}
}

// serve returns file, which reads from memory what was fetched of it.
func (a *readAhead) serve(ctx context.Context, f *File, file fileio.File) (fileio.File, error) {
	taken := a.take(f)
	if taken == nil {
		return file, nil
	}
	served := &servedFile{File: file, ahead: a, fetch: taken}
	select {
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), file.Close())
	case <-taken.done:
	}
	if taken.err != nil {
		return nil, errors.Join(taken.err, served.Close())
	}
	return served, nil
}

type servedFile struct {
	fileio.File
	ahead *readAhead
	fetch *fetch
}

func (f *servedFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.fetch.Fill(p, offset) {
		return len(p), nil
	}
	return f.File.ReadAt(p, offset)
}

func (f *servedFile) Close() error {
	f.ahead.mu.Lock()
	defer f.ahead.mu.Unlock()
	f.ahead.drop(f.fetch)
	return f.File.Close()
}

// Await tells Each that the whole work of the item in ctx is to read or write
// about so many bytes at a location. If that is remote, more items then run at once.
func Await(ctx context.Context, location string, bytes int64) {
	if fileio.Remote(location) {
		budget.StepAside(ctx, bytes)
	}
}
