package tables

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/storage"
)

// Authorize checks privileges on the table that a name stands for. For t$files or t$branch_x that is
// t, unless a table has that very name. A refusal does not tell whether the table exists. If the table
// cannot be loaded, Authorize leaves that for the caller to find.
func (s *Scope) Authorize(ctx context.Context, needs accounts.Privileges, name storage.Name) error {
	account := accounts.From(ctx)
	refusal := account.Check(needs, accounts.Object(name))
	stem, suffix := splitName(name.Table)
	if account.IsAdmin() || suffix == "" {
		return refusal
	}
	if refusal != nil && !account.Can(needs, accounts.Object{Namespace: name.Namespace, Table: stem}) {
		return refusal
	}

	// The user may have one of the two tables that the name can stand for. Only loading it tells which it is.
	if stored, err := s.Table(ctx, name); err == nil {
		return account.Check(needs, accounts.Object(stored.Name()))
	}
	return nil
}

// readable leaves out the tables that the statement's user may not read.
func readable(ctx context.Context, database string, names []string) []string {
	account := accounts.From(ctx)
	return slices.DeleteFunc(names, func(name string) bool {
		return !account.Can(accounts.Select, accounts.Object{Namespace: database, Table: name})
	})
}

// checkVisible refuses a database in which the statement's user has no privilege.
func checkVisible(ctx context.Context, database string) error {
	if database == System {
		return nil
	}
	return accounts.From(ctx).CheckSees(accounts.Object{Namespace: database})
}
