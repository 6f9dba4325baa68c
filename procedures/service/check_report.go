package service

import (
	"fmt"
	"strings"

	"github.com/sinter/sinter/procedures/internal/plan"
)

// Where a table can stand after a check.
const (
	standingQueued = iota
	standingBusy
	standingFine
	standingClosed
	standingWaiting
	standingFailing
	standingPaused
	standings
)

var standingWords = [standings]string{"with work due", "with a job already", "with nothing due", "outside the window", "waiting for an audit", "backing off", "paused"}

// A checkReport is what a check found.
type checkReport struct {
	tables   [standings]int
	read     int // tables that had to be loaded
	jobs     int
	problems []string
}

func (r checkReport) String() string {
	var parts []string
	total := 0
	for standing, n := range r.tables {
		total += n
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, standingWords[standing]))
		}
	}
	text := "Queued nothing"
	if r.jobs > 0 {
		text = "Queued " + plan.Count(r.jobs, "job")
	}
	if total == 0 {
		text += ": no table that a policy covers was found"
	} else {
		text += fmt.Sprintf(". Checked %s and read %d: %s", plan.Count(total, "table"), r.read, strings.Join(parts, ", "))
	}
	if len(r.problems) > 0 {
		text += ". " + firstOf(r.problems, "; ")
	}
	return text
}
