package session

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Sinter's system variables are the service's, and are read from it at each
// use. go-mysql-server never learns of them: its variables belong to the
// process, and ours to all the processes that share a state.
const (
	serviceVariable = "compaction_service" // the only one that a session can set
	serviceAlias    = "holodesk.compaction.trigger.enabled"

	on, off = "ON", "OFF"
)

// variables returns the global values or the session's, by name and by alias.
func (x *execution) variables(global bool) (map[string]string, error) {
	if x.globals == nil {
		var err error
		if x.globals, err = x.engine.service.Globals(x.ctx); err != nil {
			return nil, err
		}
	}
	values := maps.Clone(x.globals)
	if !global && x.useService != "" {
		values[serviceVariable] = x.useService
	}
	values[serviceAlias] = values[serviceVariable]
	for _, s := range procedures.Inherited() {
		if s.Alias != "" {
			values[s.Alias] = values[s.Name]
		}
	}
	return values, nil
}

// variableName returns Sinter's own name for a variable.
func (x *execution) variableName(v grammar.Variable) (string, error) {
	if err := x.needService("the variable " + v.Name); err != nil {
		return "", err
	}
	if name, ok := service.IsVariable(v.Name); ok {
		return name, nil
	}
	values, err := x.variables(true)
	if err != nil {
		return "", err
	}
	names := slices.Sorted(maps.Keys(values))
	nearest := suggest.Nearest(v.Name, names)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "holodesk.") })
	return "", fault.Errorf(errNoVariable, "there is no variable %.100q%s; Sinter's are %s", v.Name, nearest, strings.Join(names, ", "))
}

// bindVariables gives each of Sinter's variables in a statement its value.
func (x *execution) bindVariables(node ast.SQLNode) (bool, error) {
	switch n := node.(type) {
	case *ast.AliasedExpr:
		n.InputExpression = grammar.Unwrap(n.InputExpression) // It names the result's column.
		if column, ok := n.Expr.(*ast.ColName); ok && column.Qualifier.IsEmpty() {
			if v, ours := grammar.ParseVariable(column.Name.String()); ours {
				var err error
				n.Expr, err = x.variableValue(v)
				return false, err
			}
		}
	case *ast.SetOp: // Walk leaves these parts out.
		return true, ast.Walk(x.bindVariables, n.With, n.OrderBy)
	case *ast.Explain:
		return false, ast.Walk(x.bindVariables, n.Statement)
	}
	return true, nil
}

func (x *execution) variableValue(v grammar.Variable) (ast.Expr, error) {
	name, err := x.variableName(v)
	if err != nil {
		return nil, err
	}
	values, err := x.variables(v.Global)
	if err != nil {
		return nil, err
	}
	text := values[name]
	if name == serviceVariable {
		text = map[string]string{on: "1", off: "0"}[text] // as MySQL's switches read
	}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ast.NewIntVal([]byte(text)), nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return ast.NewFloatVal([]byte(text)), nil
	}
	return ast.NewStrVal([]byte(text)), nil
}

// showVariables lists Sinter's variables among the engine's.
func (x *execution) showVariables(stmt *ast.Show) error {
	global := strings.EqualFold(stmt.Scope, "global")
	all := x.state.GetAllSessionVariables()
	if global {
		all = sql.SystemVariables.GetAllGlobalVariables()
	}
	ours, err := x.variables(global)
	if err != nil { // Drivers send this statement to connect, and tables can be read without the state.
		x.warn(levelWarning, "Sinter's own variables are left out: %v", err)
	}
	for name, text := range ours {
		all[name] = text
	}
	ctx := x.ctx
	defer func() { x.ctx = ctx }()
	x.ctx = ctx.WithContext(ctx.Context)
	stmt.Scope = ""
	x.ctx.Session = listing{Session: x.state, variables: all}
	return x.query(stmt)
}

// A listing is a session as SHOW VARIABLES is to find it.
type listing struct {
	sql.Session
	variables map[string]any
}

func (l listing) GetAllSessionVariables() map[string]any { return l.variables }

// An assignment is ready to be carried out. Its value is nil for DEFAULT.
type assignment struct {
	name   string
	global bool
	value  *string
}

func (x *execution) setVariables(n *grammar.Set) (err error) {
	assignments := make([]assignment, len(n.Assignments))
	for i, a := range n.Assignments {
		if assignments[i], err = x.assignment(a); err != nil {
			return err
		}
	}
	if n.Others != nil {
		if _, err := x.ordinary(n.Others); err != nil {
			return err
		}
	}
	for _, a := range assignments {
		switch {
		case a.global:
			warnings, err := x.engine.service.SetGlobal(x.ctx, a.name, a.value)
			x.warnAll(warnings)
			if err != nil {
				return err
			}
		case a.value == nil:
			x.useService = ""
		default:
			x.useService = *a.value
		}
	}
	return nil
}

func (x *execution) assignment(n grammar.Assignment) (a assignment, err error) {
	a.global = n.Global
	if a.name, err = x.variableName(n.Variable); err != nil {
		return a, err
	}
	if !a.global && a.name != serviceVariable {
		return a, onlyGlobal(a.name)
	}
	if n.Value == "" {
		return a, nil
	}
	v, err := x.evaluate(n.Value)
	if err != nil {
		return a, err
	}
	if v[0] == nil {
		return a, fault.Errorf(fault.ErrInvalid, "%s cannot be NULL; set it to DEFAULT to take a setting back", n.Name)
	}
	text := value.Text(v[0])
	if a.name == serviceVariable {
		text = switches[strings.ToLower(text)]
		if text == "" {
			return a, fault.Errorf(fault.ErrInvalid, "%s is ON, OFF or DEFAULT, not %s", n.Name, value.Describe(v[0]))
		}
	}
	a.value = &text
	return a, nil
}

var switches = map[string]string{"on": on, "true": on, "1": on, "off": off, "false": off, "0": off}

func onlyGlobal(name string) error {
	if !slices.ContainsFunc(procedures.Inherited(), func(s procedures.Setting) bool { return s.Name == name }) {
		return fault.Errorf(errOnlyGlobal, "%s belongs to the whole service; use SET GLOBAL %[1]s = ...", name)
	}
	return fault.Errorf(errOnlyGlobal, "%s cannot be set for a session; set it for a table (ALTER TABLE t SET TBLPROPERTIES), "+
		"for a database (ALTER DATABASE db SET PROPERTIES) or for all (SET GLOBAL)", name)
}
