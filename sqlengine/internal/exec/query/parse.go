package query

import (
	"errors"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/dolthub/vitess/go/vt/vterrors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
	"github.com/sinter/sinter/sqlengine/internal/fixes/repair"
)

// ErrSyntax is the kind of error for text that the MySQL parser cannot read.
var ErrSyntax = errors.New("syntax error")

// Parse reads a statement with the MySQL parser, and expands the session's views in it.
func Parse(env *exec.Env, text string) (ast.Statement, error) {
	return ParseAndRewrite(env, text, nil)
}

// A Rewrite returns the statement that is to run in place of a SHOW.
type Rewrite func(*ast.Show) (ast.Statement, error)

// ParseAndRewrite is like Parse, but passes a SHOW through rewrite before it expands the views.
func ParseAndRewrite(env *exec.Env, text string, rewrite Rewrite) (ast.Statement, error) {
	stmt, err := ParseWithoutViews(env, text)
	if err != nil {
		return nil, err
	}
	if err := refuseMySQLTable(env, stmt); err != nil {
		return nil, err
	}
	if show, ok := stmt.(*ast.Show); ok && rewrite != nil {
		stmt, err = rewrite(show)
		if err != nil {
			return nil, err
		}
	}
	return stmt, expandViews(env, stmt)
}

// ParseWithoutViews is like Parse, but leaves the names of views as they are.
func ParseWithoutViews(env *exec.Env, text string) (ast.Statement, error) {
	stmt, err := repair.Parse(env.Ctx, text)
	if errors.Is(err, fault.ErrInvalid) || errors.Is(err, fault.ErrUnsupported) {
		return nil, err
	}
	if err != nil {
		return nil, fault.Errorf(ErrSyntax, "%.200s", syntaxMessage(err))
	}
	if strings.Contains(text, "@@") {
		if err := bindVariables(env, stmt); err != nil {
			return nil, err
		}
	}
	return stmt, prepareExprs(env, stmt)
}

// syntaxMessage drops the position from an error of Vitess, because it is a position in text that
// the grammar has rewritten.
func syntaxMessage(err error) string {
	syntax, ok := vterrors.AsSyntaxError(err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(syntax.Message, " at position "+strconv.Itoa(syntax.Position), "", 1)
}

// prepareExprs checks the casts of a statement, and shields the decimal constants in its comparisons.
func prepareExprs(env *exec.Env, stmt ast.Statement) error {
	var visit ast.Visit
	visit = func(node ast.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *ast.ComparisonExpr:
			n.Left = shieldDecimal(env, n.Left)
			n.Right = shieldDecimal(env, n.Right)
		case *ast.ConvertExpr:
			return true, functions.CheckCast(n)
		case *ast.SetOp: // Walk leaves these parts out.
			return true, ast.Walk(visit, n.With, n.OrderBy)
		}
		return true, nil
	}
	return ast.Walk(visit, stmt)
}

// shieldDecimal wraps a decimal constant in COALESCE. The binder would otherwise round it to the
// scale of the column that it is compared with, and find that 5.00 = 5.004.
func shieldDecimal(env *exec.Env, e ast.Expr) ast.Expr {
	v, _ := constant(env, e)
	if _, ok := v.(*apd.Decimal); !ok {
		return e
	}
	return &ast.FuncExpr{Name: ast.NewColIdent("coalesce"), Exprs: ast.SelectExprs{&ast.AliasedExpr{Expr: e}}}
}

// refuseMySQLTable answers a query of one of MySQL's own tables with "no such table". Drivers that
// probe for such a table can do without it, but fail if they are told "no such database".
func refuseMySQLTable(env *exec.Env, stmt ast.Statement) error {
	sel, ok := stmt.(*ast.Select)
	if !ok {
		return nil
	}
	name := onlyTable(sel.From)
	db := name.DbQualifier.String()
	isMySQLs := db == "mysql" || db == "performance_schema"
	if !isMySQLs || env.Scope.HasNamespace(env.Ctx, db) {
		return nil
	}
	return fault.Errorf(fault.ErrNoTable,
		"table %s.%s does not exist; of MySQL's own databases, Sinter has only information_schema", db, name.Name)
}

// onlyTable returns the name in a FROM clause that is one plain table, and the empty name for any other.
func onlyTable(from ast.TableExprs) ast.TableName {
	if len(from) != 1 {
		return ast.TableName{}
	}
	source, ok := from[0].(*ast.AliasedTableExpr)
	if !ok {
		return ast.TableName{}
	}
	name, _ := source.Expr.(ast.TableName)
	return name
}

// IsPlainSelect reports whether a statement is a SELECT without INTO.
func IsPlainSelect(stmt ast.Statement) bool {
	sel, ok := stmt.(ast.SelectStatement)
	return ok && sel.GetInto() == nil
}
