package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

func ruleColumns() []procedures.Column {
	return []procedures.Column{
		{Name: "target", Type: procedures.String},
		{Name: "policy", Type: procedures.String},
		{Name: "enabled", Type: procedures.Bool},
		{Name: "settings", Type: procedures.String, Nullable: true},
		{Name: "source", Type: procedures.String},
	}
}

// A rulePlan is the plan of an enable or a disable procedure. It sets or removes one rule.
type rulePlan struct {
	service  *Service
	rule     policy.Rule
	inherit  bool            // remove the target's rule, rather than set it
	outcome  policy.Decision // what is in force afterwards
	optOuts  []policy.Rule   // for the renamed table whose rule this one replaces
	warnings []string
}

// resolveTarget fills in the rule's target, and returns the rules as they are now.
func (p *rulePlan) resolveTarget(ctx context.Context, env procedures.Env, args procedures.Args) (policy.Rules, error) {
	name, err := policyTarget(env, args)
	if err != nil {
		return policy.Rules{}, err
	}
	p.rule.Target = policy.Target(name)

	rules, err := p.service.store().Rules(ctx)
	if err != nil {
		return policy.Rules{}, err
	}
	p.rule.UUID, err = p.service.findTarget(ctx, env, p.rule.Target)
	if err != nil && !p.tolerates(err, rules) {
		return policy.Rules{}, err
	}
	return rules, nil
}

// decide works out what will be in force, and what to warn of.
func (p *rulePlan) decide(ctx context.Context, rules policy.Rules) error {
	target := p.rule.Target
	activity := p.rule.Activity
	if p.inherit {
		p.outcome = rules.Without(target, activity).Decide(target, p.rule.UUID, activity)
		return p.warn(ctx, rules)
	}

	p.outcome = policy.Decision{Rule: p.rule, Source: target.Level()}
	if err := p.protectRenamed(ctx, rules); err != nil {
		return err
	}
	return p.warn(ctx, rules)
}

// protectRenamed plans an opt-out for another table that had the target's name
// when it got the rule which this one replaces.
func (p *rulePlan) protectRenamed(ctx context.Context, rules policy.Rules) error {
	var replaced []policy.Rule
	for _, r := range rules.Protective(p.rule.Target) {
		if r.Target == p.rule.Target && r.Activity == p.rule.Activity && r.UUID != p.rule.UUID {
			replaced = append(replaced, r)
		}
	}
	optOuts, err := p.service.optOutsForRenamed(ctx, rules, replaced)
	if err != nil {
		return err
	}

	p.optOuts = optOuts
	for _, r := range optOuts {
		p.warnf("The earlier setting was for the table that is now %s, so %s stays off there; "+
			"CALL enable_%[2]s(%s) switches it on", r.Target, r.Activity, quoteTarget(r.Target))
	}
	return nil
}

// tolerates reports whether the plan can go on after its target failed to load. A rule
// can be removed after its table is gone, and a damaged table can still opt out.
func (p *rulePlan) tolerates(err error, rules policy.Rules) bool {
	if isDropped(err) {
		return p.inherit && rules.Has(p.rule.Target, p.rule.Activity)
	}
	tableOptsOut := !p.rule.Enabled && p.rule.Target.Table != ""
	damaged := errors.Is(err, storage.ErrDamaged) || errors.Is(err, fs.ErrNotExist)
	return tableOptsOut && damaged
}

