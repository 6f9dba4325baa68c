package snapshot

import (
	"context"
	"errors"
	"sync"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
)

// The window is how many files are fetched ahead. It grows by windowStep with each file that
// is opened, up to maxWindow, so a query that stops early has fetched little.
const (
	windowStep = 16
	maxWindow  = 64
)

// A readAhead fetches the files that follow the one just opened. It never waits for memory:
// a file that it could not fetch is simply read when it is needed.
type readAhead struct {
	ctx        context.Context
	fs         fileio.FS
	budget     *budget.Budget
	wholeBytes int64      // the size up to which a file is fetched whole
	index      map[ID]int // into slots
	running    sync.WaitGroup

	mu        sync.Mutex
	slots     []slot
	opened    int             // counts the calls of Open for listed files
	held      map[*fetch]bool // the fetches that hold memory
	heldBytes int64
}

// A slot is the state of one listed file. A sort may read its inputs twice, so a slot counts
// passes over the list, and a file is fetched at most once in each.
type slot struct {
	file        *File
	openedPass  int    // the last pass that opened the file
	fetchedPass int    // the last pass that fetched it
	fetch       *fetch // nil unless a fetch waits to be taken
}

// A fetch is one read in the background. Extent and err are set before done is closed.
type fetch struct {
	fileio.Extent
	size    int64
	release func() // returns the memory to the budget
	done    chan struct{}
	err     error
}

// aheadKey is the context key of a *readAhead.
type aheadKey struct{}

// ReadAhead hides the latency of an object store. In the context that it returns, opening one
// of the files starts to fetch those that follow it, so they should be opened in about the order
// given. A file of up to wholeBytes is fetched whole. Of a larger one, only the tail is, where
// Parquet keeps its footer. Local files are left alone. The caller must call stop.
func (v *View) ReadAhead(
	ctx context.Context, b *budget.Budget, files []*File, wholeBytes int64,
) (_ context.Context, stop func()) {
	a := &readAhead{fs: v.fs, budget: b, index: map[ID]int{}, held: map[*fetch]bool{}}
	a.wholeBytes = min(wholeBytes, a.limit()/2)
	for _, f := range files {
		if _, listed := a.index[f.ID]; listed {
			continue
		}
		if fileio.Remote(f.Path) && f.Uncommitted == nil && f.Unreadable() == "" {
			a.index[f.ID] = len(a.slots)
			a.slots = append(a.slots, slot{file: f})
		}
	}
	if len(a.slots) == 0 {
		return ctx, func() {}
	}

	var cancel context.CancelFunc
	a.ctx, cancel = context.WithCancel(ctx)
	stop = func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		cancel()
		a.running.Wait()
		for f := range a.held {
			a.dropLocked(f)
		}
	}
	return context.WithValue(ctx, aheadKey{}, a), stop
}

// OutOfTurn returns a context in which opening a file neither takes nor starts a fetch of ReadAhead's.
func OutOfTurn(ctx context.Context) context.Context { return context.WithValue(ctx, aheadKey{}, nil) }

// LongRun is the most equality deletes of one data file that WithDeleteFiles lists.
const LongRun = maxWindow

// WithDeleteFiles returns each data file followed by those of its delete files that have not
// come up before. That is the order in which a scan opens them. It leaves out a long run of
// equality deletes, because those are read only once, and would be listed for each of many callers.
func (v *View) WithDeleteFiles(dataFiles []*File) []*File {
	var files []*File
	var unseen runs.Pool
	for _, dataFile := range dataFiles {
		files = append(files, dataFile)
		set := v.DeleteSet(dataFile)
		if v.EqualityDeletes(dataFile).Len() > LongRun {
			set = set.Without(v.equality)
		}
		for i := range unseen.Take(set) {
			files = append(files, v.Deletes[i])
		}
	}
	return files
}

