// Package authorize says which privileges each kind of statement needs, and refuses a user who lacks them.
//
// [Statement] has a rule for every kind, and runs before the statement does. What is known only later
// is checked then: [Ordinary] checks what the MySQL parser has read, [Write] the table whose rows
// change, and [Replacement] the properties of a table that replaces another. Two checks lie outside
// this package. The package tables checks each table that a query reads, and
// procedures.Request.Authorize checks the arguments of a procedure.
package authorize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// Statement refuses a statement to a user who lacks the privileges for it. A kind of statement that
// has no rule needs an administrator.
func Statement(env *exec.Env, node grammar.Node) error {
	user := env.User
	if user.IsAdmin() {
		return nil
	}
	switch n := node.(type) {
	case nil, *grammar.Help, *grammar.Transaction, *grammar.Prepare, *grammar.Deallocate:
		return nil // They touch only the session.
	case *grammar.CreateView, *grammar.DropView:
		return nil // A view is temporary, and its tables are checked each time that it is read.
	case *grammar.Ordinary, *grammar.Execute, *grammar.Call, *grammar.Command, *grammar.AbortCompactions:
		return nil // They are checked once their text, arguments or jobs are known.
	case *grammar.Load:
		return nil // Write checks its table.
	case *grammar.Set:
		if slices.ContainsFunc(n.Assignments, func(a grammar.Assignment) bool { return a.Global }) {
			return user.CheckAdmin("SET GLOBAL")
		}
		return nil
	case *grammar.ShowCompactions:
		if n.Table == nil {
			return nil
		}
		return needAny(env, *n.Table)
	case *grammar.ShowProperties:
		return need(env, accounts.Select, n.Table)
	case *grammar.ShowCreateTable:
		return showCreateTable(env, n.Table)
	case *grammar.ShowDatabaseProperties:
		return user.Check(accounts.Select, accounts.Object{Namespace: n.Name})
	case *grammar.ShowGrants:
		return needSelf(user, n.Name, "seeing another account's grants")
	case *grammar.AlterUser:
		if len(n.Users) > 1 || n.Users[0].Method != "" {
			return user.CheckAdmin("changing several accounts, or a method of authentication,")
		}
		return needSelf(user, n.Users[0].Name, "changing another account's password")
	case *grammar.CreateUser, *grammar.DropUser, *grammar.Grant, *grammar.ShowUsers:
		return user.CheckAdmin("managing accounts")
	default:
		return definition(env, node)
	}
}

// Write checks the privileges on the table whose rows a statement changes.
func Write(env *exec.Env, needs accounts.Privileges, table grammar.TableName) error {
	name, err := env.Resolve(table)
	if err != nil {
		return err
	}
	return env.Scope.Authorize(env.Ctx, needs, name)
}

// need checks that the user has all of some privileges on each of the tables.
func need(env *exec.Env, needs accounts.Privileges, on ...grammar.TableName) error {
	for _, table := range on {
		name, err := env.Resolve(table)
		if err != nil {
			return err
		}
		if err := env.User.Check(needs, accounts.Object(name)); err != nil {
			return err
		}
	}
	return nil
}

// needAny checks that the user has at least one privilege on a table.
func needAny(env *exec.Env, table grammar.TableName) error {
	name, err := env.Resolve(table)
	if err != nil {
		return err
	}
	return env.User.CheckSees(accounts.Object(name))
}

// needSelf lets users act on their own account, for which the empty name also stands. Any other
// account needs an administrator.
func needSelf(user *accounts.Account, name accounts.Name, what string) error {
	if cmp.Or(name, user.Name) == user.Name {
		return nil
	}
	return user.CheckAdmin(what)
}

func showCreateTable(env *exec.Env, table grammar.TableName) error {
	database := cmp.Or(table.Database, env.State.GetCurrentDatabase())
	if database == "" {
		return sql.ErrNoDatabaseSelected.New()
	}
	name := storage.Name{Namespace: database, Table: table.Table}
	if isBuiltInView(env, name) {
		return nil // Everybody may see its columns, since its rows are filtered for each user.
	}
	return env.Scope.Authorize(env.Ctx, accounts.Select, name)
}

// isBuiltInView reports whether a name is one of information_schema or of the service's views, and
// no table of the catalog has it.
func isBuiltInView(env *exec.Env, name storage.Name) bool {
	if strings.EqualFold(name.Namespace, sql.InformationSchemaDatabaseName) {
		return !env.Scope.HasNamespace(env.Ctx, name.Namespace)
	}
	_, isView := env.Scope.View(name.Table)
	return name.Namespace == tables.System && isView && env.CheckTable(name) != nil
}
