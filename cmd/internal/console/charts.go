package console

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// All positions are percentages of a chart, from its top left corner, so that a
// chart takes any width and its text keeps its size.

// A histogram shows a table's data files by size. It has a bar for each factor of four below
// the target size, rounded up to a power of two, and one for all that is above that.
type histogram struct {
	Bars    []bar
	TargetX float64
}

type bar struct {
	Range string // the sizes that it counts, in words
	Edge  string // the size at its right end
	Files int
	Small int // how many of the files are small

	X, Width  float64
	Y, Height float64
	// The part for the small files lies at the bottom of the bar.
	SmallY, SmallHeight float64
}

func (b bar) Middle() float64 { return b.X + b.Width/2 }
func (b bar) EdgeX() float64  { return b.X + b.Width + barGap/2 }

const barGap = 2

func newHistogram(h *procedures.Health) histogram {
	const (
		maxEdges = 8
		maxPower = 62 // of the largest power of two that an int64 holds
	)
	// An edge is given as its power of two, which is also its index in the counts.
	top := min(storage.SizeIndex(h.TargetSize), maxPower)
	var edges []int
	for power := top; power >= 0 && len(edges) < maxEdges; power -= 2 {
		edges = slices.Insert(edges, 0, power)
	}

	bars := make([]bar, len(edges)+1)
	most := 1
	smallLeft := h.SmallFiles
	for power, files := range h.SizeCounts {
		i, _ := slices.BinarySearch(edges, power)
		// The small files are the smallest ones.
		small := min(files, smallLeft)
		smallLeft -= small
		bars[i].Files += files
		bars[i].Small += small
		most = max(most, bars[i].Files)
	}

	slot := 100 / float64(len(bars))
	for i := range bars {
		b := &bars[i]
		b.Range = "above " + size(1<<top)
		if i < len(edges) {
			b.Range = "up to " + size(1<<edges[i])
			b.Edge = shortSize(1 << edges[i])
		}
		b.X = float64(i)*slot + barGap/2
		b.Width = slot - barGap
		if b.Files > 0 {
			b.Height = max(100*float64(b.Files)/float64(most), 1.5) // One file must show beside a million.
			b.SmallHeight = b.Height * float64(b.Small) / float64(b.Files)
		}
		b.Y = 100 - b.Height
		b.SmallY = 100 - b.SmallHeight
	}
	barsBelowTop := (float64(top) - math.Log2(float64(h.TargetSize))) / 2
	return histogram{Bars: bars, TargetX: (float64(len(edges)) - barsBelowTop) * slot}
}

// A snapshot is one version of a table, as the summary that its writer left describes it.
type snapshot struct {
	ID                     int64
	At                     time.Time
	Operation              string
	Compaction             bool
	Added, Removed         int // data files and delete files together
	DataFiles, DeleteFiles int // totals; -1 if the writer left them out
}

func describeSnapshot(s *table.Snapshot) snapshot {
	var summary table.Summary
	if s.Summary != nil {
		summary = *s.Summary
	}
	p := summary.Properties
	removed := p.GetInt("deleted-data-files", 0) + p.GetInt("removed-delete-files", 0)
	// Some of Sinter's own compactions commit under another operation than "replace".
	maintenance := summary.Operation == table.OpReplace || p[procedures.JobProperty] != ""
	return snapshot{
		ID:          s.SnapshotID,
		At:          time.UnixMilli(s.TimestampMs),
		Operation:   string(summary.Operation),
		Compaction:  maintenance && removed > 0,
		Added:       p.GetInt("added-data-files", 0) + p.GetInt("added-delete-files", 0),
		Removed:     removed,
		DataFiles:   p.GetInt("total-data-files", -1),
		DeleteFiles: p.GetInt("total-delete-files", -1),
	}
}

// ancestry returns the history of the main branch, newest first, as far as a chart can show it.
func ancestry(m table.Metadata) []snapshot {
	const maxSnapshots = 500
	var past []snapshot
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		past = append(past, describeSnapshot(s))
		if len(past) == maxSnapshots {
			break
		}
	}
	return past
}

// A timeline is the number of files from the oldest snapshot until now.
type timeline struct {
	Data, Deletes string // SVG paths; Deletes is empty if there never were any
	Marks         []mark
	Most          int // the number of files at the top of the chart
	Since         time.Time
}

// A mark is a compaction on a timeline.
type mark struct {
	snapshot
	X, Y float64
}

// newTimeline draws snapshots, which are given newest first.
func newTimeline(past []snapshot) timeline {
	past = slices.DeleteFunc(slices.Clone(past), func(s snapshot) bool { return s.DataFiles < 0 })
	if len(past) == 0 {
		return timeline{}
	}
	slices.Reverse(past)

	t := timeline{Most: 1, Since: past[0].At}
	hasDeletes := false
	for _, s := range past {
		t.Most = max(t.Most, s.DataFiles, s.DeleteFiles)
		if s.DeleteFiles > 0 {
			hasDeletes = true
		}
	}

	span := max(time.Since(t.Since), time.Millisecond)
	y := func(files int) float64 { return 100 - 100*float64(max(files, 0))/float64(t.Most) }
	var dataPath, deletePath strings.Builder
	x := 0.0
	for _, s := range past {
		// Writers' clocks differ, and the line must not run backwards.
		byClock := 100 * float64(s.At.Sub(t.Since)) / float64(span)
		x = min(max(x, byClock), 100)
		fmt.Fprintf(&dataPath, "H%.2fV%.2f", x, y(s.DataFiles))
		fmt.Fprintf(&deletePath, "H%.2fV%.2f", x, y(s.DeleteFiles))
		if s.Compaction {
			t.Marks = append(t.Marks, mark{snapshot: s, X: x, Y: y(s.DataFiles)})
		}
	}

	t.Data = "M0 100" + dataPath.String() + "H100"
	if hasDeletes {
		t.Deletes = "M0 100" + deletePath.String() + "H100"
	}
	return t
}
