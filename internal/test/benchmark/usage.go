package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A sample is what one statement cost a process.
type sample struct {
	wall time.Duration
	cpu  time.Duration
	peak int64 // the most resident bytes
}

func (s sample) wallSeconds() float64 { return s.wall.Seconds() }
func (s sample) cpuSeconds() float64  { return s.cpu.Seconds() }
func (s sample) peakMiB() float64     { return float64(s.peak) / (1 << 20) }

// timed measures how long f takes, and what a process uses meanwhile. It needs Linux.
func timed(pid int, f func() error) (sample, error) {
	// By proc(5), this sets the peak resident size back to the present one.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		return sample{}, err
	}
	before, err := cpuTime(pid)
	if err != nil {
		return sample{}, err
	}

	began := time.Now()
	if err := f(); err != nil {
		return sample{}, err
	}
	wall := time.Since(began)

	after, err := cpuTime(pid)
	if err != nil {
		return sample{}, err
	}
	peak, err := peakMemory(pid)
	if err != nil {
		return sample{}, err
	}
	return sample{wall: wall, cpu: after - before, peak: peak}, nil
}

// cpuDuring waits for d, and returns the CPU time that a process used meanwhile.
func cpuDuring(pid int, d time.Duration) (time.Duration, error) {
	s, err := timed(pid, func() error {
		time.Sleep(d)
		return nil
	})
	return s.cpu, err
}

// sinceStart returns all that a process has used, given when it was started.
func sinceStart(pid int, began time.Time) (sample, error) {
	wall := time.Since(began)
	cpu, err := cpuTime(pid)
	if err != nil {
		return sample{}, err
	}
	peak, err := peakMemory(pid)
	return sample{wall: wall, cpu: cpu, peak: peak}, err
}

// cpuTime returns the user and system time of a process so far. It reads the process's clock,
// because /proc counts in ticks of 10 ms, and some statements take only a few.
func cpuTime(pid int) (time.Duration, error) {
	clock := int32(^pid<<3 | 2) // This is what clock_getcpuclockid(3) returns on Linux.
	var t unix.Timespec
	if err := unix.ClockGettime(clock, &t); err != nil {
		return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	return time.Duration(t.Nano()), nil
}

func peakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("peak memory of process %d: %w", pid, err)
	}
	return kib << 10, nil
}

func median(samples []sample, of func(sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
