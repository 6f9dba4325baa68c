package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// Privileges are checked here before a statement runs, and in three more places for what
// is known only later: the package tables checks each table that a query reads,
// writableTable the one whose rows change, and Procedure.Authorize a call's arguments.

// withAccount reads the session's account afresh, and puts it into a statement's context.
func (s *Session) withAccount(ctx context.Context) (context.Context, error) {
	if store := s.engine.Accounts(); store != nil {
		account, err := store.Refresh(ctx, s.user())
		if errors.Is(err, accounts.ErrNotFound) {
			s.client.Disconnect()
			return nil, mysql.NewSQLError(mysql.ERAccessDeniedError, mysql.SSAccessDeniedError, "access denied: the account %s was dropped", s.user().Name)
		}
		if err != nil {
			return nil, err
		}
		s.account.Store(account)
	}
	return accounts.NewContext(ctx, s.user()), nil
}

// authorize refuses a statement to a user who lacks the privileges. A kind of
// statement that it does not know needs an administrator.
func (x *execution) authorize(node grammar.Node) error {
	user := x.user()
	if user.IsAdmin() {
		return nil
	}
	switch n := node.(type) {
	case nil, *grammar.Help, *grammar.Transaction, *grammar.Prepare, *grammar.Deallocate, *grammar.CreateView, *grammar.DropView:
		return nil // They touch only the session.
	case *grammar.Ordinary, *grammar.Execute, *grammar.Call, *grammar.Command, *grammar.AbortCompactions:
		return nil // They are checked once their text, arguments or jobs are known.
	case *grammar.Load:
		x.writes = accounts.Insert
		return nil
	case *grammar.Set:
		if slices.ContainsFunc(n.Assignments, func(a grammar.Assignment) bool { return a.Global }) {
			return user.CheckAdmin("SET GLOBAL")
		}
		return nil
	case *grammar.ShowCompactions:
		if n.Table == nil {
			return nil
		}
		return x.onTable(*n.Table, user.CheckSees)
	case *grammar.ShowProperties:
		return x.need(accounts.Select, n.Table)
	case *grammar.ShowCreateTable:
		return x.authorizeShowCreate(n.Table)
	case *grammar.ShowDatabaseProperties:
		return user.Check(accounts.Select, accounts.Object{Namespace: n.Name})
	case *grammar.ShowGrants:
		return x.needSelf(n.Name, "seeing another account's grants")
	case *grammar.AlterUser:
		if len(n.Users) > 1 || n.Users[0].Method != "" {
			return user.CheckAdmin("changing several accounts, or a method of authentication,")
		}
		return x.needSelf(n.Users[0].Name, "changing another account's password")
	case *grammar.CreateUser, *grammar.DropUser, *grammar.Grant, *grammar.ShowUsers:
		return user.CheckAdmin("managing accounts")
	default:
		return x.authorizeDefinition(node)
	}
}

// authorizeOrdinary is authorize for what the MySQL parser has read.
func (x *execution) authorizeOrdinary(stmt ast.Statement) error {
	switch stmt := stmt.(type) {
	case *ast.Insert:
		x.writes = accounts.Insert
	case *ast.Update:
		x.writes = accounts.Update
	case *ast.Delete:
		x.writes = accounts.Delete
	case *ast.Set:
		for _, e := range stmt.Exprs {
			if err := x.authorizeAssignment(e); err != nil {
				return err
			}
		}
	}
	return nil // The others only read, or checkQuery refuses them.
}

func (x *execution) authorizeAssignment(e *ast.SetVarExpr) error {
	parts := slices.DeleteFunc([]string{e.Name.Qualifier.String(), e.Name.Name.String()}, func(part string) bool { return part == "" })
	name, scope, _, err := ast.VarScope(parts...)
	if err != nil {
		return err
	}
	scope = cmp.Or(scope, e.Scope)
	if scope == ast.SetScope_User {
		return nil
	}
	if scope != ast.SetScope_None && scope != ast.SetScope_Session {
		err = x.user().CheckAdmin("SET GLOBAL or PERSIST")
	}
	return cmp.Or(err, checkSettable(name))
}

// authorizeWrite checks the table whose rows the statement changes.
func (x *execution) authorizeWrite(name grammar.TableName) error {
	return x.onTable(name, func(o accounts.Object) error {
		return x.scope.Authorize(x.ctx, cmp.Or(x.writes, accounts.Admin), storage.Name(o))
	})
}

func (x *execution) onTable(name grammar.TableName, check func(accounts.Object) error) error {
	full, err := x.resolve(name)
	if err != nil {
		return err
	}
	return check(accounts.Object(full))
}

func (x *execution) need(privileges accounts.Privileges, on ...grammar.TableName) error {
	for _, table := range on {
		if err := x.onTable(table, func(o accounts.Object) error { return x.user().Check(privileges, o) }); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) needSelf(name accounts.Name, what string) error {
	if x.named(name) == x.user().Name {
		return nil
	}
	return x.user().CheckAdmin(what)
}

// authorizeShowCreate lets all see how the built-in views are made.
func (x *execution) authorizeShowCreate(table grammar.TableName) error {
	name := storage.Name{Namespace: cmp.Or(table.Database, x.state.GetCurrentDatabase()), Table: table.Table}
	_, isView := x.scope.View(name.Table)
	switch {
	case name.Namespace == "":
		return sql.ErrNoDatabaseSelected.New()
	case strings.EqualFold(name.Namespace, sql.InformationSchemaDatabaseName) && !x.scope.HasNamespace(x.ctx, name.Namespace),
		name.Namespace == tables.System && isView && x.checkTable(name) != nil:
		return nil //nolint:nilerr // The name is a view's, whose rows are filtered.
	}
	return x.scope.Authorize(x.ctx, accounts.Select, name)
}
