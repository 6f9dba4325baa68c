// Package variables carries out SET.
//
// There are two sets of system variables. go-mysql-server keeps MySQL's, and [SetMySQL] assigns
// them. The service keeps Sinter's own. Those are assigned in two steps, [Evaluate] and [Assign], so
// that a statement with a mistake in one value changes nothing.
package variables

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// ErrOnlyGlobal is the kind of error for a session's attempt to set a global variable for itself.
var ErrOnlyGlobal = errors.New("the variable is global")

// SetMySQL runs a SET of user variables and of MySQL's system variables.
func SetMySQL(env *exec.Env, tx *txn.Manager, stmt *ast.Set) error {
	oldMode := sql.LoadSqlMode(env.Ctx).String()
	oldSettings := tx.Settings()

	// A SET that fails may have made some of its assignments, so the checks run in any case.
	setErr := query.Send(env, stmt)
	txErr := tx.ApplyChanges(env, oldSettings)

	// Sinter's lexer always reads backslash escapes, so under this mode strings would not mean what they seem to.
	if sql.LoadSqlMode(env.Ctx).ModeEnabled("NO_BACKSLASH_ESCAPES") {
		restoreErr := env.State.SetSessionVariable(env.Ctx, "sql_mode", oldMode)
		return errors.Join(exec.Unsupported("the sql_mode NO_BACKSLASH_ESCAPES is not supported"), restoreErr)
	}
	return cmp.Or(setErr, txErr)
}

// An Assignment is a new value for one of Sinter's variables, ready to be assigned.
type Assignment struct {
	name   string
	global bool
	value  *string // nil for DEFAULT
}

// Evaluate checks assignments to Sinter's variables, and computes their values.
func Evaluate(env *exec.Env, given []grammar.Assignment) ([]Assignment, error) {
	assignments := make([]Assignment, len(given))
	for i, n := range given {
		name, err := env.VariableName(n.Variable)
		if err != nil {
			return nil, err
		}
		if !n.Global && name != exec.ServiceVariable {
			return nil, onlyGlobal(name)
		}
		text, err := newValue(env, name, n)
		if err != nil {
			return nil, err
		}
		assignments[i] = Assignment{name: name, global: n.Global, value: text}
	}
	return assignments, nil
}

var switchValues = map[string]string{
	"on": exec.On, "true": exec.On, "1": exec.On,
	"off": exec.Off, "false": exec.Off, "0": exec.Off,
}

// newValue returns the text that an assignment gives the variable name, or nil for DEFAULT.
func newValue(env *exec.Env, name string, n grammar.Assignment) (*string, error) {
	if n.Value == "" {
		return nil, nil
	}
	v, err := query.Evaluate(env, n.Value)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s cannot be NULL; set it to DEFAULT to take a setting back", n.Name)
	}

	text := value.Text(v)
	if name == exec.ServiceVariable {
		text = switchValues[strings.ToLower(text)]
		if text == "" {
			return nil, fault.Errorf(fault.ErrInvalid, "%s is ON, OFF or DEFAULT, not %s", n.Name, value.Describe(v))
		}
	}
	return &text, nil
}

func onlyGlobal(name string) error {
	isProperty := slices.ContainsFunc(procedures.Inherited(), func(s procedures.Setting) bool { return s.Name == name })
	if !isProperty {
		return fault.Errorf(ErrOnlyGlobal, "%s belongs to the whole service; use SET GLOBAL %[1]s = ...", name)
	}
	return fault.Errorf(ErrOnlyGlobal, "%s cannot be set for a session; "+
		"set it for a table (ALTER TABLE t SET TBLPROPERTIES), "+
		"for a database (ALTER DATABASE db SET PROPERTIES) or for all (SET GLOBAL)", name)
}

// Assign makes assignments in order, up to the first that fails.
func Assign(env *exec.Env, assignments []Assignment) error {
	for _, a := range assignments {
		switch {
		case a.global:
			warnings, err := env.Service.SetGlobal(env.Ctx, a.name, a.value)
			env.WarnAll(warnings)
			if err != nil {
				return err
			}
		case a.value == nil:
			env.State.UseService = ""
		default:
			env.State.UseService = *a.value
		}
	}
	return nil
}
