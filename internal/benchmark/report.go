package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

func report(results []result, opts options) string {
	var out strings.Builder
	fmt.Fprintf(&out, "TPC-H scale %g on %d cores (%s); medians of %d after a warm-up.\n\n",
		opts.scale, runtime.NumCPU(), runtime.GOARCH, opts.runs)
	out.WriteString("| Workload | Input | Engine | Wall s | CPU s | Output | Times as fast |\n|---|---|---|--:|--:|---|--:|\n")
	wall := func(s sample) float64 { return s.wall.Seconds() }
	cpu := func(s sample) float64 { return s.cpu.Seconds() }
	for _, r := range results {
		baseline := median(r.samples[r.contenders[0]], wall)
		for _, name := range r.contenders {
			samples := r.samples[name]
			fmt.Fprintf(&out, "| %s | %s | %s | %.2f | %.2f | %s | %.1f |\n", r.workload, r.input.size(), name,
				median(samples, wall), median(samples, cpu), samples[0].output.size(), baseline/median(samples, wall))
		}
	}
	return out.String()
}

func (s state) size() string { return fmt.Sprintf("%d files, %.1f MB", s.files, float64(s.bytes)/1e6) }

func median(samples []sample, of func(sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
