package procedures

import (
	"cmp"
	"context"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures/internal/plan"
)

func init() { declare(compact) }

var compact = &Procedure{
	Name:           "compact",
	Syntax:         ownStatement,
	Help:           "Runs one tier of compaction on all of the selected files that it can improve.",
	Access:         Alters,
	job:            true,
	kind:           tierArg,
	commitsInSteps: always,
	Params: []Param{
		tableParam,
		{Name: "tier", Type: String, Default: "'full'", Help: "`minor`, `major` or `full`, in any letter case."},
		{Name: "partition", Type: partitionClause, Help: "Only the partitions that have these values."},
		whereParam,
		{Name: "athena", Type: Bool, Default: "false", Help: "The predicate is in Athena's SQL, which is Trino's."},
	},
	Explain: rewriteColumns(),
	Planner: planCompact,
}

// Compact returns the procedure behind ALTER TABLE ... COMPACT. Besides the table it
// takes the strings "tier" and "where", and a []PartitionValue as "partition".
// Its result has no rows.
func Compact() *Procedure { return compact }

func tierArg(args Args) (Kind, error) {
	given := arg[string](args, "tier")
	tier := cmp.Or(Kind(strings.ToLower(given)), KindFull)
	if !tier.IsTier() {
		return "", fault.Errorf(fault.ErrInvalid,
			"there is no compaction tier %q%s; the tiers are 'minor', 'major' and 'full'",
			given, suggest.Nearest(string(tier), []string{"minor", "major", "full"}))
	}
	return tier, nil
}

func planCompact(ctx context.Context, env Env, args Args) (Plan, error) {
	tier, err := tierArg(args)
	if err != nil {
		return nil, err
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	if arg[bool](args, "athena") {
		env.dialect = sqltext.Trino
	}
	where := arg[string](args, whereParam.Name)
	partition := arg[[]PartitionValue](args, "partition")
	files, err := selectFiles(ctx, env, t, where, partition)
	if err != nil {
		return nil, err
	}

	// Only full reads the sizes, so a bad setting of theirs does not stop the others.
	var limits plan.Thresholds
	if tier == KindFull {
		limits.Sizes, err = files.sizes()
		if err != nil {
			return nil, err
		}
	}
	return files.planTier(ctx, tier, limits)
}
