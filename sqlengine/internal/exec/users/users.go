package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Accounts returns the stored accounts, or nil if root is the only one.
func (e *Engine) Accounts() *accounts.Store {
	if e.service == nil {
		return nil
	}
	return e.service.Accounts()
}

// user returns the session's account, as it was when its statement began.
func (s *Session) user() *accounts.Account { return s.account.Load() }

// named resolves the name that stands for the session's own account.
func (s *Session) named(name accounts.Name) accounts.Name { return cmp.Or(name, s.user().Name) }

func (x *execution) createUser(n *grammar.CreateUser) error {
	return x.setPasswords("CREATE USER", n.Users, func(name accounts.Name, c accounts.Credential) accounts.Change {
		return x.tolerating(n.IfNotExists, accounts.ErrExists, accounts.Add(name, c))
	})
}

func (x *execution) alterUser(n *grammar.AlterUser) error {
	return x.setPasswords("ALTER USER", n.Users, func(name accounts.Name, c accounts.Credential) accounts.Change {
		return x.tolerating(n.IfExists, accounts.ErrNotFound, accounts.SetPassword(name, c))
	})
}

func (x *execution) setPasswords(verb string, users []grammar.User, change func(accounts.Name, accounts.Credential) accounts.Change) error {
	var names []accounts.Name
	var changes []accounts.Change
	for _, u := range users {
		password, err := x.evaluate(cmp.Or(u.Password, "''"))
		if err = cmp.Or(err, x.ctx.Err()); err != nil {
			return err
		}
		if password[0] == nil {
			return fault.Errorf(fault.ErrInvalid, "a password cannot be NULL")
		}
		name := x.named(u.Name)
		c := accounts.Credential{Method: u.Method, Password: value.Text(password[0])}
		if c.Password == "" && name.Host != "localhost" {
			x.warn(levelWarning, "without a password, %s can log in from loopback only", name)
		}
		names, changes = append(names, name), append(changes, change(name, c))
	}
	return x.changeAccounts(verb, names, changes)
}

func (x *execution) dropUser(n *grammar.DropUser) error {
	return x.changeEach("DROP USER", n.Names, func(name accounts.Name) accounts.Change {
		return x.tolerating(n.IfExists, accounts.ErrNotFound, accounts.Remove(name))
	})
}

func (x *execution) grant(n *grammar.Grant) error {
	g := n.Grant
	if n.Current {
		g.On.Namespace = x.state.GetCurrentDatabase()
		if g.On.Namespace == "" {
			return sql.ErrNoDatabaseSelected.New()
		}
	}
	switch {
	case n.Everywhere:
		return x.changeEach("REVOKE ALL", n.Names, accounts.TakeAll)
	case n.Revoke:
		return x.changeEach(fmt.Sprintf("REVOKE %s ON %s", g.Privileges, g.On), n.Names, func(name accounts.Name) accounts.Change {
			return x.tolerating(n.IfExists, accounts.ErrNoGrant, accounts.Take(name, g))
		})
	default:
		return x.changeEach(fmt.Sprintf("GRANT %s ON %s", g.Privileges, g.On), n.Names, func(name accounts.Name) accounts.Change {
			return accounts.Give(name, g)
		})
	}
}

func (x *execution) tolerating(asked bool, kind error, change accounts.Change) accounts.Change {
	if !asked {
		return change
	}
	return change.Tolerating(kind, func(err error) { x.warn(levelNote, "%v", err) })
}

func (x *execution) changeEach(what string, given []accounts.Name, change func(accounts.Name) accounts.Change) error {
	var names []accounts.Name
	var changes []accounts.Change
	for _, name := range given {
		names, changes = append(names, x.named(name)), append(changes, change(x.named(name)))
	}
	return x.changeAccounts(what, names, changes)
}

func (x *execution) changeAccounts(what string, names []accounts.Name, changes []accounts.Change) error {
	if err := cmp.Or(x.needService("an account other than root"), x.commitImplicitly()); err != nil {
		return err
	}
	if err := x.engine.Accounts().Apply(x.ctx, changes...); err != nil {
		return err
	}
	x.engine.log.Info("accounts changed", "change", what, "accounts", fmt.Sprint(names), "by", x.user().String())
	return nil
}

func (x *execution) grantsSchema(n *grammar.ShowGrants) sql.Schema {
	name := x.named(n.Name)
	return sql.Schema{{Name: "Grants for " + name.User + "@" + name.Host, Type: types.Text}}
}

func (x *execution) showGrants(n *grammar.ShowGrants) (err error) {
	account := x.user()
	if name := x.named(n.Name); name != account.Name {
		if err := x.needService("an account other than root"); err != nil {
			return err
		}
		if account, err = x.engine.Accounts().Find(x.ctx, name); err != nil {
			return err
		}
	}
	var rows [][]any
	for _, line := range account.DescribeGrants() {
		rows = append(rows, []any{line})
	}
	return x.sendRows(x.grantsSchema(n), rows)
}

var usersSchema = sql.Schema{
	{Name: "user", Type: types.Text}, {Name: "host", Type: types.Text}, {Name: "plugin", Type: types.Text},
	{Name: "administrator", Type: types.Boolean}, {Name: "grants", Type: types.Text},
}

func (x *execution) showUsers() (err error) {
	var stored []*accounts.Account
	if store := x.engine.Accounts(); store != nil {
		if stored, err = store.List(x.ctx); err != nil {
			return err
		}
	}
	var rows [][]any
	for _, a := range append([]*accounts.Account{accounts.Root()}, stored...) {
		var grants []string
		for _, g := range a.Grants {
			grants = append(grants, fmt.Sprintf("%s ON %s", g.Privileges&accounts.All, g.On))
		}
		rows = append(rows, []any{a.User, a.Host, string(cmp.Or(a.Method, accounts.SHA2)), a.IsAdmin(), strings.Join(grants, "; ")})
	}
	return x.sendRows(usersSchema, rows)
}
