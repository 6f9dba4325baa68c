//go:build !linux

package fileio

import "os"

// startWriteback does nothing, because only Linux has the system call.
func startWriteback(*os.File, int64, int64) {}
