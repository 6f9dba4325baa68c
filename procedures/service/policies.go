package service

import (
	"context"
	"errors"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

func (s *Service) store() policy.Store { return policy.Store{DB: s.db} }

func (s *Service) putRules(ctx context.Context, rules []policy.Rule) error {
	for _, r := range rules {
		if err := s.store().Put(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// catalogScope reads what every database inherits.
func (s *Service) catalogScope(ctx context.Context) (policy.Scope, error) {
	rules, err := s.store().Rules(ctx)
	if err != nil {
		return policy.Scope{}, err
	}
	globals, err := s.store().Globals(ctx)
	if err != nil {
		return policy.Scope{}, err
	}
	return policy.Scope{Rules: rules, Global: globals}, nil
}

// scope reads what the tables of a database inherit.
func (s *Service) scope(ctx context.Context, database string) (policy.Scope, error) {
	scope, err := s.catalogScope(ctx)
	if err != nil {
		return scope, err
	}
	scope.Database, err = s.catalog.NamespaceProperties(ctx, database)
	return scope, err
}

// policy implements Env.Policy.
func (s *Service) policy(ctx context.Context, name storage.Name) (procedures.Policy, error) {
	scope, err := s.scope(ctx, name.Namespace)
	if err != nil {
		return procedures.Policy{}, err
	}
	var uuid string
	if scope.Rules.HasTableRules() {
		t, err := s.catalog.Table(ctx, name)
		if err != nil {
			return procedures.Policy{}, err
		}
		uuid = tableUUID(t)
	}
	return scope.For(name, uuid).Policy(), nil
}

// tableUUID returns what tells a table from an earlier one of its name. It is empty
// for a table of format version 1 that has no UUID.
func tableUUID(t *storage.Table) string {
	if id := t.Metadata().TableUUID(); id != [16]byte{} {
		return id.String()
	}
	return ""
}

// withPolicy makes env follow a policy that has been read already.
func withPolicy(env procedures.Env, e policy.Effective) procedures.Env {
	env.Policy = func(context.Context, storage.Name) (procedures.Policy, error) { return e.Policy(), nil }
	return env
}

// Forget removes the policies of a table that has been dropped, or of a database if name
// has no Table. A rule that switches maintenance off stays, and holds for the next of that name.
func (s *Service) Forget(ctx context.Context, name storage.Name) error {
	if name.Namespace == "" {
		return fault.Errorf(fault.ErrInvalid, "forgetting needs the name of a database")
	}
	rules, err := s.store().Rules(ctx)
	if err != nil {
		return err
	}

	leaving := rules.Protective(policy.Target(name))
	leaving = slices.DeleteFunc(leaving, func(r policy.Rule) bool { return !r.Enabled })
	optOuts, err := s.optOutsForRenamed(ctx, rules, leaving)
	if err != nil {
		return err
	}
	if err := s.putRules(ctx, optOuts); err != nil {
		return err
	}
	return s.store().Forget(ctx, policy.Target(name))
}

// isDropped reports whether err says that a table or its database does not exist.
func isDropped(err error) bool {
	return errors.Is(err, fault.ErrNoTable) || errors.Is(err, fault.ErrNoNamespace)
}

// idleWarning warns if nothing is running that would act on a policy.
func (s *Service) idleWarning(ctx context.Context) ([]string, error) {
	serving, err := s.queue.Serving(ctx)
	if err != nil {
		return nil, err
	}
	if serving || s.cfg.Role != Client {
		return nil, nil
	}
	const warning = "No service is running, so nothing is maintained yet; " +
		"start `sinter serve` or `sinter compactor` on this catalog and state"
	return []string{warning}, nil
}
