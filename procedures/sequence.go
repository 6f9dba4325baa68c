package procedures

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A sequence is several plans that one statement runs in order. Their Explain columns are
// the same. The statement answers with a message, so its result has no rows.
type sequence struct {
	plans    []Plan
	warnings []string
}

func (s sequence) Explain() Result {
	total := Result{Warnings: slices.Clone(s.warnings)}
	var parts []Result
	for _, p := range s.plans {
		part := p.Explain()
		parts = append(parts, part)
		total.Message = joinSentences(total.Message, part.Message)
		total.Warnings = append(total.Warnings, part.Warnings...)
	}
	total.More = func(ctx context.Context, visit func(row []any) error) error {
		for _, part := range parts {
			if err := part.EachRow(ctx, visit); err != nil {
				return err
			}
		}
		return nil
	}
	return total
}

func (s sequence) Run(ctx context.Context) (Result, error) {
	total := Result{Warnings: slices.Clone(s.warnings)}
	for _, p := range s.plans {
		part, err := p.Run(ctx)
		total.Replaced += part.Replaced
		total.Before = total.Before.Plus(part.Before)
		total.After = total.After.Plus(part.After)
		total.Warnings = append(total.Warnings, part.Warnings...)
		if part.Executor != "" {
			total.Executor = part.Executor
		}
		if err != nil && total.Message != "" {
			err = fmt.Errorf("%w (before that: %s)", err, total.Message)
		}
		if err != nil {
			return total, err
		}
		total.Message = joinSentences(total.Message, part.Message)
	}
	return total, nil
}

func joinSentences(sentences ...string) string {
	return strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), ". ")
}
