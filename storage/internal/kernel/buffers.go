package kernel

import (
	"math/bits"
	"sync"
)

// buffers has a pool for each size of buffer, with four sizes to each power of two. The buffers for input are
// recycled because getting fresh, cleared memory for them costs as much as reading them.
var buffers [4 * 64]sync.Pool

// sizeClass returns the pool for n bytes, and the capacity of its buffers.
func sizeClass(n int) (class, capacity int) {
	const minCapacity = 256
	// The class depends on the top three bits of the last index, and on their place.
	last := max(n, minCapacity) - 1
	shift := bits.Len(uint(last)) - 3
	top := last >> shift // from 4 to 7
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
