package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

type report struct {
	options
	machine string
	results []*result
}

// compares says whether there are ratios to give.
func (rep report) compares() bool { return rep.has(sparkName) && rep.has(sinterName) }

func (rep report) save() error {
	if err := os.MkdirAll(rep.out, 0o755); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(rep.out, "benchmark.md"), []byte(rep.markdown()), 0o644)
	if err != nil || !rep.compares() {
		return err
	}
	return os.WriteFile(filepath.Join(rep.out, "benchmark.svg"), []byte(rep.chart()), 0o644)
}

func (rep report) markdown() string {
	parts := []string{fmt.Sprintf("TPC-H scale %g on %s. Medians; timed runs: %d.\n", rep.scale, rep.machine, rep.runs)}
	if !rep.has(sparkName) {
		parts = append(parts, "Rows were not checked, since Spark did not run.\n")
	}
	if rep.compares() {
		parts = append(parts, rep.summary(), rep.verdict())
	}
	parts = append(parts, rep.details())
	if problems := rep.problems(); len(problems) > 0 {
		parts = append(parts, "These did not do the job, so their times do not count:\n", bullets(problems))
	}
	if rep.compares() {
		parts = append(parts, rep.readTimes())
	}
	return strings.Join(parts, "\n")
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func bullets(lines []string) string { return "- " + strings.Join(lines, "\n- ") + "\n" }

// summary has a row for each workload.
func (rep report) summary() string {
	var out strings.Builder
	out.WriteString("| Workload | Spark s | Sinter s | Times as fast | Target | iceberg-go s | DuckDB s | Sinter's peak MiB |\n")
	out.WriteString("|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, r := range rep.results {
		var speedup, peak string
		if s, ok := r.speedup(sinterName); ok {
			speedup = "**" + tenths(s) + "**"
			peak = fmt.Sprintf("%.0f", r.valid(sinterName).peak())
		}
		out.WriteString(row("`"+r.name+"`", r.seconds(sparkName), r.seconds(sinterName), speedup, fmt.Sprint(r.target),
			r.seconds(icebergGoName), r.seconds(duckName), peak))
	}
	return out.String()
}

// tenths rounds down, so that a missed target never looks met.
func tenths(ratio float64) string { return fmt.Sprintf("%.1f", math.Floor(ratio*10)/10) }

func (r *result) seconds(name string) string {
	for _, e := range r.entries {
		if e.name == name && e.problem != nil {
			return "failed"
		} else if e.name == name {
			return fmt.Sprintf("%.2f", e.wall())
		}
	}
	return ""
}

// mean is the geometric mean of Sinter's speedups, and how many there are.
func (rep report) mean() (mean float64, n int) {
	var logs float64
	for _, r := range rep.results {
		if s, ok := r.speedup(sinterName); ok {
			logs = logs + math.Log(s)
			n++
		}
	}
	return math.Exp(logs / float64(n)), n
}

func (rep report) verdict() string {
	var out string
	if mean, n := rep.mean(); n > 0 {
		out = fmt.Sprintf("The geometric mean over %d of the %d workloads is **%s** times as fast as Spark; the aim is %d. ",
			n, len(workloads), tenths(mean), aimedMean)
	}
	var missed []string
	for _, r := range rep.results {
		for _, miss := range r.misses() {
			missed = append(missed, "`"+r.name+"`: "+miss+".")
		}
	}
	if len(missed) == 0 {
		return out + "No workload missed a target.\n"
	}
	return out + "Missed targets:\n\n" + bullets(missed)
}

// misses says where Sinter fell short.
func (r *result) misses() (missed []string) {
	add := func(format string, args ...any) { missed = append(missed, fmt.Sprintf(format, args...)) }
	speedup, ok := r.speedup(sinterName)
	if !ok {
		return []string{"there is no ratio, since Sinter or Spark did not do the job"}
	}
	spark := r.valid(sparkName)
	sinter := r.valid(sinterName)
	if speedup < r.target {
		add("%s times as fast as Spark, where the target is %g", tenths(speedup), r.target)
	}
	for _, name := range []string{icebergGoName, duckName} {
		if rival := r.valid(name); rival != nil && rival.wall() <= sinter.wall() {
			add("%.2f s, where %s takes %.2f s", sinter.wall(), name, rival.wall())
		}
	}
	var peak float64
	for _, s := range sinter.samples {
		peak = max(peak, s.peakMiB())
	}
	if peak >= maxPeakMiB {
		add("a run took %.0f MiB of memory, where the limit is %d", peak, maxPeakMiB)
	}
	if size := sizeRatio(sinter, spark); r.job.rewrites() && size > maxSizeRatio {
		add("the output is %.3f times the size of Spark's, where the limit is %.2f", size, maxSizeRatio)
	}
	for _, t := range r.reads {
		if t.ratio() > maxReadRatio {
			add("DuckDB's %s takes %.2f times as long as on Spark's output, where the limit is %.2f", t.name, t.ratio(), maxReadRatio)
		}
	}
	return missed
}

func sizeRatio(a, b *entry) float64 { return float64(a.output.bytes) / float64(b.output.bytes) }

// details has a row for each engine that finished a workload.
func (rep report) details() string {
	var out strings.Builder
	out.WriteString("| Workload | Input | Engine | Runs | Wall s | CPU s | Peak MiB | Output |\n|---|---|---|--:|--:|--:|--:|---|\n")
	for _, r := range rep.results {
		name := "`" + r.name + "`"
		input := r.before.String()
		for _, e := range r.entries {
			if len(e.samples) > 0 {
				fmt.Fprintf(&out, "| %s | %s | %s | %d | %.2f | %.2f | %.0f | %s |\n",
					name, input, e.name, len(e.samples), e.wall(), median(e.samples, sample.cpuSeconds), e.peak(), e.output)
				name = ""
				input = ""
			}
		}
	}
	return out.String()
}

func (rep report) problems() (lines []string) {
	for _, r := range rep.results {
		for _, e := range r.entries {
			if e.problem != nil {
				lines = append(lines, fmt.Sprintf("`%s`, %s: %.300s", r.name, e.name, strings.Join(strings.Fields(e.problem.Error()), " ")))
			}
		}
	}
	return lines
}

func (rep report) readTimes() string {
	var rows strings.Builder
	for _, r := range rep.results {
		if _, ok := r.speedup(sinterName); !ok || len(r.reads) == 0 {
			continue
		}
		cells := []string{"`" + r.name + "`", fmt.Sprintf("%.3f", sizeRatio(r.valid(sinterName), r.valid(sparkName)))}
		for _, t := range r.reads {
			cells = append(cells, fmt.Sprintf("%.2f (%.0f / %.0f ms)", t.ratio(), 1000*t.sinter, 1000*t.spark))
		}
		rows.WriteString(row(cells...))
	}
	if rows.Len() == 0 {
		return ""
	}
	return "Sinter's output over Spark's, in size and in DuckDB's time to read it:\n\n" +
		"| Workload | Size | Scan | Filter | Key range |\n|---|--:|--:|--:|--:|\n" + rows.String()
}

// describeMachine gives what Linux tells of the hardware, and of other work on it.
func describeMachine() string {
	find := func(path, pattern string) string {
		text, _ := os.ReadFile(path) // Without the file, the fact is unknown.
		if m := regexp.MustCompile(pattern).FindSubmatch(text); m != nil {
			return string(m[1])
		}
		return "unknown"
	}
	return fmt.Sprintf("%d cores (%s, %s), with a load average of %s at the start",
		runtime.NumCPU(), find("/proc/cpuinfo", `model name\s*: (.*)`), runtime.GOARCH, find("/proc/loadavg", `^(\S+)`))
}
