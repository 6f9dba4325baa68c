package session

import (
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// provider adds our functions to the catalog. They hide the engine's of the same name.
type provider struct{ tables.Provider }

var _ sql.FunctionProvider = provider{}

func (provider) Function(_ *sql.Context, _, name string) (sql.Function, bool) {
	name = strings.ToLower(name)
	var create sql.CreateFuncNArgs
	switch name {
	case "array":
		create = newCall(name, types.JSON, makeArray)
	case "map", "named_struct":
		create = newCall(name, types.JSON, makeObject)
	case "now", "current_timestamp", "localtime", "localtimestamp":
		create = now
	case "curdate", "current_date":
		create = today
	case "repeat", "space", "lpad", "rpad":
		create = bounded(name)
	case "load_file":
		create = func(*sql.Context, ...sql.Expression) (sql.Expression, error) { return nil, errServerFiles }
	default:
		return nil, false
	}
	return sql.FunctionN{Name: name, Fn: create}, true
}

// clock is the statement's start on the session's clock. The engine's NOW() is
// an hour off around a change of the clocks, and its CURDATE() ignores the zone.
func clock(ctx *sql.Context) time.Time { return value.Wall(ctx.QueryTime(), tables.ScopeOf(ctx).Zone) }

func now(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	var digits int64
	if len(args) > 0 {
		digits = -1
		if arg, ok := args[0].(*expression.Literal); ok && len(args) == 1 && types.IsInteger(arg.Type(ctx)) {
			digits, _ = value.Integer(arg.Value())
		}
	}
	t, err := types.CreateDatetimeType(types.Datetime.Type(), int(digits))
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "NOW takes a number of digits from 0 to 6, or nothing")
	}
	return expression.NewLiteral(clock(ctx).Truncate(time.Duration(math.Pow10(9-int(digits)))), t), nil
}

func today(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) > 0 {
		return nil, sql.ErrInvalidArgumentNumber.New("CURDATE", 0, len(args))
	}
	return expression.NewLiteral(clock(ctx).UTC().Truncate(24*time.Hour), types.Date), nil
}

func makeArray(ctx *sql.Context, args []any) (any, error) {
	for i, arg := range args {
		switch arg := arg.(type) {
		case sql.JSONWrapper:
			var err error
			if args[i], err = arg.ToInterface(ctx); err != nil {
				return nil, err
			}
		case []byte:
			args[i] = hex.EncodeToString(arg)
		case types.Timespan:
			args[i] = arg.String()
		}
	}
	return types.JSONDocument{Val: args}, nil
}

func makeObject(ctx *sql.Context, args []any) (any, error) {
	if len(args)%2 != 0 {
		return nil, fault.Errorf(fault.ErrInvalid, "map() takes keys and values in pairs, but got %d arguments", len(args))
	}
	if _, err := makeArray(ctx, args); err != nil {
		return nil, err
	}
	object := map[string]any{}
	for pair := range slices.Chunk(args, 2) {
		key := value.Text(pair[0])
		if _, repeated := object[key]; repeated || pair[0] == nil {
			return nil, fault.Errorf(fault.ErrInvalid, "map() takes keys that are distinct and not NULL, but got %s", value.Describe(pair[0]))
		}
		object[key] = pair[1]
	}
	return types.JSONDocument{Val: object}, nil
}

// bounded guards a function of the engine whose result can be any size: a
// failed allocation would end the process.
func bounded(name string) sql.CreateFuncNArgs {
	builtin := function.BuiltIns[slices.IndexFunc(function.BuiltIns, func(f sql.Function) bool { return f.FunctionName() == name })]
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		if _, err := builtin.NewInstance(ctx, args); err != nil {
			return nil, err
		}
		return newCall(name, types.LongText, func(ctx *sql.Context, values []any) (any, error) {
			count, _, _ := types.Float64.Convert(ctx, values[min(1, len(values)-1)])
			size, _ := count.(float64)
			if name == "repeat" {
				size *= float64(len(value.Text(values[0])))
			}
			if size > MaxPacket {
				return nil, fault.Errorf(fault.ErrInvalid, "the result of %s() would be larger than %d bytes", name, MaxPacket)
			}
			literals := make([]sql.Expression, len(values))
			for i, v := range values {
				literals[i] = expression.NewLiteral(v, args[i].Type(ctx))
			}
			f, err := builtin.NewInstance(ctx, literals)
			if err != nil {
				return nil, err
			}
			return f.Eval(ctx, nil)
		})(ctx, args...)
	}
}

// A call applies a Go function to the values of its arguments.
type call struct {
	name  string
	typ   sql.Type
	apply func(*sql.Context, []any) (any, error)
	args  []sql.Expression
}

func newCall(name string, typ sql.Type, apply func(*sql.Context, []any) (any, error)) sql.CreateFuncNArgs {
	return func(_ *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		return &call{name: name, typ: typ, apply: apply, args: args}, nil
	}
}

func (c *call) Resolved() bool               { return expression.ExpressionsResolved(c.args...) }
func (c *call) Type(*sql.Context) sql.Type   { return c.typ }
func (c *call) IsNullable(*sql.Context) bool { return true }
func (c *call) Children() []sql.Expression   { return c.args }

func (c *call) WithChildren(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return newCall(c.name, c.typ, c.apply)(ctx, args...)
}

func (c *call) String() string {
	args := make([]string, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.String()
	}
	return c.name + "(" + strings.Join(args, ", ") + ")"
}

func (c *call) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	values := make([]any, len(c.args))
	for i, arg := range c.args {
		var err error
		if values[i], err = arg.Eval(ctx, row); err != nil {
			return nil, err
		}
	}
	return c.apply(ctx, values)
}
