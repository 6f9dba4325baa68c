package repair

import (
	"reflect"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

var (
	exprType = reflect.TypeFor[ast.Expr]()
	authType = reflect.TypeFor[ast.AuthInformation]()
)

// editBelow replaces each of the outermost expressions below a node with what edit returns. To go deeper,
// edit calls editBelow again. Vitess's own Walk and ReplaceExpr leave out parts of many kinds of node.
func editBelow(node ast.SQLNode, edit func(ast.Expr) ast.Expr) {
	editValue(reflect.ValueOf(node), edit)
}

func editValue(v reflect.Value, edit func(ast.Expr) ast.Expr) {
	switch v.Kind() {
	case reflect.Interface:
		if v.Type() == exprType && v.CanSet() && !v.IsNil() {
			v.Set(reflect.ValueOf(edit(v.Interface().(ast.Expr))))
		} else {
			editValue(v.Elem(), edit)
		}
	case reflect.Pointer:
		editValue(v.Elem(), edit)
	case reflect.Struct:
		if v.Type() == authType { // It may point back to its statement.
			return
		}
		for i := range v.NumField() {
			editValue(v.Field(i), edit)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		for i := range v.Len() {
			editValue(v.Index(i), edit)
		}
	}
}

// call returns a call of a function.
func call(name string, args ...ast.Expr) *ast.FuncExpr {
	f := &ast.FuncExpr{Name: ast.NewColIdent(name)}
	for _, arg := range args {
		f.Exprs = append(f.Exprs, &ast.AliasedExpr{Expr: arg})
	}
	return f
}

// eachSelect visits the SELECTs in a statement.
func eachSelect(stmt ast.Statement, visit func(*ast.Select) error) error { return each(stmt, visit) }

// each visits the nodes of one type below root, each before those within it.
func each[T any](root ast.SQLNode, visit func(*T) error) error {
	var walk ast.Visit
	walk = func(node ast.SQLNode) (bool, error) {
		if n, ok := any(node).(*T); ok && n != nil {
			return true, visit(n)
		}
		switch n := node.(type) {
		case *ast.SetOp: // Walk leaves these parts out.
			return true, ast.Walk(walk, n.With, n.OrderBy)
		case *ast.Explain:
			return false, ast.Walk(walk, n.Statement)
		}
		return true, nil
	}
	return ast.Walk(walk, root)
}

// columnName returns the name that an item of a select list gives its column.
func columnName(item *ast.AliasedExpr) string {
	column, isColumn := item.Expr.(*ast.ColName)
	switch {
	case !item.As.IsEmpty():
		return item.As.String()
	case isColumn:
		return column.Name.String()
	case item.InputExpression != "":
		return item.InputExpression
	default:
		return ast.String(item.Expr)
	}
}
