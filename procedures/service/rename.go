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
	oldName := policy.Target(from)
	newName := policy.Target(to)
	var moving []policy.Rule
	for _, a := range policy.Activities() {
		if rules.Has(oldName, a) {
			rule := rules.Own(oldName, a)
			rule.Target = newName
			moving = append(moving, rule)
		}
	}

	// The moving rules may overwrite those of a table that had the new name before.
	overwritten := rules.Protective(newName)
	overwritten = slices.DeleteFunc(overwritten, func(r policy.Rule) bool { return !rules.Has(oldName, r.Activity) })
	optOuts, err := s.optOutsForRenamed(ctx, rules, overwritten)
	if err != nil {
		return err
	}

	if err := s.putRules(ctx, append(optOuts, moving...)); err != nil {
		return err
	}
	for _, rule := range moving {
		if err := s.store().Remove(ctx, oldName, rule.Activity); err != nil {
			return err
		}
	}
	return s.store().Forget(ctx, oldName)
}

// optOutsForRenamed finds the tables that were renamed after they got one of the leaving
// rules, and returns an opt-out for each under its present name. Without that, a wider
// policy would take the table over as soon as the rule is gone.
func (s *Service) optOutsForRenamed(
	ctx context.Context, rules policy.Rules, leaving []policy.Rule,
) ([]policy.Rule, error) {
	if len(leaving) == 0 {
		return nil, nil
	}
	databases, err := s.catalog.Namespaces(ctx)
	if err != nil {
		return nil, err
	}

	var optOuts []policy.Rule
	for _, database := range databases {
		tables, err := s.listTables(ctx, policy.Scope{}, policy.Records{}, database)
		if err != nil {
			return nil, fmt.Errorf("look for renamed tables: %w", err)
		}
		for _, t := range tables {
			f, err := s.facts(ctx, t, false)
			if err != nil {
				continue // One table that does not load must not block the policies of all.
			}
			name := policy.Target(t.name)
			for _, r := range leaving {
				if r.UUID == f.uuid && !rules.Has(name, r.Activity) {
					optOut := r.Off()
					optOut.Target = name
					optOuts = append(optOuts, optOut)
				}
			}
		}
	}
	return optOuts, ctx.Err()
}
