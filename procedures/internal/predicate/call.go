package predicate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// A call is the use of one of the functions, however it was spelled.
type call struct {
	function
	name string
	args []ast.ExprNode
}

// castFunctions name the function that does a CAST to each of MySQL's types of time.
var castFunctions = map[byte]string{
	mysql.TypeDate:     "to_date",
	mysql.TypeDatetime: "timestamp",
	mysql.TypeDuration: ast.TimeLiteral,
}

// callOf reports whether a node is a call of one of the functions.
func callOf(node ast.ExprNode) (call, bool) {
	var c call
	switch n := unwrap(node).(type) {
	case *ast.FuncCallExpr:
		c = call{name: strings.TrimSpace(n.FnName.L), args: n.Args}
	case *ast.FuncCastExpr:
		c = call{name: castFunctions[n.Tp.GetType()], args: []ast.ExprNode{n.Expr}}
	case *ast.BinaryOperationExpr:
		// This is how normalize writes a postfix operator.
		if suffix, ok := n.R.(*ast.FuncCallExpr); ok && n.Op == opcode.Xor {
			c = call{name: strings.TrimSpace(suffix.FnName.L), args: append([]ast.ExprNode{n.L}, suffix.Args...)}
		}
	}

	if c.name == ast.Extract && len(c.args) == 2 {
		if unit, ok := c.args[0].(*ast.TimeUnitExpr); ok {
			c = call{name: strings.ToLower(unit.Unit.String()), args: c.args[1:]}
		}
	}
	if slices.Contains(addsUnits, c.name) && len(c.args) == 3 {
		c = call{name: "timestampadd", args: slices.Clone(c.args)}
		if unit, ok := c.args[0].(*ast.ColumnNameExpr); ok {
			c.args[0] = ast.NewValueExpr(unit.Name.OrigColName(), "", "")
		}
	}

	var known bool
	c.function, known = functions[c.name]
	return c, known
}

// addsUnits are the functions that, with three arguments, take a unit, an amount and a time.
var addsUnits = []string{"timestampadd", "dateadd", "date_add"}

// call evaluates a function. Each is NULL if one of its arguments is.
func (tr translator) call(c call) (value, error) {
	if n := len(c.args); n < c.least || n > c.most {
		return nil, fmt.Errorf("%s does not take %d arguments", c.name, n)
	}
	args := make([]value, len(c.args))
	for i, arg := range c.args {
		v, err := tr.constant(arg)
		if err != nil || v == nil {
			return nil, err
		}
		args[i] = v
	}
	return c.apply(tr, args)
}
