package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// A sample is what one statement cost a process.
type sample struct {
	wall, cpu time.Duration
	peak      int64 // resident bytes
}

func (s sample) wallSeconds() float64 { return s.wall.Seconds() }
func (s sample) cpuSeconds() float64  { return s.cpu.Seconds() }
func (s sample) peakMiB() float64     { return float64(s.peak) / (1 << 20) }

// timed measures how long f takes, and what a process uses meanwhile. It needs Linux.
func timed(pid int, f func() error) (s sample, _ error) {
	// proc(5): this sets the peak resident size back to the present one.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		return s, err
	}
	before, err := cpuTime(pid)
	if err != nil {
		return s, err
	}
	began := time.Now()
	if err := f(); err != nil {
		return s, err
	}
	s.wall = time.Since(began)
	after, err := cpuTime(pid)
	if err != nil {
		return s, err
	}
	s.cpu = after - before
	s.peak, err = peakMemory(pid)
	return s, err
}

func cpuDuring(pid int, d time.Duration) (time.Duration, error) {
	s, err := timed(pid, func() error { time.Sleep(d); return nil })
	return s.cpu, err
}

// cpuTime returns the user and system time of a process so far.
func cpuTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// proc(5): the name ends at the last parenthesis, and the times are 11 fields on, in ticks of 10 ms.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system int64
	if _, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system); err != nil {
		return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	return time.Duration(user+system) * 10 * time.Millisecond, nil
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
