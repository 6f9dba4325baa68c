package fileio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
)

// Local is the FS of this machine's disk.
type Local struct{}

// call runs one file operation unless ctx has ended. It goes through intercept, so
// that tests can watch the operation or make it fail.
func call(ctx context.Context, op intercept.Op, name string, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return intercept.Do(ctx, op, name, do)
}

func localPath(location string) (string, error) {
	u := Parse(location)
	if !u.Local() {
		return "", fault.Errorf(fault.ErrUnsupported, "%s is not on a local disk", location)
	}
	return u.Path, nil
}

// Open implements FS.
func (Local) Open(ctx context.Context, location string) (File, error) {
	name, err := localPath(location)
	if err != nil {
		return nil, err
	}
	f, err := open(ctx, intercept.Open, name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &localFile{ctx: ctx, f: f, size: info.Size()}, nil
}

// OpenSized implements FS.
func (l Local) OpenSized(ctx context.Context, location string, size int64) (File, error) {
	f, err := l.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	if err := CheckSize(location, f.Size(), size); err != nil {
		_ = f.Close() // The damage is the error to report.
		return nil, err
	}
	return f, nil
}

// Read implements FS.
func (l Local) Read(ctx context.Context, location string) ([]byte, error) {
	f, err := l.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	data := make([]byte, f.Size())
	_, err = io.ReadFull(io.NewSectionReader(f, 0, f.Size()), data)
	closeErr := f.Close()
	if err := errors.Join(err, closeErr); err != nil {
		return nil, fmt.Errorf("read %s: %w", location, err)
	}
	return data, nil
}

// open opens a file through call, which may report a failure even though the file was opened.
func open(ctx context.Context, op intercept.Op, name string, flags int) (f *os.File, err error) {
	err = call(ctx, op, name, func() (err error) {
		f, err = openUnpolled(name, flags)
		return err
	})
	if err != nil && f != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, err
}

// openUnpolled is os.OpenFile without its offer of the file to the network poller. That takes
// five system calls on Linux, and always fails for a file on a disk.
func openUnpolled(name string, flags int) (*os.File, error) {
	for {
		fd, err := syscall.Open(name, flags|syscall.O_CLOEXEC, 0o666)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// A localFile is a file on the disk that is open for reading.
type localFile struct {
	ctx  context.Context // held because io's interfaces take none
	f    *os.File
	size int64
}

func (f *localFile) Size() int64  { return f.size }
func (f *localFile) Close() error { return f.f.Close() }

func (f *localFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = call(f.ctx, intercept.Read, f.f.Name(), func() (err error) {
		n, err = f.f.ReadAt(p, off)
		return err
	})
	return n, err
}

// Create implements FS.
func (Local) Create(ctx context.Context, location string) (Writer, error) {
	name, err := localPath(location)
	if err != nil {
		return nil, err
	}
	if err := MakeDir(ctx, filepath.Dir(name)); err != nil {
		return nil, err
	}
	f, err := open(ctx, intercept.Create, name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	return &localWriter{ctx: ctx, f: f}, nil
}

// A localWriter is a file on the disk that is being written.
type localWriter struct {
	ctx     context.Context
	f       *os.File
	written int64
	started int64 // how many of the written bytes the kernel was told to write back
}

// writebackBytes is the step in which a file goes to the disk while it is being
// written, so that the final sync has little left to wait for.
const writebackBytes = 2 << 20

func (w *localWriter) Write(p []byte) (n int, err error) {
	err = call(w.ctx, intercept.Write, w.f.Name(), func() (err error) {
		n, err = w.f.Write(p)
		return err
	})
	w.written += int64(n)
	if end := w.written - w.written%writebackBytes; end > w.started {
		startWriteback(w.f, w.started, end-w.started)
		w.started = end
	}
	return n, err
}

func (w *localWriter) Close() error {
	if err := w.syncAndClose(w.ctx); err != nil {
		return err
	}
	return SyncDir(w.ctx, filepath.Dir(w.f.Name()))
}

// syncAndClose closes the file once its contents are durable. Its name may not be yet.
func (w *localWriter) syncAndClose(ctx context.Context) error {
	syncErr := call(ctx, intercept.Sync, w.f.Name(), w.f.Sync)
	closeErr := w.f.Close()
	return errors.Join(syncErr, closeErr)
}

func (w *localWriter) Abort() { _ = w.f.Close() }

// SyncDir makes the names in a local directory survive a loss of power.
func SyncDir(ctx context.Context, dir string) error {
	return call(ctx, intercept.SyncDir, dir, func() error {
		d, err := openUnpolled(dir, os.O_RDONLY)
		if err != nil {
			return err
		}
		err = d.Sync()
		if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
			err = nil // Some network file systems cannot sync a directory.
		}
		return errors.Join(err, d.Close())
	})
}

// mkdirs keeps one goroutine from using a directory that another has made but
// not yet synced.
var mkdirs sync.Mutex

// MakeDir creates a local directory and its parents, durably.
func MakeDir(ctx context.Context, dir string) error {
	mkdirs.Lock()
	defer mkdirs.Unlock()
	return makeDir(ctx, dir)
}

func makeDir(ctx context.Context, dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeDir(ctx, parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := SyncDir(ctx, parent); err != nil {
		// If the directory stayed, the next call would assume that it is durable.
		_ = os.Remove(dir)
		return err
	}
	return nil
}

// Sidecar returns the name of a local file's sidecar: the checksum file that Hadoop
// writes beside it. Listings hide sidecars, so each must go when its file does.
func Sidecar(name string) string {
	return filepath.Join(filepath.Dir(name), "."+filepath.Base(name)+".crc")
}

// IsSidecar reports whether a file name is that of a sidecar.
func IsSidecar(name string) bool {
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc")
}

// RemoveEmptyDirs implements FS.
func (l Local) RemoveEmptyDirs(dir string) {
	name, err := localPath(dir)
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(name)
	for _, e := range entries {
		if e.IsDir() {
			l.RemoveEmptyDirs(filepath.Join(name, e.Name()))
		}
	}
	_ = syscall.Rmdir(name)
}
