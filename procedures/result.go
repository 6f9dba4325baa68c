package procedures

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Plan is work that was decided against one snapshot.
type Plan interface {
	// Explain describes the work and changes nothing.
	Explain() Result
	// Run does that work, less any that other writers have since made wrong.
	// It may be called once. With an error, the result counts the files of the commits that stay.
	Run(ctx context.Context) (Result, error)
}

// A Result is what a plan will do, or did.
type Result struct {
	// Rows have the procedure's Explain columns for a plan, and its Columns for a run.
	Rows [][]any
	// More, if not nil, has further rows. Cleanups list their files so, and check_table its findings.
	More RowStream
	// Replaced counts the files that a rewrite replaced.
	Replaced int64
	// Message says in one line what was done, or why nothing was.
	Message string
	// Warnings say what was left undone, or had no effect.
	Warnings []string
	// Before counts the files that were replaced or deleted.
	Before storage.Tally
	// After counts the files that took their place.
	After storage.Tally
	// Executor names where the work ran, if not in this process.
	Executor string
}

// A RowStream calls visit for each of some rows, which may be too many to hold. It stops at the first error.
type RowStream func(ctx context.Context, visit func(row []any) error) error

// EachRow calls visit for each of Rows, and then for each row of More. It stops at the first error.
func (r Result) EachRow(ctx context.Context, visit func(row []any) error) error {
	for _, row := range r.Rows {
		if err := visit(row); err != nil {
			return err
		}
	}
	if r.More == nil {
		return nil
	}
	return r.More(ctx, visit)
}

// Summary returns the message and the first few warnings as one line.
func (r Result) Summary() string {
	const most = 5
	shown := r.Warnings[:min(len(r.Warnings), most)]
	parts := append([]string{r.Message}, shown...)
	if more := len(r.Warnings) - len(shown); more > 0 {
		parts = append(parts, fmt.Sprintf("(%d more warnings)", more))
	}
	return strings.Join(parts, ". ")
}

// A fixedPlan has its result already, because it only reads or has nothing to do.
type fixedPlan Result

func (p fixedPlan) Explain() Result { return Result(p) }

func (p fixedPlan) Run(context.Context) (Result, error) { return Result(p), nil }

// idlePlan returns the plan that does nothing, and says why.
func idlePlan(reason string) Plan {
	return fixedPlan{Message: "Nothing to do: " + reason}
}

// appendCount appends words such as "2 snapshots" to the parts of a message, unless n is 0.
func appendCount(parts []string, n int, noun string) []string {
	if n > 0 {
		return append(parts, plan.Count(n, noun))
	}
	return parts
}
