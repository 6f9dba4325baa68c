package predicate

import (
	"fmt"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/sinter/sinter/internal/sqltext"
)

type expr = iceberg.BooleanExpression

var (
	allRows expr = iceberg.AlwaysTrue{}
	noRows  expr = iceberg.AlwaysFalse{}
)

func rowsIf(holds bool) expr {
	if holds {
		return allRows
	}
	return noRows
}

var comparisons = map[opcode.Op]iceberg.Operation{
	opcode.EQ: iceberg.OpEQ, opcode.NE: iceberg.OpNEQ,
	opcode.LT: iceberg.OpLT, opcode.LE: iceberg.OpLTEQ,
	opcode.GT: iceberg.OpGT, opcode.GE: iceberg.OpGTEQ,
}

// A translator turns the syntax tree of a predicate into an Iceberg expression.
type translator struct {
	columns columns
	now     time.Time
	dialect sqltext.Dialect

	// columnValue, unless it is nil, stands for the column while a rising term is evaluated.
	columnValue value
}

// rowsWhere selects the rows for which node has the truth value want. A row for
// which it is NULL is selected by neither value, so NOT only has to flip want.
func (tr translator) rowsWhere(node ast.ExprNode, want bool) (expr, error) {
	switch n := unwrap(node).(type) {
	case *ast.BinaryOperationExpr:
		return tr.binary(n, want)
	case *ast.UnaryOperationExpr:
		if n.Op == opcode.Not || n.Op == opcode.Not2 {
			return tr.rowsWhere(n.V, !want)
		}
	case *ast.BetweenExpr:
		low := &ast.BinaryOperationExpr{Op: opcode.GE, L: n.Expr, R: n.Left}
		high := &ast.BinaryOperationExpr{Op: opcode.LE, L: n.Expr, R: n.Right}
		return tr.join(true, low, high, want != n.Not)
	case *ast.IsNullExpr:
		return tr.compare(opcode.NullEQ, n.Expr, ast.NewValueExpr(nil, "", ""), want != n.Not)
	case *ast.IsTruthExpr:
		return tr.truth(n.Expr, opcode.NullEQ, n.True != 0, want != n.Not)
	case *ast.PatternInExpr:
		return tr.in(n, want != n.Not)
	case *ast.PatternLikeOrIlikeExpr:
		return tr.like(n, want != n.Not)
	case *ast.FuncCallExpr:
		if n.FnName.L == "isnan" && len(n.Args) == 1 {
			return tr.isNaN(n.Args[0], want)
		}
	case *ast.ColumnNameExpr:
		return tr.truth(n, opcode.EQ, true, want)
	case ast.ValueExpr:
		return nil, namesNoColumn(n)
	}
	return nil, unsupported(unwrap(node))
}

// unwrap removes the parentheses around a node.
func unwrap(node ast.ExprNode) ast.ExprNode {
	for {
		inner, ok := node.(*ast.ParenthesesExpr)
		if !ok {
			return node
		}
		node = inner.Expr
	}
}

func (tr translator) binary(n *ast.BinaryOperationExpr, want bool) (expr, error) {
	if n.Op == opcode.LogicAnd || n.Op == opcode.LogicOr {
		return tr.join(n.Op == opcode.LogicAnd, n.L, n.R, want)
	}
	if _, ok := comparisons[n.Op]; ok || n.Op == opcode.NullEQ {
		return tr.compare(n.Op, n.L, n.R, want)
	}
	return nil, unsupported(n)
}

// join translates AND or OR. By De Morgan's laws, the two trade places where FALSE is wanted.
func (tr translator) join(isAnd bool, left, right ast.ExprNode, want bool) (expr, error) {
	l, err := tr.rowsWhere(left, want)
	if err != nil {
		return nil, err
	}
	r, err := tr.rowsWhere(right, want)
	if err != nil {
		return nil, err
	}
	if isAnd == want {
		return iceberg.NewAnd(l, r), nil
	}
	return iceberg.NewOr(l, r), nil
}

func isColumn(node ast.ExprNode) bool {
	_, ok := unwrap(node).(*ast.ColumnNameExpr)
	return ok
}

// column returns the column that node names, or says why node is not one.
func (tr translator) column(node ast.ExprNode) (column, error) {
	n, ok := unwrap(node).(*ast.ColumnNameExpr)
	if !ok {
		return column{}, tr.refuseComparison(node)
	}
	return tr.columns.find(n.Name.OrigColName())
}

