package queue

import (
	"errors"
	"os"
	"syscall"
)

// A process identifies a running program, so that others on its host can tell when it has ended.
type process struct {
	host string
	pid  int
	// pidSpace is equal for processes that know each other by the same ids.
	// Containers may share a host name and yet not that.
	pidSpace string
}

func thisProcess() process {
	// Where there is no /proc there are no such containers, and the name is enough.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return process{
		host:     storable(host),
		pid:      os.Getpid(),
		pidSpace: storable(host + " " + namespace + " " + string(boot)),
	}
}

// seesEnded reports whether other has certainly ended, which saves waiting for its lease.
func (p process) seesEnded(other process) bool {
	return p.pidSpace == other.pidSpace && errors.Is(syscall.Kill(other.pid, 0), syscall.ESRCH)
}
