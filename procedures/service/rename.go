package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// Renamed moves the policies and opt-outs of a table that has been renamed to its
// new name. Until then, those that delete are suspended, and the opt-outs hold.
func (s *Service) Renamed(ctx context.Context, from, to storage.Name) error {
	rules, err := s.store().Rules(ctx)
	if err != nil {
		return err
	}
	old := policy.Target(from)
	name := policy.Target(to)
	var moving []policy.Rule
	for _, a := range policy.Activities() {
		if rules.Has(old, a) {
			rule := rules.Decide(old, "", a).Rule
			rule.Target = name
			moving = append(moving, rule)
		}
	}
	overwritten := slices.DeleteFunc(rules.Guarding(name), func(r policy.Rule) bool { return !rules.Has(old, r.Activity) })
	heirs, err := s.heirs(ctx, rules, overwritten)
	if err != nil {
		return err
	}
	if err := s.putRules(ctx, append(heirs, moving...)); err != nil {
		return err
	}
	for _, rule := range moving {
		if err := s.store().Remove(ctx, old, rule.Activity); err != nil {
			return err
		}
	}
	return s.store().Forget(ctx, old)
}

// heirs finds the tables that were renamed after they got one of the leaving rules,
// and returns an opt-out for each under its present name. Without that, a wider
// policy would take the table over as soon as the rule is gone.
func (s *Service) heirs(ctx context.Context, rules policy.Rules, leaving []policy.Rule) (heirs []policy.Rule, _ error) {
	if len(leaving) == 0 {
		return nil, nil
	}
	databases, err := s.catalog.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	for _, database := range databases {
		tables, err := s.subjects(ctx, policy.Scope{}, policy.Records{}, database)
		if err != nil {
			return nil, fmt.Errorf("look for renamed tables: %w", err)
		}
		for _, t := range tables {
			f, err := s.facts(ctx, t, false)
			if err != nil {
				continue // One table that does not load must not block the policies of all.
			}
			for _, r := range leaving {
				if name := policy.Target(t.name); r.UUID == f.uuid && !rules.Has(name, r.Activity) {
					heir := r.Off()
					heir.Target = name
					heirs = append(heirs, heir)
				}
			}
		}
	}
	return heirs, ctx.Err()
}
