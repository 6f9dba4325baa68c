// Package functions has the SQL functions that go-mysql-server, the engine, lacks or gets wrong.
//
// The engine asks [Provider] for a function before it looks among its own. Those of dates and times
// are in package dates, and those over windows in package windows. The comment on each of the others
// says what is wrong with the engine's.
package functions

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/fixes/windows"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// ErrServerFiles refuses a read or write of the server's own files.
var ErrServerFiles = fault.Errorf(fault.ErrRefused, "SQL cannot read or write the server's files")

// Provider adds this package's functions to the catalog. They hide the engine's of the same name.
type Provider struct{ tables.Provider }

var _ sql.FunctionProvider = Provider{}

// Function implements sql.FunctionProvider.
func (Provider) Function(ctx *sql.Context, _, name string) (sql.Function, bool) {
	name = strings.ToLower(name)
	create := replacement(name)
	switch {
	case dates.Has(name):
		create = dates.Function(name, tables.ScopeOf(ctx).Zone)
	case windows.Has(name):
		create = windows.Function(name, dates.CoerceArguments("coalesce", coalesce, tables.ScopeOf(ctx).Zone))
	case dates.CoercesArguments(name):
		if create == nil {
			create = newBuiltin(name)
		}
		create = dates.CoerceArguments(name, create, tables.ScopeOf(ctx).Zone)
	}
	return sql.FunctionN{Name: name, Fn: create}, create != nil
}

// newBuiltin returns the constructor of one of the engine's own functions.
func newBuiltin(name string) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		return builtin(name).NewInstance(ctx, args)
	}
}

// replacement returns the constructor of one of this package's functions, or nil.
func replacement(name string) sql.CreateFuncNArgs {
	var create sql.CreateFuncNArgs
	switch name {
	case "array":
		create = newCall(name, types.JSON, makeArray)
	case "map", "named_struct":
		create = newCall(name, types.JSON, makeObject)
	case "sum", "avg", "min", "max":
		create = aggregate.Kind(name).New
	case "std", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp":
		create = onDoubles(name)
	case "rand", "uuid":
		create = newVolatile(name)
	case "coalesce":
		create = coalesce
	case "locate":
		create = newCall(name, types.Int32, locate)
	case "space":
		create = space
	case grammar.AssignFunction:
		create = newAssigner
	case "current_user", "user", "session_user", "system_user":
		create = newUserFunction(name)
	case "current_role":
		create = newCall(name, types.LongText, func(*sql.Context, []any) (any, error) { return "NONE", nil })
	case "load_file":
		create = func(*sql.Context, ...sql.Expression) (sql.Expression, error) { return nil, ErrServerFiles }
	default:
		if growing[name] == nil {
			return nil
		}
		create = newBounded(name)
	}
	return create
}
