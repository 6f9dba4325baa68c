// Package users carries out the statements that manage accounts: CREATE USER, ALTER USER, DROP USER,
// GRANT, REVOKE, SHOW GRANTS and SHOW USERS.
//
// A statement becomes one accounts.Change for each account that it names, and the store makes all
// of those changes or none. The package authorize has already decided that the user may run it.
package users

import (
	"cmp"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Create carries out CREATE USER.
func Create(env *exec.Env, tx *txn.Manager, n *grammar.CreateUser) error {
	add := func(name accounts.Name, c accounts.Credential) accounts.Change {
		return tolerate(env, n.IfNotExists, accounts.ErrExists, accounts.Add(name, c))
	}
	return setPasswords(env, tx, "CREATE USER", n.Users, add)
}

// Alter carries out ALTER USER.
func Alter(env *exec.Env, tx *txn.Manager, n *grammar.AlterUser) error {
	set := func(name accounts.Name, c accounts.Credential) accounts.Change {
		return tolerate(env, n.IfExists, accounts.ErrNotFound, accounts.SetPassword(name, c))
	}
	return setPasswords(env, tx, "ALTER USER", n.Users, set)
}

// A passwordFunc returns the change that gives an account a credential.
type passwordFunc func(accounts.Name, accounts.Credential) accounts.Change

func setPasswords(env *exec.Env, tx *txn.Manager, what string, users []grammar.User, change passwordFunc) error {
	var changes changeList
	for _, user := range users {
		name := resolve(env, user.Name)
		credential, err := newCredential(env, name, user)
		if err != nil {
			return err
		}
		changes.add(name, change(name, credential))
	}
	return changes.apply(env, tx, what)
}

// Drop carries out DROP USER.
func Drop(env *exec.Env, tx *txn.Manager, n *grammar.DropUser) error {
	var changes changeList
	for _, name := range n.Names {
		name = resolve(env, name)
		changes.add(name, tolerate(env, n.IfExists, accounts.ErrNotFound, accounts.Remove(name)))
	}
	return changes.apply(env, tx, "DROP USER")
}

// Grant carries out GRANT and REVOKE.
func Grant(env *exec.Env, tx *txn.Manager, n *grammar.Grant) error {
	grant := n.Grant
	if n.Current {
		grant.On.Namespace = env.State.GetCurrentDatabase()
		if grant.On.Namespace == "" {
			return sql.ErrNoDatabaseSelected.New()
		}
	}

	var changes changeList
	var what string
	for _, name := range n.Names {
		name = resolve(env, name)
		switch {
		case n.Everywhere:
			what = "REVOKE ALL"
			changes.add(name, accounts.TakeAll(name))
		case n.Revoke:
			what = fmt.Sprintf("REVOKE %s ON %s", grant.Privileges, grant.On)
			changes.add(name, tolerate(env, n.IfExists, accounts.ErrNoGrant, accounts.Take(name, grant)))
		default:
			what = fmt.Sprintf("GRANT %s ON %s", grant.Privileges, grant.On)
			changes.add(name, accounts.Give(name, grant))
		}
	}
	return changes.apply(env, tx, what)
}

// resolve replaces the empty name, which stands for CURRENT_USER, by that of the session's account.
func resolve(env *exec.Env, name accounts.Name) accounts.Name { return cmp.Or(name, env.User.Name) }

func newCredential(env *exec.Env, name accounts.Name, user grammar.User) (accounts.Credential, error) {
	password, err := query.Evaluate(env, cmp.Or(user.Password, "''"))
	if err != nil {
		return accounts.Credential{}, err
	}
	if err := env.Ctx.Err(); err != nil {
		return accounts.Credential{}, err
	}
	if password == nil {
		return accounts.Credential{}, fault.Errorf(fault.ErrInvalid, "a password cannot be NULL")
	}

	credential := accounts.Credential{Method: user.Method, Password: value.Text(password)}
	if credential.Password == "" && name.Host != "localhost" {
		env.Warn("without a password, %s can log in from loopback only", name)
	}
	return credential, nil
}

// tolerate carries out IF EXISTS and IF NOT EXISTS. If the statement asked for it, the change makes
// a note of an error of the given kind, and does not fail.
func tolerate(env *exec.Env, asked bool, kind error, change accounts.Change) accounts.Change {
	if !asked {
		return change
	}
	return change.Tolerating(kind, func(err error) { env.Note("%v", err) })
}

// A changeList collects the changes of one statement, and the names of their accounts for the log.
type changeList struct {
	names   []accounts.Name
	changes []accounts.Change
}

func (l *changeList) add(name accounts.Name, change accounts.Change) {
	l.names = append(l.names, name)
	l.changes = append(l.changes, change)
}

// apply makes the changes. what describes them in the log.
func (l *changeList) apply(env *exec.Env, tx *txn.Manager, what string) error {
	if err := tx.CommitImplicitly(env); err != nil {
		return err
	}
	if err := needStore(env); err != nil {
		return err
	}
	if err := env.Accounts().Apply(env.Ctx, l.changes...); err != nil {
		return err
	}
	env.Log.Info("accounts changed", "change", what, "accounts", fmt.Sprint(l.names), "by", env.User.String())
	return nil
}

func needStore(env *exec.Env) error { return env.NeedService("an account other than root") }
