package service

import (
	"fmt"
	"strings"

	"github.com/sinter/sinter/procedures/internal/plan"
)

// The statuses that a table can have after a check, in the order of the report.
const (
	tableDue = iota
	tableBusy
	tableFine
	tableOutsideWindow
	tableAwaitingAudit
	tableBackingOff
	tablePaused
	numTableStatuses
)

var tableStatusWords = [numTableStatuses]string{
	tableDue:           "with work due",
	tableBusy:          "with a job already",
	tableFine:          "with nothing due",
	tableOutsideWindow: "outside the window",
	tableAwaitingAudit: "waiting for an audit",
	tableBackingOff:    "backing off",
	tablePaused:        "paused",
}

// A checkReport is what a check found. Its text is the check's message in the history.
type checkReport struct {
	tables   [numTableStatuses]int // how many have each status
	read     int                   // how many tables had to be loaded
	jobs     int                   // how many were queued
	problems []string
}

func (r *checkReport) addProblem(format string, args ...any) {
	r.problems = append(r.problems, fmt.Sprintf(format, args...))
}

func (r *checkReport) String() string {
	var parts []string
	total := 0
	for status, n := range r.tables {
		total += n
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, tableStatusWords[status]))
		}
	}

	text := "Queued nothing"
	if r.jobs > 0 {
		text = "Queued " + plan.Count(r.jobs, "job")
	}
	if total == 0 {
		text += ": no table that a policy covers was found"
	} else {
		text += fmt.Sprintf(". Checked %s and read %d: %s",
			plan.Count(total, "table"), r.read, strings.Join(parts, ", "))
	}
	if len(r.problems) > 0 {
		text += ". " + joinFirstFew(r.problems, "; ")
	}
	return text
}
