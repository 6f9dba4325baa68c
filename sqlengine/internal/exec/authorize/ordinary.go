package authorize

import (
	"cmp"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/exec"
)

// Ordinary checks a statement that the MySQL parser has read. Only SET needs a rule here. INSERT,
// UPDATE and DELETE call Write, and every other statement either only reads or is not supported.
func Ordinary(env *exec.Env, stmt ast.Statement) error {
	set, ok := stmt.(*ast.Set)
	if !ok {
		return nil
	}
	for _, e := range set.Exprs {
		if err := assignment(env.User, e); err != nil {
			return err
		}
	}
	return nil
}

// fixedVariables are refused even to an administrator, because they would take a new limit and not
// enforce it. Each comes with advice.
var fixedVariables = map[string]string{
	"max_connections":          "start the server with --max-connections",
	"connect_timeout":          "start the server with --login-timeout",
	"require_secure_transport": "start the server with --require-tls",
	"max_allowed_packet":       "the limit is fixed",
	"max_prepared_stmt_count":  "the limit is fixed",
	"max_user_connections":     "there is one limit for all users, --max-connections",
}

func assignment(user *accounts.Account, e *ast.SetVarExpr) error {
	parts := []string{e.Name.Qualifier.String(), e.Name.Name.String()}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	name, scopeInName, _, err := ast.VarScope(parts...)
	if err != nil {
		return err
	}

	// The scope is either part of the name, as in @@global.x, or a keyword before it.
	scope := cmp.Or(scopeInName, e.Scope)
	if scope == ast.SetScope_User {
		return nil
	}
	if scope != ast.SetScope_None && scope != ast.SetScope_Session {
		if err := user.CheckAdmin("SET GLOBAL or PERSIST"); err != nil {
			return err
		}
	}
	if advice, fixed := fixedVariables[strings.ToLower(name)]; fixed {
		return exec.Unsupported("%s cannot be set; %s", name, advice)
	}
	return nil
}
