package procedures

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage"
)

// A Param is a parameter of a procedure.
type Param struct {
	Name     string
	Type     Type
	Required bool
	Default  string // in words, for the reference
	Help     string
	// Path says that the value names the server's files, so that giving it needs an administrator.
	Path bool
	// inSession says that the value names something that only the caller's session knows.
	inSession bool
}

// A Column is a column of a result.
type Column struct {
	Name     string
	Type     Type
	Nullable bool
}

// A Syntax is the way in which SQL names a procedure.
type Syntax int

const (
	// Call is CALL name(...), as in Spark.
	Call Syntax = iota
	// Execute is ALTER TABLE t EXECUTE name(...), as in Trino.
	Execute
	// ownStatement is for a procedure that neither of those can name.
	ownStatement
	// trinoCall is CALL name(...) with Trino's parameters, where Spark has a procedure of that name too.
	trinoCall
)

// A Procedure is the one declaration of a maintenance operation. Statements, EXPLAIN,
// HELP, privileges, the service's jobs and the reference manual all follow from it.
type Procedure struct {
	Name    string
	Syntax  Syntax
	Help    string
	Params  []Param
	Columns []Column // of the result of running it
	Explain []Column // of its plan
	// Planner works out what a call would do, and changes nothing. It trusts its
	// arguments, so callers use Request.Plan, which checks them first.
	Planner func(ctx context.Context, env Env, args Args) (Plan, error)

	// Access says which privileges a call needs on its table. The default is an administrator's.
	Access Access
	// Target finds what a call works on, if no "table" argument names it. An empty
	// Table stands for a whole database, and an empty Namespace for the catalog.
	Target func(env Env, args Args) (storage.Name, error)
	// takesBranch says that the table's name may end in a branch, as in db.t.branch_audit.
	// The planner then loads the table with Env.branch.
	takesBranch bool
	// inUTC says that times without a zone are in UTC, as in Dremio, and not in the session's zone.
	inUTC bool

	// job says that a call is maintenance of its table. It then waits for the table's
	// other jobs, has a place in their history, and may run in another process.
	// That process must know the procedure, so only one of this package can be a job.
	// The remaining fields describe such a job.
	job bool
	// kind returns the job's kind. If it is nil, that is the procedure's name.
	kind func(Args) (Kind, error)
	// compacts says that the job rewrites data files or delete files.
	compacts bool
	// commitsInSteps reports whether the job may commit more than once. It may be nil.
	commitsInSteps func(Args) bool
}

// variant returns a copy of the procedure for another engine's statement.
// Of the parameters it has only the table and those in keep.
func (p *Procedure) variant(syntax Syntax, keep ...string) *Procedure {
	v := *p
	v.Syntax = syntax
	v.Params = slices.DeleteFunc(slices.Clone(p.Params), func(param Param) bool {
		return param != tableParam && !slices.Contains(keep, param.Name)
	})
	return &v
}

// always is the commitsInSteps of a procedure whose arguments make no difference.
func always(Args) bool { return true }

// Args are a call's values by parameter name, each of its parameter's Go type.
// A NULL argument is absent.
type Args map[string]any

// Bind matches a call's arguments to parameters. names holds each argument's
// name, or "" for a positional one. It rejects unknown, repeated, missing and
// surplus arguments, and a positional one after a named one.
func (p *Procedure) Bind(names []string) ([]Param, error) {
	var bound []Param
	for i := range names {
		param, err := p.bindOne(names, i)
		if err != nil {
			return nil, err
		}
		if slices.Contains(bound, param) {
			return nil, p.invalid("parameter %s of %s is given twice", param.Name, p.Name)
		}
		bound = append(bound, param)
	}
	for _, param := range p.Params {
		if param.Required && !slices.Contains(bound, param) {
			return nil, p.invalid("%s needs the parameter %s", p.Name, param.Name)
		}
	}
	return bound, nil
}

// bindOne returns the parameter of the argument at index i.
func (p *Procedure) bindOne(names []string, i int) (Param, error) {
	name := names[i]
	if name != "" {
		for _, param := range p.Params {
			if strings.EqualFold(param.Name, name) {
				return param, nil
			}
		}
		return Param{}, p.invalid("%s has no parameter %q%s", p.Name, name, suggest.Nearest(name, p.paramNames()))
	}

	if i > 0 && names[i-1] != "" {
		return Param{}, p.invalid("argument %d of %s is positional, but follows a named one", i+1, p.Name)
	}
	if i >= len(p.Params) {
		return Param{}, p.invalid("%s takes at most %d arguments, not %d", p.Name, len(p.Params), len(names))
	}
	return p.Params[i], nil
}

func (p *Procedure) paramNames() []string {
	names := make([]string, len(p.Params))
	for i, param := range p.Params {
		names[i] = param.Name
	}
	return names
}

// invalid returns an error about a call's arguments, which ends with the valid names.
func (p *Procedure) invalid(format string, args ...any) error {
	problem := fmt.Sprintf(format, args...)
	return fault.Errorf(fault.ErrInvalid, "%s; its parameters are %s", problem, strings.Join(p.paramNames(), ", "))
}
