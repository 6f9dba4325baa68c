package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A costReport presents the results of the cost cases as Markdown.
type costReport struct {
	options
	machine string
	results []*costResult
}

func (rep costReport) save() error {
	if err := os.MkdirAll(rep.out, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(rep.out, "cost.md"), []byte(rep.markdown()), 0o644)
}

func (rep costReport) markdown() string {
	parts := []string{
		fmt.Sprintf("Costs with a memory limit of %s, on %s. Medians, but for the highest peak; timed runs: %d.\n",
			costMemoryLimit, rep.machine, rep.runs),
		rep.besideSpark(),
		rep.alone(),
		rep.writers(),
		requestTable(rep.results),
		rep.verdict(),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// markdownTable returns a table whose first two columns are text and the others numbers, or "" if it has no rows.
func markdownTable(rows []string, headings ...string) string {
	if len(rows) == 0 {
		return ""
	}
	return row(headings...) + "|---|---|" + strings.Repeat("--:|", len(headings)-2) + "\n" + strings.Join(rows, "")
}

// besideSpark returns a table of the cases in which Spark took part.
func (rep costReport) besideSpark() string {
	var rows []string
	for _, r := range rep.results {
		if !rep.comparesWithSpark(r.costCase) {
			continue
		}
		var speedup string
		if s, ok := r.timesAsFast(); ok {
			speedup = "**" + tenths(s) + "**"
		}
		cells := slices.Concat(rep.labels(r), r.spark.usageCells(), r.sinter.usageCells())
		rows = append(rows, row(append(cells, speedup, fmt.Sprint(r.speedup), rep.growthCell(r))...))
	}
	return markdownTable(rows, "Table", "Task", "Spark s", "CPU s", "Peak MiB", "Sinter s", "CPU s", "Peak MiB",
		"Times as fast", "Target", "Times the CPU of a tenth")
}

// alone returns a table of the other cases that are timed.
func (rep costReport) alone() string {
	var rows []string
	for _, r := range rep.results {
		if !rep.comparesWithSpark(r.costCase) && !r.table.onS3 {
			cells := slices.Concat(rep.labels(r), r.sinter.usageCells())
			rows = append(rows, row(append(cells, rep.growthCell(r))...))
		}
	}
	return markdownTable(rows, "Table", "Task", "Sinter s", "CPU s", "Peak MiB", "Times the CPU of a tenth")
}

// writers returns a table of the cases that had a writer beside them.
func (rep costReport) writers() string {
	var rows []string
	for _, r := range rep.results {
		w := r.writer
		if w.paced+w.failures == 0 {
			continue
		}
		slowest := "failed"
		if r.sinter.done() {
			slowest = fmt.Sprintf("%.2f", r.sinter.highest(sample.wallSeconds))
		}
		pace := fmt.Sprintf("%.1f", float64(w.paced)/w.time.Seconds())
		rows = append(rows, row(append(rep.labels(r), slowest, fmt.Sprint(w.paced), pace, fmt.Sprint(w.failures))...))
	}
	return markdownTable(rows, "Table", "Task", "Slowest run s", "Writer's commits", "A second", "Its failures")
}

func (rep costReport) labels(r *costResult) []string {
	size := humanize.Comma(int64(rep.scaled(r.table.size)))
	return []string{size + " " + r.table.kind.unit, "`" + r.name + "`"}
}

// usageCells formats an engine's wall time, CPU time and peak memory.
func (e *entry) usageCells() []string {
	if e.problem != nil {
		return []string{"failed", "", ""}
	}
	if !e.done() {
		return []string{"", "", ""}
	}
	return []string{
		fmt.Sprintf("%.2f", e.wall()),
		fmt.Sprintf("%.2f", e.cpu()),
		fmt.Sprintf("%.0f", e.highest(sample.peakMiB)),
	}
}

func (r *costResult) timesAsFast() (float64, bool) {
	if !r.spark.done() || !r.sinter.done() {
		return 0, false
	}
	return r.spark.wall() / r.sinter.wall(), true
}

// growth returns Sinter's CPU time over that of the same task on a tenth of the table, if it did both.
func (rep costReport) growth(r *costResult) (float64, bool) {
	tenth := r.table
	tenth.size /= 10
	for _, other := range rep.results {
		if other.table == tenth && other.name == r.name && other.sinter.done() && r.sinter.done() {
			return r.sinter.cpu() / other.sinter.cpu(), true
		}
	}
	return 0, false
}

func (rep costReport) growthCell(r *costResult) string {
	growth, ok := rep.growth(r)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%.1f", growth)
}

// verdict lists the tasks that were not done, and the targets that were missed.
func (rep costReport) verdict() string {
	missed := rep.problems()
	for _, r := range rep.results {
		for _, miss := range rep.misses(r) {
			missed = append(missed, "`"+r.fullName()+"`: "+miss+".")
		}
	}
	if len(missed) == 0 {
		return "No case missed a target that this run could judge.\n"
	}
	return "Missed targets:\n\n" + bullets(missed)
}

func (rep costReport) problems() []string {
	var lines []string
	for _, r := range rep.results {
		for _, e := range []*entry{&r.spark, &r.sinter} {
			if e.problem != nil {
				lines = append(lines, e.describeProblem(r.fullName()))
			}
		}
	}
	return lines
}

// misses returns a sentence for each way in which Sinter fell short.
func (rep costReport) misses(r *costResult) []string {
	var missed []string
	add := func(format string, args ...any) { missed = append(missed, fmt.Sprintf(format, args...)) }
	if r.writer.failures > 0 {
		add("%d of the writer's commits failed", r.writer.failures)
	}
	if !r.sinter.done() {
		return missed
	}

	if speedup, ok := r.timesAsFast(); ok && speedup < r.speedup {
		add("%s times as fast as Spark, where the target is %g", tenths(speedup), r.speedup)
	}
	if cpu := r.sinter.cpu(); r.cpu > 0 && cpu > r.cpu.Seconds() {
		add("%.2f s of CPU, where the limit is %g", cpu, r.cpu.Seconds())
	}
	if wall := r.sinter.highest(sample.wallSeconds); r.wall > 0 && wall > r.wall.Seconds() {
		add("a run took %.2f s, where the limit is %g", wall, r.wall.Seconds())
	}
	if peak := r.sinter.highest(sample.peakMiB); peak > maxCostPeakMiB {
		add("a run took %.0f MiB of memory, where the limit is %d", peak, maxCostPeakMiB)
	}
	if growth, ok := rep.growth(r); ok && growth > maxGrowth {
		add("%.2f times the CPU of a tenth of the table, where the limit is %d", growth, maxGrowth)
	}
	return missed
}
