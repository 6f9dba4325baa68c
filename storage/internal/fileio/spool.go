package fileio

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// spoolBytes is the most that a spool keeps in memory.
const spoolBytes = 256 << 10

// A Spool holds bytes that are needed again soon, such as an upload until the store has
// confirmed it. All but the last few are in a temporary file that has no name. That keeps
// the memory of a spool small, however many are open.
type Spool struct {
	Dir string // for the temporary file; "" means the system's default

	file   *os.File // nil while everything fits in the buffer
	buffer []byte   // what follows the file's bytes
	size   int64
}

// Size returns how much has been written.
func (s *Spool) Size() int64 { return s.size }

// Write implements io.Writer.
func (s *Spool) Write(p []byte) (int, error) {
	if len(s.buffer)+len(p) <= spoolBytes {
		s.buffer = append(s.buffer, p...)
	} else if err := s.spill(p); err != nil {
		return 0, err
	}
	s.size += int64(len(p))
	return len(p), nil
}

// spill moves the buffer, and then p, to the file.
func (s *Spool) spill(p []byte) error {
	err := s.writeFile(p)
	s.buffer = s.buffer[:0]
	if err != nil {
		// Only the text is kept, so that a missing directory is not mistaken for a missing object.
		return fmt.Errorf("write a temporary file; check $TMPDIR, or s3.staging-dir for an upload: %s", err.Error())
	}
	return nil
}

// writeFile appends the buffer and p to the file, which it creates if there is none yet.
func (s *Spool) writeFile(p []byte) error {
	if s.file == nil {
		f, err := os.CreateTemp(s.Dir, "sinter-spool-")
		if err != nil {
			return err
		}
		s.file = f
		// Without a name, the file goes away by itself, even after a crash.
		if err := os.Remove(f.Name()); err != nil {
			return err
		}
	}

	if _, err := s.file.Write(s.buffer); err != nil {
		return err
	}
	_, err := s.file.Write(p)
	return err
}

// Contents returns what was written, which stays readable until Release.
func (s *Spool) Contents() (io.ReaderAt, error) {
	if s.file == nil {
		return bytes.NewReader(s.buffer), nil
	}
	if err := s.spill(nil); err != nil {
		return nil, err
	}
	return s.file, nil
}

// Release frees the memory and the disk.
func (s *Spool) Release() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed.
	}
	s.file = nil
	s.buffer = nil
}
