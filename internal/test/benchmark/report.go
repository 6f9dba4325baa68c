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

// A report presents the results of the workloads, as Markdown and as a chart.
type report struct {
	options
	machine string
	results []*result
}

// compares reports whether both Spark and Sinter took part, so that there are ratios to give.
func (rep report) compares() bool { return rep.has(sparkName) && rep.has(sinterName) }

func (rep report) save() error {
	if err := os.MkdirAll(rep.out, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(rep.out, "benchmark.md"), []byte(rep.markdown()), 0o644); err != nil {
		return err
	}
	if !rep.compares() {
		return nil
	}
	return os.WriteFile(filepath.Join(rep.out, "benchmark.svg"), []byte(rep.chart()), 0o644)
}

func (rep report) markdown() string {
	heading := fmt.Sprintf("TPC-H scale %g on %s. Medians; timed runs: %d.\n", rep.scale, rep.machine, rep.runs)
	parts := []string{heading}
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

// summary returns a table with a row for each workload.
func (rep report) summary() string {
	var out strings.Builder
	out.WriteString(row("Workload", "Spark s", "Sinter s", "Times as fast", "Target",
		"iceberg-go s", "DuckDB s", "Sinter's peak MiB"))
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

// tenths formats a ratio. It rounds down, so that a missed target never looks met.
func tenths(ratio float64) string { return fmt.Sprintf("%.1f", math.Floor(ratio*10)/10) }

// seconds formats an engine's time. It is empty if the engine did not take part.
func (r *result) seconds(name string) string {
	for _, e := range r.entries {
		if e.name != name {
			continue
		}
		if e.problem != nil {
			return "failed"
		}
		return fmt.Sprintf("%.2f", e.wall())
	}
	return ""
}

// mean returns the geometric mean of Sinter's speedups, and how many there are.
func (rep report) mean() (mean float64, n int) {
	var logs float64
	for _, r := range rep.results {
		if s, ok := r.speedup(sinterName); ok {
			logs += math.Log(s)
			n++
		}
	}
	return math.Exp(logs / float64(n)), n
}

// verdict gives the mean, and lists the targets that were missed.
func (rep report) verdict() string {
	var out string
	if mean, n := rep.mean(); n > 0 {
		out = fmt.Sprintf("The geometric mean over %d of the %d workloads is **%s** times as fast as Spark; "+
			"the aim is %d. ", n, len(workloads), tenths(mean), aimedMean)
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

// misses returns a sentence for each way in which Sinter fell short.
func (r *result) misses() []string {
	speedup, ok := r.speedup(sinterName)
	if !ok {
		return []string{"there is no ratio, since Sinter or Spark did not do the job"}
	}
	spark := r.valid(sparkName)
	sinter := r.valid(sinterName)

	var missed []string
	add := func(format string, args ...any) { missed = append(missed, fmt.Sprintf(format, args...)) }
	if speedup < r.target {
		add("%s times as fast as Spark, where the target is %g", tenths(speedup), r.target)
	}
	for _, name := range []string{icebergGoName, duckName} {
		if rival := r.valid(name); rival != nil && rival.wall() <= sinter.wall() {
			add("%.2f s, where %s takes %.2f s", sinter.wall(), name, rival.wall())
		}
	}
	if peak := sinter.highest(sample.peakMiB); peak >= maxPeakMiB {
		add("a run took %.0f MiB of memory, where the limit is %d", peak, maxPeakMiB)
	}
	if size := sizeRatio(sinter, spark); r.job.rewrites() && size > maxSizeRatio {
		add("the output is %.3f times the size of Spark's, where the limit is %.2f", size, maxSizeRatio)
	}
	for _, t := range r.reads {
		if t.ratio() > maxReadRatio {
			add("DuckDB's %s takes %.2f times as long as on Spark's output, where the limit is %.2f",
				t.name, t.ratio(), maxReadRatio)
		}
	}
	return missed
}

func sizeRatio(a, b *entry) float64 { return float64(a.output.bytes) / float64(b.output.bytes) }

// details returns a table with a row for each engine that finished a workload.
func (rep report) details() string {
	var out strings.Builder
	out.WriteString(row("Workload", "Input", "Engine", "Runs", "Wall s", "CPU s", "Peak MiB", "Output"))
	out.WriteString("|---|---|---|--:|--:|--:|--:|---|\n")
	for _, r := range rep.results {
		name := "`" + r.name + "`"
		input := r.before.String()
		for _, e := range r.entries {
			if len(e.samples) == 0 {
				continue
			}
			fmt.Fprintf(&out, "| %s | %s | %s | %d | %.2f | %.2f | %.0f | %s |\n",
				name, input, e.name, len(e.samples), e.wall(), e.cpu(), e.peak(), e.output)
			// Only the first row of a workload names it.
			name = ""
			input = ""
		}
	}
	return out.String()
}

func (rep report) problems() []string {
	var lines []string
	for _, r := range rep.results {
		for _, e := range r.entries {
			if e.problem != nil {
				lines = append(lines, e.describeProblem(r.name))
			}
		}
	}
	return lines
}

// readTimes returns a table that compares Sinter's output with Spark's, or "" if no output was read.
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

// describeMachine returns what Linux says about the hardware, and about other work on it.
func describeMachine() string {
	find := func(path, pattern string) string {
		text, _ := os.ReadFile(path) // Without the file, the fact is unknown.
		if m := regexp.MustCompile(pattern).FindSubmatch(text); m != nil {
			return string(m[1])
		}
		return "unknown"
	}
	model := find("/proc/cpuinfo", `model name\s*: (.*)`)
	load := find("/proc/loadavg", `^(\S+)`)
	return fmt.Sprintf("%d cores (%s, %s), with a load average of %s at the start",
		runtime.NumCPU(), model, runtime.GOARCH, load)
}