// truth translates a boolean column that stands as a condition, alone or before IS TRUE or IS FALSE.
func (tr translator) truth(node ast.ExprNode, op opcode.Op, operand, want bool) (expr, error) {
	col, err := tr.column(node)
	if err != nil {
		return nil, err
	}
	if !col.typ.Equals(iceberg.PrimitiveTypes.Bool) {
		return nil, fmt.Errorf("column %s is a %s, not a boolean; compare it with a value", col.name, col.typ)
	}
	return tr.compare(op, node, ast.NewValueExpr(operand, "", ""), want)
}

// compare translates a comparison of a term with a constant, in either order.
func (tr translator) compare(sqlOp opcode.Op, left, right ast.ExprNode, want bool) (expr, error) {
	op := comparisons[sqlOp]
	nullSafe := sqlOp == opcode.NullEQ
	if nullSafe {
		op = iceberg.OpEQ
	}
	if !isTerm(left) && isTerm(right) {
		left, right = right, left
		op = flip(op)
	}
	if !want {
		op = op.Negate()
	}

	if !isTerm(left) {
		return nil, tr.refuseComparison(left, right)
	}
	col, rows, err := tr.term(left)
	if err != nil {
		return nil, err
	}
	v, err := tr.constant(right)
	switch {
	case err != nil:
		return nil, err
	case v == nil && !nullSafe:
		return noRows, nil
	case v == nil && want:
		return iceberg.IsNull(col.ref()), nil
	case v == nil:
		return iceberg.NotNull(col.ref()), nil
	}

	selected, err := rows(op, v)
	if err != nil {
		return nil, err
	}
	if nullSafe && !want {
		return iceberg.NewOr(iceberg.IsNull(col.ref()), selected), nil
	}
	return selected, nil
}

// isTerm reports whether a node is a column or a function of one.
func isTerm(node ast.ExprNode) bool { return isColumn(node) || appliesFunctionToColumn(node) }

// A selector returns the rows where "term op v" is TRUE.
type selector func(op iceberg.Operation, v value) (expr, error)

// term returns the column of a term, and the selector of its rows.
func (tr translator) term(node ast.ExprNode) (column, selector, error) {
	if !isColumn(node) {
		r, err := tr.rising(node)
		return r.column, r.rows, err
	}
	col, err := tr.column(node)
	return col, func(op iceberg.Operation, v value) (expr, error) {
		at, err := tr.place(col, v)
		if err != nil {
			return nil, err
		}
		return at.rows(col, op), nil
	}, err
}

// flip returns the operator that means the same once the operands have traded places.
func flip(op iceberg.Operation) iceberg.Operation {
	if op == iceberg.OpEQ || op == iceberg.OpNEQ {
		return op
	}
	return op.FlipLR()
}

// refuseComparison explains what is wrong with operands of which none is a column.
func (tr translator) refuseComparison(operands ...ast.ExprNode) error {
	for _, operand := range operands {
		if _, err := tr.constant(operand); err != nil {
			return err
		}
	}
	return namesNoColumn(operands[0])
}

// namesNoColumn refuses a condition on constants. It holds for all files or for none,
// and usually comes from a column's name in quotes that make it a string.
func namesNoColumn(constant ast.ExprNode) error {
	return fmt.Errorf("the condition on %s names no column; write a column's name bare or in backquotes, "+
		"or leave the predicate out to take the whole table", describe(constant))
}

// holds says whether "a op b" is true when a compares to b as sign does to zero.
func holds(op iceberg.Operation, sign int) bool {
	switch {
	case sign < 0:
		return op == iceberg.OpLT || op == iceberg.OpLTEQ || op == iceberg.OpNEQ
	case sign > 0:
		return op == iceberg.OpGT || op == iceberg.OpGTEQ || op == iceberg.OpNEQ
	default:
		return op == iceberg.OpLTEQ || op == iceberg.OpGTEQ || op == iceberg.OpEQ
	}
}

// place finds where a constant falls among the values of a column's type.
func (tr translator) place(col column, v value) (position, error) {
	if s, isTime := scaleOf(col.typ); isTime {
		if m, err := tr.comparand(v, s.unit == day); err == nil { // If not, locate says what is wrong.
			v = m
		}
	}
	at, err := locate(v, col.typ, tr.now.Location())
	if err != nil {
		return position{}, fmt.Errorf("column %s is a %s: %w", col.name, col.typ, err)
	}
	if at.exact && isNaN(at.floor) {
		return position{}, fmt.Errorf("NaN cannot be compared; write isnan(%s)", col.name)
	}
	return at, nil
}

