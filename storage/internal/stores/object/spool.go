package object

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// spoolBytes is what a spool keeps in memory.
const spoolBytes = 256 << 10

// A Spool holds bytes until a store has confirmed them, so that they can be sent
// again. Beyond a few, they are in a temporary file that has no name. That keeps
// the memory of an upload small, however many are open.
type Spool struct {
	Dir string // "" is the system's

	buffer []byte // what follows the file's bytes
	file   *os.File
	size   int64
}

// Size returns how much has been written.
func (s *Spool) Size() int64 { return s.size }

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
func (s *Spool) spill(p []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.Dir, "sinter-upload-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	for _, data := range [][]byte{s.buffer, p} {
		if err == nil {
			_, err = s.file.Write(data)
		}
	}
	s.buffer = s.buffer[:0]
	if err != nil {
		// Only the text is kept, so that a missing directory does not pass for a missing object.
		return fmt.Errorf("stage an upload in a temporary file; check $TMPDIR or s3.staging-dir: %s", err.Error())
	}
	return nil
}

// Contents returns what was written, which stays readable until Release.
func (s *Spool) Contents() (io.ReaderAt, error) {
	if s.file == nil {
		return bytes.NewReader(s.buffer), nil
	}
	return s.file, s.spill(nil)
}

// Release frees the memory and the disk.
func (s *Spool) Release() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed.
	}
	s.file = nil
	s.buffer = nil
}
