package main

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/progress"
	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine"
)

// A bar shows the progress of a job on a terminal, and is gone before anything else is printed.
type bar struct {
	sqlengine.Output
	terminal io.Writer

	mu       sync.Mutex
	tracker  *progress.Tracker // nil while there is no bar
	writer   progress.Writer
	rendered chan struct{}
}

// canDraw reports whether w is a terminal that can erase a line.
func canDraw(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func (b *bar) show(e procedures.Event) {
	// A table's name must not move the cursor.
	label := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, e.Phase+" "+e.Table.String())
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tracker == nil {
		b.start(label)
	}
	b.tracker.UpdateMessage(label)
	b.tracker.SetValue(int64(e.Percent()))
}

func (b *bar) start(label string) {
	b.tracker = &progress.Tracker{Message: label, Total: 100, AutoStopDisabled: true}
	w := progress.NewWriter()
	rendered := make(chan struct{})
	w.SetOutputWriter(b.terminal)
	w.SetUpdateFrequency(100 * time.Millisecond)
	w.SetTrackerLength(30)
	w.Style().Options.PercentFormat, w.Style().Options.Separator = "%3.0f%%", " "
	w.Style().Visibility = progress.StyleVisibility{Percentage: true, Tracker: true}
	w.SetTrackerPosition(progress.PositionRight)
	w.AppendTracker(b.tracker)
	b.writer = w
	b.rendered = rendered
	go func() {
		defer close(rendered)
		w.Render()
	}()
}

// erase removes the bar, if there is one.
func (b *bar) erase() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.tracker != nil {
		b.writer.Stop() // It is lost on a Render that has not begun.
		select {
		case <-b.rendered:
			b.tracker = nil
			_, _ = io.WriteString(b.terminal, text.CursorUp.Sprint()+text.EraseLine.Sprint()) // The job matters more.
		case <-time.After(time.Millisecond):
		}
	}
}

func (b *bar) Columns(columns []sqlengine.Column) error {
	b.erase()
	return b.Output.Columns(columns)
}

func (b *bar) Done(summary sqlengine.Summary) error {
	b.erase()
	return b.Output.Done(summary)
}
