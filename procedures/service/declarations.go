package service

import (
	"cmp"
	"context"
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

var targetParam = procedures.Param{
	Name: "target", Type: procedures.String, Required: true,
	Help: "A table as `'db.t'`, a database as `'db'`, or the whole catalog as `'*'`. The most specific wins.",
}

// Procedures returns the procedures that set policies. They use s only when planned.
func (s *Service) Procedures() procedures.Registry {
	return procedures.Registry{
		s.enable(policy.Compaction, compactionParams,
			"Compacts the target's tables, future ones too, and rewrites their manifests, whenever a trigger is passed.",
			procedures.Param{Name: "target_size_mb", Type: procedures.Int, Default: "128", Help: "The size of the files to write, from 64 to 512 MiB."},
			procedures.Param{Name: "use_table_target", Type: procedures.Bool, Default: "false", Help: "Take each table's `write.target-file-size-bytes` in place of `target_size_mb`."}),
		s.disable(policy.Compaction, "compaction"),
		s.enable(policy.Expiration, expirationParams,
			"Expires the snapshots that are both older than an age and outside the last few, and deletes the files that only they need.",
			procedures.Param{Name: "older_than_days", Type: procedures.Int, Default: "30", Help: "The age. With 0, only `retain_last` keeps snapshots."},
			procedures.Param{Name: "retain_last", Type: procedures.Int, Default: "5", Help: "How many snapshots each branch keeps, however old."},
			procedures.Param{Name: "keep_metadata_files", Type: procedures.Int, Default: "0", Help: "How many earlier metadata files to keep. With 0, the table's properties decide."}),
		s.disable(policy.Expiration, "snapshot expiry"),
		s.enable(policy.Orphans, orphanParams,
			"Once a day, removes old files that the table does not refer to from its location, its `write.data.path` and its `write.metadata.path`.",
			procedures.Param{Name: "older_than_days", Type: procedures.Int, Default: "3", Help: "Younger files stay, since a writer may yet commit them. At least 1."},
			procedures.Param{Name: "trash_days", Type: procedures.Int, Default: "7", Help: "How long `restore_files` can bring a file back. With 0 it is deleted at once."}),
		s.disable(policy.Orphans, "orphan removal"),
		s.resume(),
	}
}

// accessFor also binds a disable procedure, which can let a wider policy back in.
func accessFor(a policy.Activity) procedures.Access {
	if a == policy.Compaction {
		return procedures.Alters
	}
	return procedures.Discards
}

func policyTarget(env procedures.Env, args procedures.Args) (storage.Name, error) {
	text, _ := args[targetParam.Name].(string)
	target, err := parseTarget(env, text)
	return storage.Name(target), err
}

// A paramsReader checks the arguments of an enable procedure, puts them over
// the values that apply without them, and may warn of the outcome.
type paramsReader func(procedures.Args, policy.Params) (_ policy.Params, warnings []string, _ error)

const omittedArguments = " An argument that is left out keeps the target's earlier value, or else takes the wider policy's; the defaults apply where there is neither."

func (s *Service) enable(a policy.Activity, read paramsReader, help string, params ...procedures.Param) *procedures.Procedure {
	return &procedures.Procedure{
		Name: "enable_" + string(a), Help: help + omittedArguments,
		Access: accessFor(a), Target: policyTarget,
		Params:  append([]procedures.Param{targetParam}, params...),
		Columns: ruleColumns(), Explain: ruleColumns(),
		Planner: func(ctx context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
			p := &rulePlan{service: s, rule: policy.Rule{Activity: a, Enabled: true}}
			rules, err := p.findTarget(ctx, env, args)
			if err != nil {
				return nil, err
			}
			p.rule.Params, p.warnings, err = read(args, rules.Suggest(p.rule.Target, p.rule.UUID, a))
			if err != nil {
				return nil, err
			}
			return p, p.decide(ctx, rules)
		},
	}
}

func (s *Service) disable(a policy.Activity, words string) *procedures.Procedure {
	return &procedures.Procedure{
		Name: "disable_" + string(a), Access: accessFor(a), Target: policyTarget,
		Help: "Switches automatic " + words + " off for the target, whatever a wider policy says. A job that is running goes on.",
		Params: []procedures.Param{
			targetParam,
			{Name: "inherit", Type: procedures.Bool, Default: "false", Help: "Remove the target's own setting instead, so that it follows the wider policy again."},
		},
		Columns: ruleColumns(), Explain: ruleColumns(),
		Planner: func(ctx context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
			p := &rulePlan{service: s, rule: policy.Rule{Activity: a}, inherit: args["inherit"] == true}
			rules, err := p.findTarget(ctx, env, args)
			if err != nil {
				return nil, err
			}
			p.rule.Params = rules.Own(p.rule.Target, a).Off().Params
			return p, p.decide(ctx, rules)
		},
	}
}

func compactionParams(args procedures.Args, p policy.Params) (_ policy.Params, _ []string, _ error) {
	const least, most = 64, 512
	size, sized := args["target_size_mb"].(int32)
	useTable, chosen := args["use_table_target"].(bool)
	switch {
	case sized && useTable:
		return p, nil, fault.Errorf(fault.ErrInvalid, "target_size_mb and use_table_target each set the target; give only one")
	case sized && (size < least || size > most):
		return p, nil, fault.Errorf(fault.ErrInvalid, "target_size_mb is %d; it must be from %d to %d. For another size, "+
			"set the table property write.target-file-size-bytes and pass use_table_target => true", size, least, most)
	case sized:
		p.TargetSizeMB = int(size)
	case useTable:
		p.TargetSizeMB = 0
	case chosen:
		p.TargetSizeMB = cmp.Or(p.TargetSizeMB, policy.DefaultTargetSizeMB)
	}
	return p, nil, nil
}

func expirationParams(args procedures.Args, p policy.Params) (_ policy.Params, warnings []string, _ error) {
	p.OlderThanDays = number(args, "older_than_days", p.OlderThanDays)
	p.RetainLast = number(args, "retain_last", p.RetainLast)
	p.KeepMetadataFiles = number(args, "keep_metadata_files", p.KeepMetadataFiles)
	if p.OlderThanDays == 0 {
		warnings = []string{"With older_than_days => 0 a snapshot can expire moments after it is replaced, which fails the queries and streaming readers of other engines that still use it"}
	}
	return p, warnings, errors.Join(checkDays(args, "older_than_days", 0), checkCount(args, "retain_last", 1), checkCount(args, "keep_metadata_files", 0))
}

func orphanParams(args procedures.Args, p policy.Params) (_ policy.Params, _ []string, _ error) {
	p.OlderThanDays = number(args, "older_than_days", p.OlderThanDays)
	p.TrashDays = number(args, "trash_days", p.TrashDays)
	return p, nil, errors.Join(checkDays(args, "older_than_days", 1), checkDays(args, "trash_days", 0))
}

func number(args procedures.Args, name string, def int) int {
	if n, given := args[name].(int32); given {
		return int(n)
	}
	return def
}

func checkDays(args procedures.Args, name string, least int) error {
	if n := number(args, name, least); n < least || n > policy.MaxDays {
		return fault.Errorf(fault.ErrInvalid, "%s is %d; it must be from %d to %d", name, n, least, policy.MaxDays)
	}
	return nil
}

func checkCount(args procedures.Args, name string, least int) error {
	if n := number(args, name, least); n < least {
		return fault.Errorf(fault.ErrInvalid, "%s is %d; it must be %d or more", name, n, least)
	}
	return nil
}
