package functions

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// MaxResult is the size in bytes of the largest value that a function may build.
const MaxResult = 1<<24 - 2

// An estimate gives about the size of a function's result from its arguments.
type estimate func(ctx *sql.Context, args []any) float64

// growing has the engine's functions whose results can be far larger than any
// argument. An allocation that fails would end the process.
var growing = map[string]estimate{
	"repeat": func(ctx *sql.Context, a []any) float64 { return length(a[0]) * number(ctx, a[1]) },
	"lpad":   padded, "rpad": padded,
	"replace": func(_ *sql.Context, a []any) float64 {
		if length(a[1]) == 0 {
			return length(a[0])
		}
		return length(a[0]) + float64(strings.Count(value.Text(a[0]), value.Text(a[1])))*(length(a[2])-length(a[1]))
	},
	// Its worst case, a match at every byte, is rare, so that may be 64 times the limit.
	"regexp_replace": func(_ *sql.Context, a []any) float64 { return length(a[0]) * max(1, length(a[2])/64) },
	"concat_ws":      func(ctx *sql.Context, a []any) float64 { return total(ctx, a) + length(a[0])*float64(len(a)-3) },
	"export_set":     func(ctx *sql.Context, a []any) float64 { return 64 * total(ctx, a) },
	"uncompress": func(_ *sql.Context, a []any) float64 {
		return float64(binary.LittleEndian.Uint32([]byte(value.Text(a[0]) + "\x00\x00\x00\x00")))
	},
	"concat": total, "insert": total, "make_set": total, "hex": total, "to_base64": total, "quote": total, "json_quote": total,
	"json_array": total, "json_object": total, "json_merge_preserve": total, "json_array_append": total, "json_array_insert": total,
	"json_set": total, "json_insert": total, "json_replace": total,
}

func padded(ctx *sql.Context, args []any) float64 { return number(ctx, args[1]) }

func total(_ *sql.Context, args []any) (size float64) {
	for _, arg := range args {
		size += length(arg)
	}
	return size
}

func length(v any) float64 {
	switch v := v.(type) {
	case nil:
		return 0
	case string:
		return float64(len(v))
	case []byte:
		return float64(len(v))
	case sql.JSONWrapper:
		return float64(memory.Size(v))
	}
	return float64(len(value.Text(v)))
}

func number(ctx *sql.Context, v any) float64 {
	converted, _, _ := types.Float64.Convert(ctx, v)
	n, _ := converted.(float64)
	return n
}

// space is REPEAT, since the engine's SPACE takes quadratic time and cannot be killed.
func space(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) != 1 {
		return nil, sql.ErrInvalidArgumentNumber.New("SPACE", 1, len(args))
	}
	atLeastNone, err := function.NewGreatest(ctx, expression.NewConvert(args[0], expression.ConvertToSigned), value.Literal(int64(0)))
	if err != nil {
		return nil, err
	}
	return newBounded("repeat")(ctx, value.Literal(" "), atLeastNone)
}

// CheckCast refuses a cast that would pad its value to any length.
func CheckCast(cast *ast.ConvertExpr) error {
	if cast.Type == nil || cast.Type.Length == nil || !strings.EqualFold(cast.Type.Type, "binary") {
		return nil
	}
	if n, err := strconv.Atoi(string(cast.Type.Length.Val)); err != nil || n > math.MaxUint16 {
		return fault.Errorf(fault.ErrInvalid, "the length of a cast to BINARY cannot be larger than %d", math.MaxUint16)
	}
	return nil
}

// A bounded is a call of a growing function that checks its arguments first.
type bounded struct {
	sql.Expression // the plain call, for its type and its text
	builtin        sql.Function
	args           []sql.Expression
	onValues       sql.Expression // the same call on a row of the arguments' values
	result         memory.Holding
}

// builtin returns one of the engine's own functions.
func builtin(name string) sql.Function {
	return function.BuiltIns[slices.IndexFunc(function.BuiltIns, func(f sql.Function) bool { return f.FunctionName() == name })]
}

func newBounded(name string) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		return (&bounded{builtin: builtin(name)}).WithChildren(ctx, args...)
	}
}

func (b *bounded) Children() []sql.Expression { return b.args }

func (b *bounded) WithChildren(ctx *sql.Context, args ...sql.Expression) (_ sql.Expression, err error) {
	call := &bounded{builtin: b.builtin, args: args}
	if call.Expression, err = b.builtin.NewInstance(ctx, args); err != nil {
		return nil, err
	}
	values := make([]sql.Expression, len(args))
	for i, arg := range args {
		values[i] = argument{Expression: arg, index: i}
		if _, constant := arg.(*expression.Literal); constant {
			values[i] = arg // A constant pattern is compiled only once.
		}
	}
	call.onValues, err = b.builtin.NewInstance(ctx, values)
	return call, err
}

func (b *bounded) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, b.Expression)
}

func (b *bounded) Eval(ctx *sql.Context, row sql.Row) (_ any, err error) {
	values := make(sql.Row, len(b.args))
	for i, arg := range b.args {
		if values[i], err = arg.Eval(ctx, row); err != nil {
			return nil, err
		}
	}
	name := b.builtin.FunctionName()
	size := growing[name](ctx, values)
	if size > MaxResult {
		return nil, fault.Errorf(fault.ErrInvalid, "the result of %s() would be larger than %d bytes", name, MaxResult)
	}
	// A row can have thousands of such results.
	if err := b.result.Set(ctx, int64(max(size, 0))); err != nil {
		return nil, err
	}
	return b.onValues.Eval(ctx, values)
}

// An argument is an expression whose value is known already.
type argument struct {
	sql.Expression
	index int
}

func (a argument) Eval(_ *sql.Context, values sql.Row) (any, error) { return values[a.index], nil }

// Children makes the engine take the argument for one that differs from row to row.
func (a argument) Children() []sql.Expression {
	return []sql.Expression{expression.NewGetField(a.index, types.Null, "", true)}
}

func (a argument) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, a.Expression)
}
