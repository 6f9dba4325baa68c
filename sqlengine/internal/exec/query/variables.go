package query

import (
	"strconv"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// bindVariables replaces each of Sinter's system variables in a statement by its value. The grammar
// has wrapped each in a form that the MySQL parser reads as an item of a select list.
func bindVariables(env *exec.Env, stmt ast.Statement) error {
	var visit ast.Visit
	visit = func(node ast.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *ast.AliasedExpr:
			n.InputExpression = grammar.Unwrap(n.InputExpression) // This text names the result's column.
			if v, ok := asVariable(n.Expr); ok {
				var err error
				n.Expr, err = variableLiteral(env, v)
				return false, err
			}
		case *ast.SetOp: // Walk leaves these parts out.
			return true, ast.Walk(visit, n.With, n.OrderBy)
		case *ast.Explain:
			return false, ast.Walk(visit, n.Statement)
		}
		return true, nil
	}
	return ast.Walk(visit, stmt)
}

// asVariable reports whether an expression names one of Sinter's variables, and which.
func asVariable(e ast.Expr) (grammar.Variable, bool) {
	column, ok := e.(*ast.ColName)
	if !ok || !column.Qualifier.IsEmpty() {
		return grammar.Variable{}, false
	}
	return grammar.ParseVariable(column.Name.String())
}

// switchNumbers gives the numbers that a variable of ON or OFF reads as in MySQL.
var switchNumbers = map[string]string{exec.On: "1", exec.Off: "0"}

func variableLiteral(env *exec.Env, v grammar.Variable) (ast.Expr, error) {
	name, err := env.VariableName(v)
	if err != nil {
		return nil, err
	}
	values, err := env.Variables(v.Global)
	if err != nil {
		return nil, err
	}
	text := values[name]
	if name == exec.ServiceVariable {
		text = switchNumbers[text]
	}

	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ast.NewIntVal([]byte(text)), nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return ast.NewFloatVal([]byte(text)), nil
	}
	return ast.NewStrVal([]byte(text)), nil
}
