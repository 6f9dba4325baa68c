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

// A rulePlan sets or removes one rule.
type rulePlan struct {
	service  *Service
	rule     policy.Rule
	inherit  bool            // remove the target's rule, rather than set it
	outcome  policy.Decision // what is in force afterwards
	heirs    []policy.Rule   // for the renamed table whose rule this one replaces
	warnings []string
}

// findTarget fills in the rule's target, and returns the rules as they are now.
func (p *rulePlan) findTarget(ctx context.Context, env procedures.Env, args procedures.Args) (rules policy.Rules, err error) {
	text, _ := args[targetParam.Name].(string)
	if p.rule.Target, err = parseTarget(env, text); err != nil {
		return rules, err
	}
	if rules, err = p.service.store().Rules(ctx); err != nil {
		return rules, err
	}
	if p.rule.UUID, err = p.service.findTarget(ctx, env, p.rule.Target); err != nil && !p.allows(err, rules) {
		return rules, err
	}
	return rules, nil
}

// decide works out what will be in force, and what to warn of.
func (p *rulePlan) decide(ctx context.Context, rules policy.Rules) error {
	target := p.rule.Target
	activity := p.rule.Activity
	p.outcome = policy.Decision{Rule: p.rule, Source: target.Level()}
	if p.inherit {
		p.outcome = rules.Without(target, activity).Decide(target, p.rule.UUID, activity)
	} else if err := p.findHeirs(ctx, rules); err != nil {
		return err
	}
	return p.warn(ctx, rules)
}

func (p *rulePlan) findHeirs(ctx context.Context, rules policy.Rules) (err error) {
	replaced := slices.DeleteFunc(rules.Guarding(p.rule.Target), func(r policy.Rule) bool {
		return r.Target != p.rule.Target || r.Activity != p.rule.Activity || r.UUID == p.rule.UUID
	})
	p.heirs, err = p.service.heirs(ctx, rules, replaced)
	for _, heir := range p.heirs {
		p.warnings = append(p.warnings, fmt.Sprintf("The earlier setting was for the table that is now %s, so %s stays off there; CALL enable_%[2]s(%s) switches it on",
			heir.Target, heir.Activity, quoteTarget(heir.Target)))
	}
	return err
}

// allows reports whether the plan can do without its target. A rule can be removed
// after its table is gone, and a table that does not load can still opt out.
func (p *rulePlan) allows(err error, rules policy.Rules) bool {
	if absent(err) {
		return p.inherit && rules.Has(p.rule.Target, p.rule.Activity)
	}
	return !p.rule.Enabled && p.rule.Target.Table != "" && (errors.Is(err, storage.ErrDamaged) || errors.Is(err, fs.ErrNotExist))
}

func (p *rulePlan) warn(ctx context.Context, rules policy.Rules) error {
	var overriding []string
	for _, r := range rules.Inside(p.rule.Target, p.rule.Activity) {
		if r.Enabled != p.outcome.Enabled || r.Enabled && r.Params != p.outcome.Params {
			overriding = append(overriding, fmt.Sprintf("%s (%s)", r.Target, strings.ToLower(onOff(r.Enabled))))
		}
	}
	if len(overriding) > 0 {
		p.warnings = append(p.warnings, fmt.Sprintf("Narrower settings override this one: %s. CALL disable_%s(target, inherit => true) removes one",
			firstOf(overriding, ", "), p.rule.Activity))
	}
	if p.outcome.Suspended {
		p.warnings = append(p.warnings, "It stays "+suspension(p.rule.Target, p.outcome))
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

// warnOfTable warns of what the table itself has to say against the rule.
func (p *rulePlan) warnOfTable(ctx context.Context) error {
	name := storage.Name(p.rule.Target)
	t, err := p.service.catalog.Table(ctx, name)
	if err != nil {
		return err
	}
	own, set := t.Metadata().Properties()[table.WriteTargetFileSizeBytesKey]
	if mb := p.rule.Params.TargetSizeMB; set && mb > 0 && own != strconv.Itoa(mb<<20) {
		p.warnings = append(p.warnings, fmt.Sprintf("Compaction now aims at %d MiB, not at the table's %s; use_table_target => true keeps that", mb, table.WriteTargetFileSizeBytesKey))
	}
	record, err := p.service.store().Record(ctx, name)
	if err != nil {
		return err
	}
	record.Identify(p.rule.UUID)
	if record.Paused != "" {
		p.warnings = append(p.warnings, fmt.Sprintf("%s is paused until %s: %s", name, resumeCall(name), record.Paused))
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
	return procedures.Result{
		Rows:     [][]any{{p.rule.Target.String(), string(p.rule.Activity), p.outcome.On(), settings, p.outcome.Source}},
		Warnings: p.warnings,
	}
}

func (p *rulePlan) Run(ctx context.Context) (_ procedures.Result, err error) {
	switch {
	case !p.inherit:
		err = p.service.putRules(ctx, append(slices.Clip(p.heirs), p.rule))
	case p.rule.Params.Earlier:
		p.rule.Params.Removed = true
		err = p.service.store().Put(ctx, p.rule)
	default:
		err = p.service.store().Remove(ctx, p.rule.Target, p.rule.Activity)
	}
	if err != nil {
		return procedures.Result{}, err
	}
	result := p.Explain()
	result.Message = fmt.Sprintf("%s is %s for %s", p.rule.Activity, strings.ToLower(onOff(p.outcome.On())), p.rule.Target)
	return result, nil
}

// A parameter is an argument of a rule. Its value is a string, or nil for NULL.
type parameter struct {
	name  string
	value any
}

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

// suspension explains a suspended decision, and names the ways out.
func suspension(table policy.Target, d policy.Decision) string {
	why := "an earlier table of this name"
	if d.Target != table {
		why = "this table under the name " + d.Target.String()
	}
	return fmt.Sprintf("suspended: it was enabled for %s; CALL enable_%s(%s) sets it anew, and CALL disable_%[2]s(%[4]s, inherit => true) removes it",
		why, d.Activity, quoteTarget(table), quoteTarget(d.Target))
}

func onOff(on bool) string {
	if on {
		return "ON"
	}
	return "OFF"
}

// firstOf joins as many items as a message has room for.
func firstOf(items []string, separator string) string {
	const room = 5
	if len(items) <= room {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:room], separator), separator, len(items)-room)
}
