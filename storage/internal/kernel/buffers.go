package kernel

import (
	"math/bits"
	"sync"
)

// Input bytes are recycled, since clearing and faulting in fresh memory for
// them costs as much as reading them. There are four sizes to each doubling.
var buffers [4 * 64]sync.Pool

// sizeClass returns the pool for n bytes, and the capacity of its buffers.
func sizeClass(n int) (class, capacity int) {
	last := max(n, 4<<10) - 1
	shift := bits.Len(uint(last)) - 3
	top := last >> shift
	return 4*shift + top&3, (top + 1) << shift
}

// allocate returns n bytes of unspecified content.
func allocate(n int) []byte {
	class, capacity := sizeClass(n)
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return (*b)[:n]
	}
	return make([]byte, n, capacity)
}

// recycle takes back what allocate returned, or nil.
func recycle(b []byte) {
	if b != nil {
		class, _ := sizeClass(cap(b))
		buffers[class].Put(&b)
	}
}
