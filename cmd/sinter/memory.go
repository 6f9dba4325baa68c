package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// softLimit returns the limit for Go's garbage collector that keeps the process's resident size
// within 1.25 times a memory limit, with a margin that grows with the limit. Below 256 MiB that
// is out of reach, and the result only leaves the collector enough room not to run all the time.
func softLimit(limit int64) int64 {
	// The program's code and SQLite's memory are resident too, and take 80 to 100 MiB. The
	// last eighth of the 1.25 is for the rest of those, and for the collector being late.
	const (
		outsideHeap = 72 * humanize.MiByte
		leastHeap   = 56 * humanize.MiByte // about twice the heap of a process without jobs
	)
	target := limit + limit/8 - outsideHeap
	floor := limit/2 + limit/8 + leastHeap
	return max(target, floor)
}

// A memorySize is a flag that takes sizes such as 512MiB or 2GB.
type memorySize int64

func (m *memorySize) Type() string { return "size" }

func (m *memorySize) String() string {
	if *m == 0 {
		return "" // The help then shows no default.
	}
	return humanize.IBytes(uint64(*m))
}

func (m *memorySize) Set(s string) error {
	const lowest, highest = 16 * humanize.MiByte, humanize.PiByte
	n, err := humanize.ParseBytes(s)
	if err != nil || n < lowest || n > highest {
		return fmt.Errorf("%q is not a size of at least %s, such as 512MiB or 4GiB", s, humanize.IBytes(lowest))
	}
	*m = memorySize(n)
	return nil
}