// limit returns the most bytes to hold at once. It is half of what the budget lends for
// reading ahead, which leaves some to other readers.
func (a *readAhead) limit() int64 { return a.budget.Spare() / 4 }

// span returns the part of a file that its reader will ask for first. It is empty
// if the manifest's numbers are impossible, which the reader then reports.
func (a *readAhead) span(f *File) (offset, length int64) {
	size := f.Entry.Size
	switch {
	case size < 0, f.Kind == Vector && !f.liesWithin(size):
		return 0, 0
	case f.Kind == Vector:
		return f.Offset, f.Size
	case size > max(a.wholeBytes, kernel.TailBytes):
		return size - kernel.TailBytes, kernel.TailBytes
	default:
		return 0, size
	}
}

// take returns the fetch of a file that is being opened, or nil if there is none.
// It also starts to fetch the files that follow.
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
	s.openedPass++
	a.opened++

	a.dropSkippedLocked(i)
	a.fetchAfterLocked(i)
	return taken
}

// dropSkippedLocked frees the fetches that lie far before slot i. The reader has passed those
// files over, as it does a delete file that is in the cache.
func (a *readAhead) dropSkippedLocked(i int) {
	for j := max(i-3*maxWindow, 0); j < i-maxWindow; j++ {
		if old := a.slots[j].fetch; old != nil && old.ended() {
			a.slots[j].fetch = nil
			a.dropLocked(old)
		}
	}
}

// fetchAfterLocked starts to fetch the window of files after slot i, as far as there is memory.
func (a *readAhead) fetchAfterLocked(i int) {
	pass := a.slots[i].openedPass
	window := min(a.opened*windowStep, maxWindow)
	end := min(i+1+window, len(a.slots))
	for j := i + 1; j < end; j++ {
		next := &a.slots[j]
		if next.fetch != nil || next.openedPass >= pass || next.fetchedPass >= pass {
			continue
		}
		next.fetch = a.startLocked(next.file)
		if next.fetch == nil {
			return
		}
		next.fetchedPass = pass
	}
}

// startLocked starts to fetch a file. It returns nil if there is no memory for it.
func (a *readAhead) startLocked(file *File) *fetch {
	offset, length := a.span(file)
	if length > a.limit()-a.heldBytes {
		return nil
	}
	release := a.budget.Ahead(length)
	if release == nil {
		return nil
	}

	f := &fetch{size: length, release: release, done: make(chan struct{})}
	a.held[f] = true
	a.heldBytes += length
	a.running.Go(func() {
		defer close(f.done)
		f.Extent, f.err = a.read(file, offset, length)
	})
	return f
}

func (a *readAhead) read(file *File, offset, length int64) (fileio.Extent, error) {
	in, err := a.fs.OpenSized(a.ctx, file.Path, file.Entry.Size)
	if err != nil {
		return fileio.Extent{}, err
	}
	defer in.Close()

	data := make([]byte, length)
	_, err = in.ReadAt(data, offset)
	return fileio.Extent{Offset: offset, Data: data}, err
}

func (f *fetch) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// dropLocked returns the memory of a fetch to the budget, unless that has been done.
func (a *readAhead) dropLocked(f *fetch) {
	if a.held[f] {
		delete(a.held, f)
		a.heldBytes -= f.size
		f.release()
	}
}

// serve wraps file, the opened f, so that it reads from memory whatever was fetched of it.
// It waits for a fetch that is still running.
func (a *readAhead) serve(ctx context.Context, f *File, file fileio.File) (fileio.File, error) {
	taken := a.take(f)
	if taken == nil {
		return file, nil
	}
	select {
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), file.Close())
	case <-taken.done:
	}

	served := &servedFile{File: file, ahead: a, fetch: taken}
	if taken.err != nil {
		return nil, errors.Join(taken.err, served.Close())
	}
	return served, nil
}

// A servedFile is an open file with a fetched part, whose memory it holds until it is closed.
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
	f.ahead.dropLocked(f.fetch)
	return f.File.Close()
}
