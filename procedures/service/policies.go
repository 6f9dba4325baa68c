package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/predicate"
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
func (s *Service) catalogScope(ctx context.Context) (scope policy.Scope, err error) {
	if scope.Rules, err = s.store().Rules(ctx); err != nil {
		return scope, err
	}
	scope.Global, err = s.store().Globals(ctx)
	return scope, err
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

// policy is Env.Policy.
func (s *Service) policy(ctx context.Context, name storage.Name) (procedures.Policy, error) {
	scope, err := s.scope(ctx, name.Namespace)
	if err != nil {
		return procedures.Policy{}, err
	}
	var uuid string
	if scope.Rules.NameTables() {
		t, err := s.catalog.Table(ctx, name)
		if err != nil {
			return procedures.Policy{}, err
		}
		uuid = identity(t)
	}
	return scope.For(name, uuid).Policy(), nil
}

// identity tells a table from an earlier one of its name. It is empty for a
// version 1 table that has no UUID.
func identity(t *storage.Table) string {
	if id := t.Metadata().TableUUID(); id != [16]byte{} {
		return id.String()
	}
	return ""
}

// following makes env follow a policy that is known already.
func following(env procedures.Env, e policy.Effective) procedures.Env {
	env.Policy = func(context.Context, storage.Name) (procedures.Policy, error) { return e.Policy(), nil }
	return env
}

// Forget removes the policies of a table that has been dropped, or, if name has
// no Table, of a database. An opt-out stays, and holds for the next of that name.
func (s *Service) Forget(ctx context.Context, name storage.Name) error {
	if name.Namespace == "" {
		return fault.Errorf(fault.ErrInvalid, "forgetting needs the name of a database")
	}
	rules, err := s.store().Rules(ctx)
	if err != nil {
		return err
	}
	leaving := slices.DeleteFunc(rules.Guarding(policy.Target(name)), func(r policy.Rule) bool { return !r.Enabled })
	heirs, err := s.heirs(ctx, rules, leaving)
	if err != nil {
		return err
	}
	if err := s.putRules(ctx, heirs); err != nil {
		return err
	}
	return s.store().Forget(ctx, policy.Target(name))
}

// parseTarget reads '*', 'db' or '[catalog.]db.t'. It does not look in the catalog.
func parseTarget(env procedures.Env, text string) (policy.Target, error) {
	if strings.TrimSpace(text) == "*" {
		return policy.Target{}, nil
	}
	parts, err := predicate.TableName(text)
	if err != nil {
		return policy.Target{}, fault.Errorf(fault.ErrInvalid, "target must be 'db.table', 'db' or '*': %w", err)
	}
	// An empty part would widen the target.
	for _, part := range parts {
		if part == "" {
			return policy.Target{}, fault.Errorf(fault.ErrInvalid, "target %q has an empty name; it must be 'db.table', 'db' or '*'", text)
		}
	}
	if len(parts) == 1 {
		return policy.Target{Namespace: parts[0]}, nil
	}
	name, err := env.TableName(text)
	return policy.Target(name), err
}

// findTarget checks that a target exists, and returns its identity if it is a table.
func (s *Service) findTarget(ctx context.Context, env procedures.Env, target policy.Target) (uuid string, _ error) {
	if target.Namespace == "" {
		return "", nil
	}
	if target.Table == "" {
		_, err := s.catalog.NamespaceProperties(ctx, target.Namespace)
		if errors.Is(err, fault.ErrNoNamespace) && env.Database != "" {
			meant := storage.Name{Namespace: env.Database, Table: target.Namespace}
			if _, tableErr := s.catalog.Table(ctx, meant); tableErr == nil {
				return "", fmt.Errorf("%w; a name of one part is a database, so for the table write %s", err, quoteTarget(policy.Target(meant)))
			}
		}
		return "", err
	}
	t, err := s.catalog.Table(ctx, storage.Name(target))
	if err == nil {
		return identity(t), nil
	}
	if absent(err) {
		meant := policy.Target{Namespace: target.Namespace + "." + target.Table}
		if strings.EqualFold(target.Namespace, s.catalog.Name()) {
			meant.Namespace = target.Table
		}
		if _, databaseErr := s.catalog.NamespaceProperties(ctx, meant.Namespace); databaseErr == nil {
			return "", fmt.Errorf("%w; for the database write %s", err, quoteTarget(meant))
		}
	}
	return "", err
}

func absent(err error) bool {
	return errors.Is(err, fault.ErrNoTable) || errors.Is(err, fault.ErrNoNamespace)
}

// quoteTarget returns the SQL string that names a target in a CALL.
func quoteTarget(t policy.Target) string {
	switch t.Level() {
	case "table":
		return sqltext.String(sqltext.Table(t.Namespace, t.Table))
	case "database":
		return sqltext.String(sqltext.Name(t.Namespace))
	}
	return "'*'"
}

// idleWarning warns if nothing is running that would act on a policy.
func (s *Service) idleWarning(ctx context.Context) ([]string, error) {
	if serving, err := s.queue.Serving(ctx); err != nil || serving || s.cfg.Role != Client {
		return nil, err
	}
	return []string{"No service is running, so nothing is maintained yet; start `sinter serve` or `sinter compactor` on this catalog and state"}, nil
}
