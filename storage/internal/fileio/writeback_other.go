//go:build !linux

package fileio

import "os"

// startWriteback does nothing, because only Linux has the system call.
func startWriteback(*os.File, int64, int64) {}

// readableWhileOpen reports whether a file that is being written can be read through another descriptor.
func readableWhileOpen(*os.File) bool { return true }
