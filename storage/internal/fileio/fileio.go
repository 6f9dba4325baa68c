// Package fileio reads, writes, lists and removes the files of a table.
//
// [FS] is the interface that the rest of Sinter uses. [Local] implements it for this
// machine's disk, and the package stores adds the object stores. [Staging] wraps an FS
// to remove the files of a commit that did not happen, and a [Syncer] makes many small
// files durable together. [Parse] and [Resolver] tell when two locations name the same file.
//
// A location is a path or a URL, as a table's metadata records it. Locations are
// literal, as they are for Java and PyIceberg: "%3A" in a location is three
// characters of a file name.
package fileio

import (
	"context"
	"io"
	"time"

	"github.com/sinter/sinter/internal/fault"
)

// An FS is a place where files live.
type FS interface {
	// Open opens a file for reading.
	Open(ctx context.Context, location string) (File, error)
	// OpenSized is Open for a file whose size the table records, which saves a request.
	// If the file is missing or has another size, the error may come only from a read.
	OpenSized(ctx context.Context, location string, size int64) (File, error)
	// Read returns a file's contents.
	Read(ctx context.Context, location string) ([]byte, error)
	// Create starts a file that does not exist yet.
	Create(ctx context.Context, location string) (Writer, error)
	// Remove deletes a file. One that is already gone is no error.
	Remove(ctx context.Context, location string) error
	// RemoveMany removes each location, by up to parallel requests at once (0 for the
	// default). It calls done once for each location, and returns the errors by location.
	RemoveMany(ctx context.Context, locations []string, parallel int, done func()) map[string]error
	// KeepsDeleted reports whether the store is set to leave a file where it is when
	// Remove, RemoveMany or Move succeeds. At most it then tags the file for a lifecycle rule.
	KeepsDeleted(location string) bool
	// Move renames a file and sets its modification time to now. It fails with
	// fs.ErrExist rather than replace a file.
	Move(ctx context.Context, from, to string) error
	// RemoveEmptyDirs removes dir and the directories below it that hold no
	// file, as far as it can.
	RemoveEmptyDirs(dir string)
	// Walk calls visit for the files below dir, leaving out each file or directory whose
	// name skip accepts. A missing dir is empty. The files come one at a time, in any
	// order, and some may come twice. An error from visit ends the walk, which returns it.
	Walk(ctx context.Context, dir string, skip func(name string) bool, visit func(Info) error) error
}

// A File is open for reading.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// A Writer is a file being written. Once Close returns nil, the file and its
// name survive a loss of power. Only the staging areas of a [Syncer] leave that for later.
type Writer interface {
	io.WriteCloser
	// Abort releases a writer without finishing the file, which the caller
	// removes. After Close it does nothing.
	Abort()
}

// Info describes a listed file.
type Info struct {
	Location string
	Size     int64
	Modified time.Time
}

// An Extent is a range of a file's bytes, held in memory.
type Extent struct {
	Offset int64
	Data   []byte
}

// Fill fills p with the file's bytes at an offset, and reports whether the extent had them all.
func (e *Extent) Fill(p []byte, offset int64) bool {
	at := offset - e.Offset
	if at < 0 || int64(len(p)) > int64(len(e.Data))-at {
		return false
	}
	copy(p, e.Data[at:])
	return true
}

// CheckSize refuses a file whose size is not the one on record.
func CheckSize(location string, got, want int64) error {
	if got == want {
		return nil
	}
	return fault.Errorf(fault.ErrDamaged,
		"%s is damaged: it has %d bytes where its manifest records %d; restore it, or roll the table back",
		location, got, want)
}

// WriteFile creates a file with the given contents.
func WriteFile(ctx context.Context, fs FS, location string, data []byte) error {
	w, err := fs.Create(ctx, location)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}
