package users

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// GrantsSchema returns the column of SHOW GRANTS, which is named after the account.
func GrantsSchema(env *exec.Env, n *grammar.ShowGrants) sql.Schema {
	name := resolve(env, n.Name)
	return sql.Schema{{Name: "Grants for " + name.User + "@" + name.Host, Type: types.Text}}
}

// ShowGrants carries out SHOW GRANTS.
func ShowGrants(env *exec.Env, n *grammar.ShowGrants) error {
	account, err := find(env, resolve(env, n.Name))
	if err != nil {
		return err
	}
	var rows [][]any
	for _, line := range account.DescribeGrants() {
		rows = append(rows, []any{line})
	}
	return env.SendRows(GrantsSchema(env, n), rows)
}

func find(env *exec.Env, name accounts.Name) (*accounts.Account, error) {
	if name == env.User.Name {
		return env.User, nil
	}
	if err := needStore(env); err != nil {
		return nil, err
	}
	return env.Accounts().Find(env.Ctx, name)
}

// ListSchema has the columns of SHOW USERS.
var ListSchema = sql.Schema{
	{Name: "user", Type: types.Text},
	{Name: "host", Type: types.Text},
	{Name: "plugin", Type: types.Text},
	{Name: "administrator", Type: types.Boolean},
	{Name: "grants", Type: types.Text},
}

// List carries out SHOW USERS.
func List(env *exec.Env) error {
	all := []*accounts.Account{accounts.Root()}
	if store := env.Accounts(); store != nil {
		stored, err := store.List(env.Ctx)
		if err != nil {
			return err
		}
		all = append(all, stored...)
	}

	var rows [][]any
	for _, a := range all {
		var grants []string
		for _, g := range a.Grants {
			grants = append(grants, fmt.Sprintf("%s ON %s", g.Privileges&accounts.All, g.On))
		}
		method := cmp.Or(a.Method, accounts.SHA2)
		rows = append(rows, []any{a.User, a.Host, string(method), a.IsAdmin(), strings.Join(grants, "; ")})
	}
	return env.SendRows(ListSchema, rows)
}
