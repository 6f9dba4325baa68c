package rewrite

import (
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// sharedSpillBytes is the size from which a shared spill takes no new users. Its disk space
// is freed only when its last user leaves, and in a busy process that might never happen.
const sharedSpillBytes = 256 << 20

// A sharedSpill is a temporary file that permutations share. Thousands of sorted groups may
// wait for one commit, and a file for each would use up the process's file descriptors.
type sharedSpill struct {
	file sorting.Spill

	// These are guarded by the mutex of sharedSpills.
	users int
	size  int
}

var sharedSpills struct {
	sync.Mutex
	current *sharedSpill // the one that takes new users, or nil
}

// acquireSharedSpill returns a shared spill, which the caller must release.
func acquireSharedSpill() *sharedSpill {
	sharedSpills.Lock()
	defer sharedSpills.Unlock()
	if sharedSpills.current == nil {
		sharedSpills.current = new(sharedSpill)
	}
	sharedSpills.current.users++
	return sharedSpills.current
}

func (s *sharedSpill) write(data []byte) (sorting.Extent, error) {
	extent, err := s.file.Write(data)

	sharedSpills.Lock()
	defer sharedSpills.Unlock()
	s.size += len(data)
	if err != nil || s.size >= sharedSpillBytes {
		s.refuseNewUsersLocked()
	}
	return extent, err
}

func (s *sharedSpill) release() {
	sharedSpills.Lock()
	defer sharedSpills.Unlock()
	s.users--
	if s.users == 0 {
		s.refuseNewUsersLocked()
		s.file.Close()
	}
}

func (s *sharedSpill) refuseNewUsersLocked() {
	if sharedSpills.current == s {
		sharedSpills.current = nil
	}
}
