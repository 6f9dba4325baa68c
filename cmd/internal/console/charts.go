package console

import (
	"fmt"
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

// A histogram has a bar for each factor of four below the target, and one above it.
type histogram struct {
	Bars    []bar
	TargetX float64
}

type bar struct {
	Range, Edge  string // Edge is the size at its right end
	Files, Small int
	X, Width     float64
	// The small files lie at the bottom, and the others on them.
	Y, Height, SmallY, SmallHeight float64
}

func (b bar) Middle() float64 { return b.X + b.Width/2 }
func (b bar) EdgeX() float64  { return b.X + b.Width + barGap/2 }

const barGap = 2

func newHistogram(files []*storage.File, target, small int64) histogram {
	var edges []int64
	for size := target; size > 0 && len(edges) < 8; size /= 4 {
		edges = slices.Insert(edges, 0, size)
	}
	bars := make([]bar, len(edges)+1)
	most := 1
	for _, f := range files {
		i, _ := slices.BinarySearch(edges, f.Size)
		bars[i].Files++
		if f.Size <= small {
			bars[i].Small++
		}
		most = max(most, bars[i].Files)
	}
	slot := 100 / float64(len(bars))
	for i := range bars {
		b := &bars[i]
		b.Range = "above " + size(target)
		if i < len(edges) {
			b.Range = "up to " + size(edges[i])
			b.Edge = shortSize(edges[i])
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
	return histogram{Bars: bars, TargetX: float64(len(edges)) * slot}
}

// A snapshot is one of the current one's ancestors, as its summary tells of it.
type snapshot struct {
	ID                     int64
	At                     time.Time
	Operation              string
	Compaction             bool
	Added, Removed         int
	DataFiles, DeleteFiles int // -1 if its writer left them out
}

// ancestry returns the history of the main branch, newest first, as far as a chart can show it.
func ancestry(m table.Metadata) (past []snapshot) {
	const most = 500
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		var summary table.Summary
		if s.Summary != nil {
			summary = *s.Summary
		}
		p := summary.Properties
		removed := p.GetInt("deleted-data-files", 0) + p.GetInt("removed-delete-files", 0)
		past = append(past, snapshot{
			ID: s.SnapshotID, At: time.UnixMilli(s.TimestampMs), Operation: string(summary.Operation),
			Compaction: removed > 0 && (summary.Operation == table.OpReplace || p[procedures.JobProperty] != ""),
			Added:      p.GetInt("added-data-files", 0) + p.GetInt("added-delete-files", 0), Removed: removed,
			DataFiles: p.GetInt("total-data-files", -1), DeleteFiles: p.GetInt("total-delete-files", -1),
		})
		if len(past) == most {
			break
		}
	}
	return past
}

// A timeline is the number of files from the oldest snapshot until now.
type timeline struct {
	Data, Deletes string // SVG paths; Deletes is empty if there never were any
	Marks         []mark
	Most          int
	Since         time.Time
}

type mark struct {
	snapshot
	X, Y float64
}

func newTimeline(past []snapshot) (t timeline) {
	past = slices.DeleteFunc(slices.Clone(past), func(s snapshot) bool { return s.DataFiles < 0 })
	if len(past) == 0 {
		return t
	}
	slices.Reverse(past)
	t.Most = 1
	t.Since = past[0].At
	deletes := 0
	for _, s := range past {
		t.Most = max(t.Most, s.DataFiles, s.DeleteFiles)
		deletes = max(deletes, s.DeleteFiles)
	}
	span := max(time.Since(t.Since), time.Millisecond)
	y := func(files int) float64 { return 100 - 100*float64(max(files, 0))/float64(t.Most) }
	var data, deleteFiles strings.Builder
	x := 0.0
	for _, s := range past {
		// Writers' clocks differ, and the line must not run backwards.
		x = min(max(x, 100*float64(s.At.Sub(t.Since))/float64(span)), 100)
		fmt.Fprintf(&data, "H%.2fV%.2f", x, y(s.DataFiles))
		fmt.Fprintf(&deleteFiles, "H%.2fV%.2f", x, y(s.DeleteFiles))
		if s.Compaction {
			t.Marks = append(t.Marks, mark{s, x, y(s.DataFiles)})
		}
	}
	t.Data = "M0 100" + data.String() + "H100"
	if deletes > 0 {
		t.Deletes = "M0 100" + deleteFiles.String() + "H100"
	}
	return t
}
