// Package dates has MySQL's functions of dates and times, in place of those of go-mysql-server, the engine.
//
// [Function] finds one by name. Each is a [Call]: its maker settles the result's type from those of the
// arguments, and gives a Go function that reads their values through an input. Package civil has the
// calendar. [Coerce] and [CoerceArguments] convert a date where it meets text or a number.
//
// The answers are those of MySQL in its default sql_mode: a value that is no date gives NULL and a warning,
// or an error in a statement that writes; see [ForWriting].
package dates

import (
	"maps"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/sinter/sinter/internal/fault"
)

// A function says how many arguments it takes, and how to make a call of it.
type function struct {
	least, most int
	make        maker
}

// A maker completes a call that has its name, arguments and zone. It may return another expression instead.
type maker func(ctx *sql.Context, c *Call) (sql.Expression, error)

var functions = merge(partFunctions, arithmeticFunctions, conversionFunctions, formatFunctions, clockFunctions)

func merge(lists ...map[string]function) map[string]function {
	all := map[string]function{}
	for _, list := range lists {
		maps.Copy(all, list)
	}
	return all
}

// Has reports whether this package has a function with a lower-case name.
func Has(name string) bool { return functions[name].make != nil }

// Function returns the constructor of a function that this package has. zone is the session's.
func Function(name string, zone *time.Location) sql.CreateFuncNArgs {
	f := functions[name]
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		if len(args) < f.least || len(args) > f.most {
			return nil, fault.Errorf(fault.ErrInvalid, "%s cannot take %d arguments", name, len(args))
		}
		c := &Call{name: name, zone: zone}
		for _, arg := range args {
			if alias, ok := arg.(*expression.Alias); ok && alias.Unreferencable() {
				arg = alias.Child
			}
			c.args = append(c.args, arg)
		}
		return f.make(ctx, c)
	}
}