func (p *rulePlan) warnf(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// warn adds a warning for each reason why the rule may not do what its author expects.
func (p *rulePlan) warn(ctx context.Context, rules policy.Rules) error {
	var overriding []string
	for _, r := range rules.Inside(p.rule.Target, p.rule.Activity) {
		otherParams := r.Enabled && r.Params != p.outcome.Params
		if r.Enabled != p.outcome.Enabled || otherParams {
			overriding = append(overriding, fmt.Sprintf("%s (%s)", r.Target, strings.ToLower(onOff(r.Enabled))))
		}
	}
	if len(overriding) > 0 {
		p.warnf("Narrower settings override this one: %s. CALL disable_%s(target, inherit => true) removes one",
			joinFirstFew(overriding, ", "), p.rule.Activity)
	}
	if p.outcome.Suspended {
		p.warnf("It stays %s", explainSuspension(p.rule.Target, p.outcome))
	}
	if !p.outcome.On() {
		return nil
	}

	idle, err := p.service.idleWarning(ctx)
	if err != nil {
		return err
	}
	p.warnings = append(p.warnings, idle...)
	if p.rule.Enabled && p.rule.Target.Table != "" {
		return p.warnOfTable(ctx)
	}
	return nil
}

// warnOfTable warns if the rule overrides the table's own target size, or if the table is paused.
func (p *rulePlan) warnOfTable(ctx context.Context) error {
	name := storage.Name(p.rule.Target)
	t, err := p.service.catalog.Table(ctx, name)
	if err != nil {
		return err
	}
	own, set := t.Metadata().Properties()[table.WriteTargetFileSizeBytesKey]
	mb := p.rule.Params.TargetSizeMB
	if set && mb > 0 && own != strconv.Itoa(mb<<20) {
		p.warnf("Compaction now aims at %d MiB, not at the table's %s; use_table_target => true keeps that",
			mb, table.WriteTargetFileSizeBytesKey)
	}

	record, err := p.service.store().Record(ctx, name)
	if err != nil {
		return err
	}
	record.Identify(p.rule.UUID)
	if record.Paused != "" {
		p.warnf("%s is paused until %s: %s", name, resumeCall(name), record.Paused)
	}
	return nil
}

func (p *rulePlan) Explain() procedures.Result {
	var settings any
	if p.outcome.On() {
		var given []string
		for _, param := range parameters(p.outcome.Rule) {
			if param.value != nil {
				given = append(given, fmt.Sprintf("%s => %s", param.name, param.value))
			}
		}
		settings = strings.Join(given, ", ")
	}
	row := []any{p.rule.Target.String(), string(p.rule.Activity), p.outcome.On(), settings, p.outcome.Source}
	return procedures.Result{Rows: [][]any{row}, Warnings: p.warnings}
}

func (p *rulePlan) Run(ctx context.Context) (procedures.Result, error) {
	if err := p.save(ctx); err != nil {
		return procedures.Result{}, err
	}
	result := p.Explain()
	state := strings.ToLower(onOff(p.outcome.On()))
	result.Message = fmt.Sprintf("%s is %s for %s", p.rule.Activity, state, p.rule.Target)
	return result, nil
}

func (p *rulePlan) save(ctx context.Context) error {
	store := p.service.store()
	switch {
	case !p.inherit:
		return p.service.putRules(ctx, append(slices.Clip(p.optOuts), p.rule))
	case p.rule.Params.Earlier:
		// The row stays, so that enabling the activity again finds its earlier arguments.
		p.rule.Params.Removed = true
		return store.Put(ctx, p.rule)
	default:
		return store.Remove(ctx, p.rule.Target, p.rule.Activity)
	}
}

// A parameter is an argument of a rule. Its value is a string, or nil for NULL.
type parameter struct {
	name  string
	value any
}

// parameters returns a rule's arguments, under the names that its enable procedure gives them.
func parameters(r policy.Rule) []parameter {
	p := r.Params
	age := parameter{"older_than_days", strconv.Itoa(p.OlderThanDays)}
	switch {
	case r.Activity == policy.Orphans:
		return []parameter{age, {"trash_days", strconv.Itoa(p.TrashDays)}}
	case r.Activity == policy.Expiration:
		keep := parameter{name: "keep_metadata_files"}
		if p.KeepMetadataFiles > 0 {
			keep.value = strconv.Itoa(p.KeepMetadataFiles)
		}
		return []parameter{age, {"retain_last", strconv.Itoa(p.RetainLast)}, keep}
	case p.TargetSizeMB == 0:
		return []parameter{{"use_table_target", "true"}}
	}
	return []parameter{{"target_size_mb", strconv.Itoa(p.TargetSizeMB)}}
}

// explainSuspension says why a decision is suspended, and names the ways out.
func explainSuspension(table policy.Target, d policy.Decision) string {
	enabledFor := "an earlier table of this name"
	if d.Target != table {
		enabledFor = "this table under the name " + d.Target.String()
	}
	return fmt.Sprintf("suspended: it was enabled for %s; CALL enable_%s(%s) sets it anew, "+
		"and CALL disable_%[2]s(%[4]s, inherit => true) removes it",
		enabledFor, d.Activity, quoteTarget(table), quoteTarget(d.Target))
}

func onOff(on bool) string {
	if on {
		return "ON"
	}
	return "OFF"
}

// joinFirstFew joins as many items as a message has room for, and counts the rest.
func joinFirstFew(items []string, separator string) string {
	const room = 5
	if len(items) <= room {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:room], separator), separator, len(items)-room)
}
