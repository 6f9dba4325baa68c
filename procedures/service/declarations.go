package service

import (
	"context"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

var targetParam = procedures.Param{
	Name: "target", Type: procedures.String, Required: true,
	Help: "A table as `'db.t'`, a database as `'db'`, or the whole catalog as `'*'`. The most specific wins.",
}

// Procedures returns the procedures that set policies. They use s only when they
// are planned, so a nil Service can list their declarations.
func (s *Service) Procedures() procedures.Registry {
	return procedures.Registry{
		s.enableCompaction(),
		s.disable(policy.Compaction, "compaction"),
		s.enableExpiration(),
		s.disable(policy.Expiration, "snapshot expiry"),
		s.enableOrphanRemoval(),
		s.disable(policy.Orphans, "orphan removal"),
		s.resume(),
	}
}

func (s *Service) enableCompaction() *procedures.Procedure {
	const help = "Compacts the target's tables, future ones too, and rewrites their manifests, " +
		"whenever a trigger is passed."
	return s.enable(policy.Compaction, compactionParams, help, []procedures.Param{
		{
			Name: "target_size_mb", Type: procedures.Int, Default: "128",
			Help: "The size of the files to write, from 64 to 512 MiB.",
		},
		{
			Name: "use_table_target", Type: procedures.Bool, Default: "false",
			Help: "Take each table's `write.target-file-size-bytes` in place of `target_size_mb`.",
		},
	})
}

func (s *Service) enableExpiration() *procedures.Procedure {
	const help = "Expires the snapshots that are both older than an age and outside the last few, " +
		"and deletes the files that only they need."
	return s.enable(policy.Expiration, expirationParams, help, []procedures.Param{
		{
			Name: "older_than_days", Type: procedures.Int, Default: "30",
			Help: "The age. With 0, only `retain_last` keeps snapshots.",
		},
		{
			Name: "retain_last", Type: procedures.Int, Default: "5",
			Help: "How many snapshots each branch keeps, however old.",
		},
		{
			Name: "keep_metadata_files", Type: procedures.Int, Default: "0",
			Help: "How many earlier metadata files to keep. With 0, the table's properties decide.",
		},
	})
}

func (s *Service) enableOrphanRemoval() *procedures.Procedure {
	const help = "Once a day, removes old files that the table does not refer to from its location, " +
		"its `write.data.path` and its `write.metadata.path`."
	return s.enable(policy.Orphans, orphanParams, help, []procedures.Param{
		{
			Name: "older_than_days", Type: procedures.Int, Default: "3",
			Help: "Younger files stay, since a writer may yet commit them. At least 1.",
		},
		{
			Name: "trash_days", Type: procedures.Int, Default: "7",
			Help: "How long `restore_files` can bring a file back. With 0 it is deleted at once.",
		},
	})
}

// accessFor returns the access that changing an activity's rule needs. Disabling
// needs as much as enabling, because removing a rule can let a wider one back in.
func accessFor(a policy.Activity) procedures.Access {
	if a == policy.Compaction {
		return procedures.Alters
	}
	return procedures.Discards
}

// policyTarget returns the table, database or catalog on which the caller needs that access.
func policyTarget(env procedures.Env, args procedures.Args) (storage.Name, error) {
	text, _ := args[targetParam.Name].(string)
	target, err := parseTarget(env, text)
	return storage.Name(target), err
}

const omittedArguments = " An argument that is left out keeps the target's earlier value, " +
	"or else takes the wider policy's; the defaults apply where there is neither."

// enable declares the procedure that switches an activity on.
func (s *Service) enable(
	a policy.Activity, read paramsReader, help string, params []procedures.Param,
) *procedures.Procedure {
	return &procedures.Procedure{
		Name:    "enable_" + string(a),
		Help:    help + omittedArguments,
		Access:  accessFor(a),
		Target:  policyTarget,
		Params:  append([]procedures.Param{targetParam}, params...),
		Columns: ruleColumns(),
		Explain: ruleColumns(),
		Planner: func(ctx context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
			p := &rulePlan{service: s, rule: policy.Rule{Activity: a, Enabled: true}}
			rules, err := p.resolveTarget(ctx, env, args)
			if err != nil {
				return nil, err
			}
			p.rule.Params, p.warnings, err = read(args, rules.Suggest(p.rule.Target, p.rule.UUID, a))
			if err != nil {
				return nil, err
			}
			if err := p.decide(ctx, rules); err != nil {
				return nil, err
			}
			return p, nil
		},
	}
}

// disable declares the procedure that switches an activity off. words name the activity in its help.
func (s *Service) disable(a policy.Activity, words string) *procedures.Procedure {
	return &procedures.Procedure{
		Name: "disable_" + string(a),
		Help: "Switches automatic " + words + " off for the target, whatever a wider policy says. " +
			"A job that is running goes on.",
		Access: accessFor(a),
		Target: policyTarget,
		Params: []procedures.Param{
			targetParam,
			{
				Name: "inherit", Type: procedures.Bool, Default: "false",
				Help: "Remove the target's own setting instead, so that it follows the wider policy again.",
			},
		},
		Columns: ruleColumns(),
		Explain: ruleColumns(),
		Planner: func(ctx context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
			p := &rulePlan{service: s, rule: policy.Rule{Activity: a}, inherit: args["inherit"] == true}
			rules, err := p.resolveTarget(ctx, env, args)
			if err != nil {
				return nil, err
			}
			p.rule.Params = rules.Own(p.rule.Target, a).Off().Params
			if err := p.decide(ctx, rules); err != nil {
				return nil, err
			}
			return p, nil
		},
	}
}
