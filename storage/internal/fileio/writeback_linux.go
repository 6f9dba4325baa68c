package fileio

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback tells the kernel to start writing a range of a file to the disk, and
// does not wait for it. It is only a hint: the final sync reports any failure.
func startWriteback(f *os.File, offset, n int64) {
	conn, err := f.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(fd uintptr) {
		_ = unix.SyncFileRange(int(fd), offset, n, unix.SYNC_FILE_RANGE_WRITE)
	})
}
