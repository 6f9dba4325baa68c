// Package fileio reads, writes, lists and removes the files of a table.
//
// Locations are literal, as they are for Java and PyIceberg: "%3A" in a
// location is three characters of a file name.
package fileio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// An FS is a place where files live.
type FS interface {
	Open(ctx context.Context, location string) (File, error)
	// Create starts a file that does not exist yet.
	Create(ctx context.Context, location string) (Writer, error)
	// Remove deletes a file. One that is already gone is no error.
	Remove(ctx context.Context, location string) error
	// Move renames a file and sets its modification time to now. It fails with
	// fs.ErrExist rather than replace a file.
	Move(ctx context.Context, from, to string) error
	// RemoveEmptyDirs removes dir and the directories below it that hold no
	// file, as far as it can.
	RemoveEmptyDirs(dir string)
	// List returns the files below dir, leaving out each file or directory
	// whose name skip accepts. A missing dir is empty.
	List(ctx context.Context, dir string, skip func(name string) bool) ([]Info, error)
}

// A File is open for reading.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// A Writer is a file being written. Once Close returns nil, the file and its
// name survive a loss of power.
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

// ReadFile returns a file's contents.
func ReadFile(ctx context.Context, fs FS, location string) ([]byte, error) {
	f, err := fs.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	data := make([]byte, f.Size())
	_, err = io.ReadFull(io.NewSectionReader(f, 0, f.Size()), data)
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, fmt.Errorf("read %s: %w", location, err)
	}
	return data, nil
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
