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

// An estimate gives about the size in bytes of a function's result, from its arguments.
type estimate func(ctx *sql.Context, args []any) float64

// growing has an estimate for each of the engine's functions whose result can be far larger than
// any argument. It is checked before the call, because an allocation that fails would end the process.
var growing = map[string]estimate{
	"repeat":         repeatSize,
	"lpad":           padSize,
	"rpad":           padSize,
	"replace":        replaceSize,
	"regexp_replace": regexpReplaceSize,
	"concat_ws":      concatWSSize,
	"export_set":     exportSetSize,
	"uncompress":     uncompressSize,

	"concat": totalSize, "insert": totalSize, "make_set": totalSize,
	"hex": totalSize, "to_base64": totalSize, "quote": totalSize,

	"json_quote": totalSize, "json_array": totalSize, "json_object": totalSize,
	"json_merge_preserve": totalSize, "json_array_append": totalSize, "json_array_insert": totalSize,
	"json_set": totalSize, "json_insert": totalSize, "json_replace": totalSize,
	"json_remove": totalSize, "json_merge_patch": totalSize, // These two are here for protectDecimals.
}

func repeatSize(ctx *sql.Context, args []any) float64 {
	return length(args[0]) * number(ctx, args[1])
}

func padSize(ctx *sql.Context, args []any) float64 {
	return number(ctx, args[1])
}

func replaceSize(_ *sql.Context, args []any) float64 {
	text := args[0]
	from := args[1]
	to := args[2]
	if length(from) == 0 {
		return length(text)
	}
	matches := strings.Count(value.Text(text), value.Text(from))
	return length(text) + float64(matches)*(length(to)-length(from))
}

// regexpReplaceSize assumes a match in every 64 bytes. The worst case, a match at every byte,
// is rare, so such a result may be 64 times the limit.
func regexpReplaceSize(_ *sql.Context, args []any) float64 {
	text, replacement := args[0], args[2]
	return length(text) * max(1, length(replacement)/64)
}

func concatWSSize(ctx *sql.Context, args []any) float64 {
	// The separator stands len(args)-2 times, and totalSize counts it once.
	return totalSize(ctx, args) + length(args[0])*float64(len(args)-3)
}

// exportSetSize allows for a string and a separator for each of 64 bits.
func exportSetSize(ctx *sql.Context, args []any) float64 {
	return 64 * totalSize(ctx, args)
}

// uncompressSize reads the size that compressed data declares in its first four bytes.
func uncompressSize(_ *sql.Context, args []any) float64 {
	if args[0] == nil {
		return 0
	}
	var header [4]byte
	copy(header[:], value.Text(args[0]))
	return float64(binary.LittleEndian.Uint32(header[:]))
}

func totalSize(_ *sql.Context, args []any) float64 {
	var size float64
	for _, arg := range args {
		size += length(arg)
	}
	return size
}

// length returns about the bytes of a value as text.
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

// number returns a value as a number, or 0 if it is none.
func number(ctx *sql.Context, v any) float64 {
	converted, _, _ := types.Float64.Convert(ctx, v)
	n, _ := converted.(float64)
	return n
}

// space builds SPACE from REPEAT, since the engine's SPACE takes quadratic time and cannot be killed.
func space(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) != 1 {
		return nil, sql.ErrInvalidArgumentNumber.New("SPACE", 1, len(args))
	}
	count := expression.NewConvert(args[0], expression.ConvertToSigned)
	notNegative, err := function.NewGreatest(ctx, count, value.Literal(int64(0)))
	if err != nil {
		return nil, err
	}
	return newBounded("repeat")(ctx, value.Literal(" "), notNegative)
}

// CheckCast refuses a cast to BINARY(n) with a large n, since the engine pads the value to that length.
func CheckCast(cast *ast.ConvertExpr) error {
	if cast.Type == nil || cast.Type.Length == nil || !strings.EqualFold(cast.Type.Type, "binary") {
		return nil
	}
	n, err := strconv.Atoi(string(cast.Type.Length.Val))
	if err != nil || n > math.MaxUint16 {
		return fault.Errorf(fault.ErrInvalid, "the length of a cast to BINARY cannot be larger than %d", math.MaxUint16)
	}
	return nil
}

// A boundedCall is a call of a growing function that checks the size of its result first.
type boundedCall struct {
	sql.Expression // the plain call, for its type and its text
	builtin        sql.Function
	args           []sql.Expression
	onValues       sql.Expression // the same call on a row of the arguments' values
	result         memory.Holding
}

// builtin returns one of the engine's own functions.
func builtin(name string) sql.Function {
	i := slices.IndexFunc(function.BuiltIns, func(f sql.Function) bool { return f.FunctionName() == name })
	return function.BuiltIns[i]
}

func newBounded(name string) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		b := &boundedCall{builtin: builtin(name)}
		return b.WithChildren(ctx, args...)
	}
}

func (b *boundedCall) Children() []sql.Expression { return b.args }

func (b *boundedCall) WithChildren(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	plain, err := b.builtin.NewInstance(ctx, args)
	if err != nil {
		return nil, err
	}

	values := make([]sql.Expression, len(args))
	for i, arg := range args {
		if _, constant := arg.(*expression.Literal); constant {
			values[i] = arg // The engine then compiles a constant pattern only once.
		} else {
			values[i] = argument{Expression: arg, index: i}
		}
	}
	onValues, err := b.builtin.NewInstance(ctx, values)
	if err != nil {
		return nil, err
	}
	return &boundedCall{Expression: plain, builtin: b.builtin, args: args, onValues: onValues}, nil
}

func (b *boundedCall) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, b.Expression)
}

func (b *boundedCall) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	values := make(sql.Row, len(b.args))
	for i, arg := range b.args {
		v, err := arg.Eval(ctx, row)
		if err != nil {
			return nil, err
		}
		values[i] = v
	}

	name := b.builtin.FunctionName()
	size := growing[name](ctx, values)
	if size > MaxResult {
		return nil, fault.Errorf(fault.ErrInvalid, "the result of %s() would be larger than %d bytes", name, MaxResult)
	}
	// The result also counts against the query's memory, since one row can have thousands of them.
	if err := b.result.Set(ctx, int64(max(size, 0))); err != nil {
		return nil, err
	}
	if err := protectDecimals(ctx, name, values); err != nil {
		return nil, err
	}
	return b.onValues.Eval(ctx, values)
}

// An argument stands for an expression that has been evaluated already. It reads the value from the row that it gets.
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
