package procedures

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// An Access is what a procedure does to its table, and so which privileges it needs there.
type Access int

// The kinds of access.
const (
	Administers Access = iota // needs an administrator
	Reads                     // SELECT
	Alters                    // ALTER: it changes no row, and loses no history
	Discards                  // ALTER and DELETE
	Drops                     // DROP
)

func (a Access) privileges() accounts.Privileges {
	switch a {
	case Reads:
		return accounts.Select
	case Alters:
		return accounts.Alter
	case Discards:
		return accounts.Alter | accounts.Delete
	case Drops:
		return accounts.Drop
	default:
		return accounts.Admin
	}
}

// AsRoot returns a context for a program's own work, which may do everything.
// The context of a statement carries its user, and one with neither is denied.
func AsRoot(ctx context.Context) context.Context {
	return accounts.NewContext(ctx, accounts.Root())
}

// Authorize refuses a request, or its plan, if the context's account lacks the privileges.
func (r Request) Authorize(ctx context.Context, env Env) error {
	p := r.Procedure
	account, err := accounts.Require(ctx)
	if err != nil {
		return err
	}
	needs := p.Access.privileges()
	if account.IsAdmin() || needs == accounts.Admin {
		return account.CheckAdmin(p.Name)
	}
	for _, param := range p.Params {
		_, given := r.Args[param.Name]
		if given && param.Path {
			return account.CheckAdmin(fmt.Sprintf("%s, which names the server's files,", param.Name))
		}
	}

	name, err := p.target(ctx, env, r.Args)
	if err != nil {
		return err
	}
	return account.Check(needs, accounts.Object(name))
}

// target returns what a call works on, whether or not that exists. It is the whole
// catalog for a procedure that names nothing.
func (p *Procedure) target(ctx context.Context, env Env, args Args) (storage.Name, error) {
	if p.Target != nil {
		return p.Target(env, args)
	}
	text, given := args[tableParam.Name].(string)
	if !given {
		return storage.Name{}, nil
	}
	parts, err := predicate.TableName(text)
	if err != nil {
		return storage.Name{}, err
	}
	name, err := env.resolve(parts)
	if err != nil {
		return name, err
	}

	// As in Env.branch, the last part is a branch only if no table has the whole name.
	if tableParts, _, ok := cutBranch(parts); ok && p.takesBranch {
		if _, err := env.Catalog.Table(ctx, name); isMissing(err) {
			return env.resolve(tableParts)
		}
	}
	return name, nil
}

// Needs says in a sentence who may call the procedure.
func (p *Procedure) Needs() string {
	privileges := p.Access.privileges()
	if privileges == accounts.Admin {
		return "Needs an administrator."
	}
	object := "the table"
	if p.Target != nil {
		object = "all of the target"
	}
	text := "Needs " + strings.ReplaceAll(privileges.String(), ", ", " and ") + " on " + object

	var paths []string
	for _, param := range p.Params {
		if param.Path {
			paths = append(paths, "`"+param.Name+"`")
		}
	}
	if len(paths) > 0 {
		text += ", and an administrator for " + strings.Join(paths, " or ")
	}
	return text + "."
}
