package exec

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// Sinter's system variables belong to the service, and each statement reads them from it afresh.
// go-mysql-server never learns of them, because its variables belong to one process, and ours to
// all the processes that share a state database.
const (
	// ServiceVariable says whether jobs go to the service. It is the only one that a session can set.
	ServiceVariable = "compaction_service"
	// ServiceAlias is ArgoDB's name for ServiceVariable.
	ServiceAlias = "holodesk.compaction.trigger.enabled"
)

// The values of ServiceVariable.
const (
	On  = "ON"
	Off = "OFF"
)

// ErrNoVariable is the kind of error for an unknown system variable.
var ErrNoVariable = errors.New("no such system variable")

// Variables returns the values of Sinter's variables, by name and by alias. They are the session's
// values unless global is set. The engine must have a service.
func (e *Env) Variables(global bool) (map[string]string, error) {
	if e.globals == nil {
		globals, err := e.Service.Globals(e.Ctx)
		if err != nil {
			return nil, err
		}
		e.globals = globals
	}

	values := maps.Clone(e.globals)
	if !global && e.State.UseService != "" {
		values[ServiceVariable] = e.State.UseService
	}
	values[ServiceAlias] = values[ServiceVariable]
	for _, s := range procedures.Inherited() {
		if s.Alias != "" {
			values[s.Alias] = values[s.Name]
		}
	}
	return values, nil
}

// VariableName returns Sinter's own name for a variable, which a statement may name by an alias.
func (e *Env) VariableName(v grammar.Variable) (string, error) {
	if err := e.NeedService("the variable " + v.Name); err != nil {
		return "", err
	}
	if name, ok := service.IsVariable(v.Name); ok {
		return name, nil
	}

	values, err := e.Variables(true)
	if err != nil {
		return "", err
	}
	names := slices.Sorted(maps.Keys(values))
	nearest := suggest.Nearest(v.Name, names)
	ownNames := slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "holodesk.") })
	return "", fault.Errorf(ErrNoVariable, "there is no variable %.100q%s; Sinter's are %s",
		v.Name, nearest, strings.Join(ownNames, ", "))
}
