package procedures

import (
	"context"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// newCalledRewrite is newRewrite for a procedure with a where argument and Spark's options.
func newCalledRewrite(ctx context.Context, env Env, t *storage.Table, args Args, o plan.Packing) (*rewritePlan, error) {
	where, given := args[whereParam.Name].(string)
	if given && strings.TrimSpace(where) == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "where is empty; leave it out to take the whole table")
	}
	p, err := newRewrite(ctx, env, t, predicate.FromSpark(where), nil)
	if err != nil {
		return nil, err
	}
	p.concurrency = int(o.Concurrency)
	if !o.ConcurrencyGiven {
		// Spark's default would leave cores idle while small groups wait for the disk.
		p.concurrency = max(p.concurrency, 2*env.Catalog.Threads())
	}
	if o.PartialProgress {
		p.skipDamaged = true
		p.partial = true
		p.commits = o.MaxCommits
		p.mayFail = o.MaxFailedCommits
	}
	return p, nil
}

// hasPartialProgress reports whether Spark's options ask for several commits.
func hasPartialProgress(args Args) bool {
	enabled := arg[map[string]string](args, "options")["partial-progress.enabled"]
	return strings.EqualFold(strings.TrimSpace(enabled), "true")
}
