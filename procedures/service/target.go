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
	if slices.Contains(parts, "") {
		return policy.Target{}, fault.Errorf(fault.ErrInvalid,
			"target %q has an empty name; it must be 'db.table', 'db' or '*'", text)
	}
	if len(parts) == 1 {
		return policy.Target{Namespace: parts[0]}, nil
	}
	name, err := env.TableName(text)
	return policy.Target(name), err
}

// findTarget checks that a target exists, and returns its UUID if it is a table.
func (s *Service) findTarget(ctx context.Context, env procedures.Env, target policy.Target) (string, error) {
	switch {
	case target.Namespace == "":
		return "", nil
	case target.Table == "":
		return "", s.findDatabase(ctx, env, target.Namespace)
	default:
		return s.findTable(ctx, storage.Name(target))
	}
}

// findDatabase checks that a database exists. If the name is that of a table in
// the session's database, the error says how to write that.
func (s *Service) findDatabase(ctx context.Context, env procedures.Env, name string) error {
	_, err := s.catalog.NamespaceProperties(ctx, name)
	if !errors.Is(err, fault.ErrNoNamespace) || env.Database == "" {
		return err
	}

	meant := storage.Name{Namespace: env.Database, Table: name}
	if _, tableErr := s.catalog.Table(ctx, meant); tableErr == nil {
		return fmt.Errorf("%w; a name of one part is a database, so for the table write %s",
			err, quoteTarget(policy.Target(meant)))
	}
	return err
}

// findTable returns a table's UUID. If the name is that of a nested database, or of
// a database after its catalog's name, the error says how to write that.
func (s *Service) findTable(ctx context.Context, name storage.Name) (string, error) {
	t, err := s.catalog.Table(ctx, name)
	if err == nil {
		return tableUUID(t), nil
	}
	if !isDropped(err) {
		return "", err
	}

	meant := policy.Target{Namespace: name.Namespace + "." + name.Table}
	if strings.EqualFold(name.Namespace, s.catalog.Name()) {
		meant.Namespace = name.Table
	}
	if _, databaseErr := s.catalog.NamespaceProperties(ctx, meant.Namespace); databaseErr == nil {
		return "", fmt.Errorf("%w; for the database write %s", err, quoteTarget(meant))
	}
	return "", err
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
