package procedures

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinter/sinter/storage"
)

// A Plan is work that was decided against one snapshot.
type Plan interface {
	// Explain describes the work and changes nothing.
	Explain() Result
	// Run does that work, less any that other writers have since made wrong.
	// It may be called once.
	Run(ctx context.Context) (Result, error)
}

// A Result is what a plan will do, or did.
type Result struct {
	Rows     [][]any
	Replaced int64    // files that a rewrite replaced
	Message  string   // one line: what was done, or why nothing was
	Warnings []string // what was left undone, or had no effect
	// Before counts the files that were replaced or deleted, and After those that took their place.
	Before, After storage.Tally
	// Executor names where the work ran, if not in this process.
	Executor string
}

// Summary returns the message and the first few warnings as one line.
func (r Result) Summary() string {
	const most = 5
	parts := append([]string{r.Message}, r.Warnings[:min(len(r.Warnings), most)]...)
	if more := len(r.Warnings) - most; more > 0 {
		parts = append(parts, fmt.Sprintf("(%d more warnings)", more))
	}
	return strings.Join(parts, ". ")
}