// in translates "column IN (constant, ...)".
func (tr translator) in(n *ast.PatternInExpr, want bool) (expr, error) {
	if n.Sel != nil {
		return nil, unsupported(n)
	}
	if appliesFunctionToColumn(n.Expr) {
		return tr.inRanges(n.Expr, n.List, want)
	}
	col, err := tr.column(n.Expr)
	if err != nil {
		return nil, err
	}

	var members []iceberg.Literal
	hasNull := false
	for _, item := range n.List {
		v, err := tr.constant(item)
		if err != nil {
			return nil, err
		}
		if v == nil {
			hasNull = true
			continue
		}
		at, err := tr.place(col, v)
		if err != nil {
			return nil, err
		}
		if at.exact { // No row equals a value that its type cannot hold.
			members = append(members, at.floor)
		}
	}

	switch {
	case want:
		return iceberg.SetPredicate(iceberg.OpIn, col.ref(), members), nil
	case hasNull: // NOT IN is never TRUE if the list has a NULL.
		return noRows, nil
	default:
		return notNullAnd(col, iceberg.SetPredicate(iceberg.OpNotIn, col.ref(), members)), nil
	}
}

// inRanges translates IN for a function of a column, which has a range for each constant.
// It halves the list, so that a long one makes no deep expression.
func (tr translator) inRanges(term ast.ExprNode, list []ast.ExprNode, want bool) (expr, error) {
	if len(list) == 1 {
		return tr.compare(opcode.EQ, term, list[0], want)
	}
	first, err := tr.inRanges(term, list[:len(list)/2], want)
	if err != nil {
		return nil, err
	}
	second, err := tr.inRanges(term, list[len(list)/2:], want)
	if err != nil {
		return nil, err
	}
	if want {
		return iceberg.NewOr(first, second), nil
	}
	return iceberg.NewAnd(first, second), nil
}

// notNullAnd keeps out NULLs, which Iceberg orders and compares like any other value.
func notNullAnd(col column, e expr) expr {
	return iceberg.NewAnd(iceberg.NotNull(col.ref()), e)
}

// like translates LIKE with a pattern that is a prefix, or that has no wildcard.
func (tr translator) like(n *ast.PatternLikeOrIlikeExpr, want bool) (expr, error) {
	col, err := tr.column(n.Expr)
	if err != nil {
		return nil, err
	}
	v, err := tr.constant(n.Pattern)
	if err != nil || v == nil {
		return noRows, err
	}
	pattern, ok := v.(string)
	if !ok || !col.typ.Equals(iceberg.PrimitiveTypes.String) {
		return nil, fmt.Errorf("%s: LIKE needs a string column and a string pattern", describe(n))
	}

	prefix, rest := likePrefix(pattern, n.Escape)
	switch {
	case !n.IsLike || strings.Trim(rest, "%") != "":
		return nil, unsupported(n)
	case rest == "":
		return tr.compare(opcode.EQ, n.Expr, ast.NewValueExpr(prefix, "", ""), want)
	case prefix == "":
		return notNullAnd(col, rowsIf(want)), nil
	case want:
		return iceberg.StartsWith(col.ref(), prefix), nil
	default:
		return notNullAnd(col, iceberg.NotStartsWith(col.ref(), prefix)), nil
	}
}

// likePrefix splits a pattern at its first wildcard.
func likePrefix(pattern string, escape byte) (prefix, rest string) {
	var plain []byte
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == escape && i+1 < len(pattern) {
			i++
		} else if pattern[i] == '%' || pattern[i] == '_' {
			return string(plain), pattern[i:]
		}
		plain = append(plain, pattern[i])
	}
	return string(plain), ""
}

// isNaN follows Spark, where isnan(NULL) is FALSE and not NULL.
func (tr translator) isNaN(arg ast.ExprNode, want bool) (expr, error) {
	col, err := tr.column(arg)
	switch {
	case err != nil:
		return nil, err
	case !isFloat(col.typ):
		return nil, fmt.Errorf("isnan needs a float or double, and column %s is a %s", col.name, col.typ)
	case want:
		return iceberg.IsNaN(col.ref()), nil
	default:
		return iceberg.NewOr(iceberg.IsNull(col.ref()), iceberg.NotNaN(col.ref())), nil
	}
}
