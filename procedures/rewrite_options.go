package procedures

import (
	"context"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// selectFilesForCall is selectFiles for one of Spark's procedures, whose where argument is in Spark's SQL.
func selectFilesForCall(ctx context.Context, env Env, t *storage.Table, args Args) (*selection, error) {
	where, given := args[whereParam.Name].(string)
	if given && strings.TrimSpace(where) == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "where is empty; leave it out to take the whole table")
	}
	return selectFiles(ctx, env, t, predicate.FromSpark(where), nil)
}

// runOptionsForCall returns how Spark's options ask for a rewrite to be run.
func runOptionsForCall(env Env, o plan.Packing) runOptions {
	concurrency := int(o.Concurrency)
	if !o.ConcurrencyGiven {
		// Spark's default would leave cores idle while small groups wait for the disk.
		concurrency = max(concurrency, defaultConcurrency(env))
	}
	if !o.PartialProgress {
		return runOptions{concurrency: concurrency, maxCommits: 1}
	}
	return runOptions{
		concurrency:      concurrency,
		maxCommits:       o.MaxCommits,
		partialProgress:  true,
		warnsOfFailures:  true,
		maxFailedCommits: o.MaxFailedCommits,
	}
}

// hasPartialProgress reports whether Spark's options ask for several commits.
func hasPartialProgress(args Args) bool {
	enabled := arg[map[string]string](args, "options")["partial-progress.enabled"]
	return strings.EqualFold(strings.TrimSpace(enabled), "true")
}
