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

// readableWhileOpen reports whether a file that is being written can be read through another
// descriptor. A FUSE mount of an object store may show its contents only once it is closed.
func readableWhileOpen(f *os.File) bool {
	var info unix.Statfs_t
	err := unix.Fstatfs(int(f.Fd()), &info)
	return err == nil && info.Type != unix.FUSE_SUPER_MAGIC
}
