package show

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
)

// showVariables lists Sinter's variables among MySQL's.
func showVariables(env *exec.Env, stmt *ast.Show) error {
	global := strings.EqualFold(stmt.Scope, "global")
	all := env.State.GetAllSessionVariables()
	if global {
		all = sql.SystemVariables.GetAllGlobalVariables()
	}
	ours, err := env.Variables(global)
	if err != nil {
		// Drivers send this statement when they connect, and tables can be read without the state database.
		env.Warn("Sinter's own variables are left out: %v", err)
	}
	for name, text := range ours {
		all[name] = text
	}

	// go-mysql-server filters and sorts the list, which it takes for that of a session.
	outer := env.Ctx
	defer func() { env.Ctx = outer }()
	env.Ctx = outer.WithContext(outer.Context)
	env.Ctx.Session = sessionWithVariables{Session: env.State.BaseSession, variables: all}
	stmt.Scope = ""
	return query.Send(env, stmt)
}

// A sessionWithVariables is a session that lists the given variables as its own.
type sessionWithVariables struct {
	sql.Session
	variables map[string]any
}

func (s sessionWithVariables) GetAllSessionVariables() map[string]any { return s.variables }
