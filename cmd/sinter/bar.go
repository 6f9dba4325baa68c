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

// A bar shows the progress of a job on a terminal. It wraps the statement's output,
// so that it can erase itself before anything else is printed.
type bar struct {
	sqlengine.Output
	terminal io.Writer

	mu       sync.Mutex
	tracker  *progress.Tracker // nil while there is no bar
	writer   progress.Writer
	rendered chan struct{} // closed when the writer has stopped drawing
}

// canDraw reports whether w is a terminal that can erase a line.
func canDraw(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	return term.IsTerminal(int(f.Fd()))
}

// printable replaces control characters, so that a table's name cannot move the cursor.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

func (b *bar) show(e procedures.Event) {
	label := printable(e.Phase + " " + e.Table.String())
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
	w.SetOutputWriter(b.terminal)
	w.SetUpdateFrequency(100 * time.Millisecond)
	w.SetTrackerLength(30)
	w.SetTrackerPosition(progress.PositionRight)
	style := w.Style()
	style.Options.PercentFormat = "%3.0f%%"
	style.Options.Separator = " "
	style.Visibility = progress.StyleVisibility{Percentage: true, Tracker: true}
	w.AppendTracker(b.tracker)

	rendered := make(chan struct{})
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
		// Stop has no effect on a Render that has not begun, so it is repeated.
		b.writer.Stop()
		select {
		case <-b.rendered:
			b.tracker = nil
			// A terminal that cannot be written to is no reason to fail the job.
			_, _ = io.WriteString(b.terminal, text.CursorUp.Sprint()+text.EraseLine.Sprint())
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
