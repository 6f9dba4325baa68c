package dates

import (
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	engine "github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A coercion returns an expression in the form that its place calls for, or nil if it needs no other.
type coercion func(*sql.Context, sql.Expression) sql.Expression

// implicitCall starts a call that a statement does not spell out.
func implicitCall(name string, arg sql.Expression, zone *time.Location) *Call {
	return &Call{name: name, args: []sql.Expression{arg}, zone: zone, implicit: true}
}

// asText spells a date or time as a client sees it. The engine would give a DATE a time of day, and drop zeros.
func asText(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toText(e, digitsOf(e.Type(ctx)))
}

// asJSONText is like asText, but a time in JSON always has six digits of a second.
func asJSONText(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toText(e, civil.MaxDigits)
}

func toText(e sql.Expression, digits int) *Call {
	c := implicitCall("as_text", e, time.UTC)
	c.typ = shortText
	c.apply = func(in *input) any { return in.dateOrTime(0).Text(digits) }
	return c
}

// asNumber makes 20240131 of a DATE, and so on.
func asNumber(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toNumber(e, digitsOf(e.Type(ctx)))
}

// asInteger is like asNumber, but first rounds to a second, so that 23:59:59.7 carries over into the day.
func asInteger(ctx *sql.Context, e sql.Expression) sql.Expression {
	if !IsTemporal(e.Type(ctx)) {
		return nil
	}
	return toNumber(e, 0)
}

func toNumber(e sql.Expression, digits int) *Call {
	c := implicitCall("as_number", e, time.UTC)
	c.typ = numberType(digits)
	c.apply = func(in *input) any {
		return in.toSQLNumber(in.inRange(in.dateOrTime(0).Round(digits)).Number(digits))
	}
	return c
}

// asType converts dates and times to one of their types.
func asType(t sql.Type, zone *time.Location) coercion {
	return func(ctx *sql.Context, e sql.Expression) sql.Expression {
		if !IsTemporal(e.Type(ctx)) || t.Equals(e.Type(ctx)) {
			return nil
		}
		return implicitCall("as_"+t.String(), e, zone).converts(t)
	}
}

// apply returns a copy of a list in which the coercion has been made, and whether that changed any.
func (coerce coercion) apply(ctx *sql.Context, list []sql.Expression) ([]sql.Expression, bool) {
	list = slices.Clone(list)
	changed := false
	for i, e := range list {
		if e == nil || !e.Resolved() {
			continue
		}
		if coerced := coerce(ctx, e); coerced != nil {
			list[i] = coerced
			changed = true
		}
	}
	return list, changed
}

// alike returns the coercion for expressions of which any may be the result. Dates and times
// get a type that holds them all, unless they are mixed with something else, which makes them text.
func alike(ctx *sql.Context, results []sql.Expression, zone *time.Location) coercion {
	if t, mixed := commonType(ctx, results); t != nil && !mixed {
		return asType(t, zone)
	}
	return asText
}

// commonType returns a type for all dates and times in a list, or nil if it has none.
// It also reports whether the list has anything else but NULL.
func commonType(ctx *sql.Context, list []sql.Expression) (common sql.Type, mixed bool) {
	for _, e := range list {
		if !e.Resolved() {
			return nil, true
		}
		t := e.Type(ctx)
		kind, ok := kindOf(t)
		if !ok {
			mixed = mixed || t != types.Null
			continue
		}
		digits := digitsOf(t)
		if other, ok := kindOf(common); ok {
			digits = max(digits, digitsOf(common))
			if other != kind {
				kind = civil.Datetime
			}
		}
		common = typeOf(kind, digits)
	}
	return common, mixed
}

// These are the engine's functions that take text, numbers, or values for JSON.
var (
	textFunctions = strings.Fields(`ascii bit_length char_length character_length concat concat_ws crc32 elt field
		find_in_set hex insert instr lcase left length locate lower lpad ltrim md5 mid octet_length quote
		regexp_instr regexp_like regexp_replace regexp_substr repeat replace reverse right rpad rtrim sha sha1 sha2
		strcmp substr substring substring_index to_base64 ucase upper`)
	numberFunctions = strings.Fields(`abs avg ceil ceiling floor format mod pow power round sign sqrt sum truncate`)
	jsonFunctions   = strings.Fields(`json_array json_array_append json_array_insert json_arrayagg json_insert
		json_object json_objectagg json_replace json_set`)
)

// CoercesArguments reports whether CoerceArguments has anything to do for a function.
func CoercesArguments(name string) bool {
	switch name {
	case "coalesce", "ifnull", "if", "nullif", "greatest", "least":
		return true
	default:
		return slices.Contains(textFunctions, name) || slices.Contains(numberFunctions, name) ||
			slices.Contains(jsonFunctions, name)
	}
}

// CoerceArguments wraps the constructor of a function that is not this package's, so that
// it gets each date or time in the form in which MySQL's function takes it.
func CoerceArguments(name string, create sql.CreateFuncNArgs, zone *time.Location) sql.CreateFuncNArgs {
	return func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		if t, _ := commonType(ctx, args); t == nil {
			return create(ctx, args...)
		}
		switch {
		case name == "greatest" && len(args) > 1:
			return extreme(ctx, &Call{name: name, args: args, zone: zone}, +1)
		case name == "least" && len(args) > 1:
			return extreme(ctx, &Call{name: name, args: args, zone: zone}, -1)
		case name == "coalesce", name == "ifnull":
			args, _ = alike(ctx, args, zone).apply(ctx, args)
		case name == "if":
			results, _ := alike(ctx, args[1:], zone).apply(ctx, args[1:])
			args = append(args[:1:1], results...)
		case name == "nullif":
			other, _ := compared(ctx, args, zone).apply(ctx, args[1:])
			args = append(args[:1:1], other...)
		case slices.Contains(numberFunctions, name):
			args, _ = coercion(asNumber).apply(ctx, args)
		case slices.Contains(jsonFunctions, name):
			args, _ = coercion(asJSONText).apply(ctx, args)
		default:
			args, _ = coercion(asText).apply(ctx, args)
		}
		return create(ctx, args...)
	}
}

// extreme makes GREATEST or LEAST of arguments among which is a date or time. If not all are, the result is text.
func extreme(ctx *sql.Context, c *Call, sign int64) (sql.Expression, error) {
	common, mixed := commonType(ctx, c.args)
	kind, _ := kindOf(common)
	read := (*input).date
	if kind == civil.Time {
		read = (*input).time
	}
	best := func(in *input) civil.Value {
		best := read(in, 0)
		for i := 1; in.has(i); i++ {
			if v := read(in, i); sign*v.Micros() > sign*best.Micros() {
				best = v
			}
		}
		best.Kind = kind
		return best
	}
	if mixed {
		return c.returns(shortText, func(in *input) any { return best(in).Text(digitsOf(common)) })
	}
	return c.returns(common, func(in *input) any { return best(in) })
}

// Coerce rewrites one node of an expression. If it is an operator, it then gets each date or time in the form
// in which MySQL's takes it. zone is the session's.
func Coerce(ctx *sql.Context, e sql.Expression, zone *time.Location) (sql.Expression, transform.TreeIdentity, error) {
	if !e.Resolved() {
		return e, transform.SameTree, nil
	}
	var coerce coercion
	switch e := e.(type) {
	case *expression.Arithmetic, *expression.Div, *expression.IntDiv, *expression.Mod, *expression.UnaryMinus:
		coerce = asNumber
	case *expression.BitOp:
		coerce = asInteger
	case *expression.Like, *engine.Substring, *engine.Trim, *expression.ConvertUsing:
		coerce = asText
	case *aggregation.GroupConcat:
		coerce = asText // Its ORDER BY gets text too, which has the same order.
	case *expression.Convert:
		coerce = forType(e.Type(ctx))
	case *expression.Case:
		return coerceCase(ctx, e, zone)
	case *expression.InTuple:
		return coerceIn(ctx, e, zone)
	case expression.Comparer, *expression.Between:
		coerce = compared(ctx, e.Children(), zone)
	default:
		return e, transform.SameTree, nil
	}

	operands, changed := coerce.apply(ctx, e.Children())
	if !changed {
		return e, transform.SameTree, nil
	}
	coerced, err := e.WithChildren(ctx, operands...)
	return coerced, transform.NewTree, err
}

func unchanged(*sql.Context, sql.Expression) sql.Expression { return nil }

// forType returns the coercion for a date or time that the engine is going to convert to a type.
func forType(t sql.Type) coercion {
	switch {
	case types.IsText(t):
		return asText
	case types.IsInteger(t):
		return asInteger
	case types.IsNumber(t):
		return asNumber
	default:
		return unchanged
	}
}

func coerceCase(
	ctx *sql.Context, e *expression.Case, zone *time.Location,
) (sql.Expression, transform.TreeIdentity, error) {
	coerce := coercion(asText)
	if t := e.Type(ctx); IsTemporal(t) {
		coerce = asType(t, zone)
	}
	results := []sql.Expression{e.Else}
	for _, branch := range e.Branches {
		results = append(results, branch.Value)
	}
	results, changed := coerce.apply(ctx, results)
	if !changed {
		return e, transform.SameTree, nil
	}

	branches := slices.Clone(e.Branches)
	for i := range branches {
		branches[i].Value = results[i+1]
	}
	return expression.NewCase(e.Expr, branches, results[0]), transform.NewTree, nil
}

func coerceIn(
	ctx *sql.Context, e *expression.InTuple, zone *time.Location,
) (sql.Expression, transform.TreeIdentity, error) {
	list, ok := e.Right().(expression.Tuple)
	if !ok {
		return e, transform.SameTree, nil
	}
	operands := append([]sql.Expression{e.Left()}, list...)
	operands, changed := compared(ctx, operands, zone).apply(ctx, operands)
	if !changed {
		return e, transform.SameTree, nil
	}
	return expression.NewInTuple(operands[0], expression.Tuple(operands[1:])), transform.NewTree, nil
}

// compared returns the coercion for operands that are compared. Next to a date, text is read as a date, and
// so is a constant number that can be one. With any other number, it is the date that becomes a number.
func compared(ctx *sql.Context, operands []sql.Expression, zone *time.Location) coercion {
	common, _ := commonType(ctx, operands)
	kind, ok := kindOf(common)
	if !ok {
		return unchanged
	}
	fromNumber := civil.Number.Time
	if kind != civil.Time {
		kind = civil.Datetime
		fromNumber = civil.Number.Date
	}
	for _, e := range operands {
		if types.IsNumber(e.Type(ctx)) && !readsAs(constant(ctx, e), fromNumber) {
			return asNumber
		}
	}

	target := typeOf(kind, civil.MaxDigits)
	return func(ctx *sql.Context, e sql.Expression) sql.Expression {
		t := e.Type(ctx)
		own, isTemporal := kindOf(t)
		switch {
		case types.IsText(t), types.IsNumber(t):
			return strictly(ctx, implicitCall("as_"+target.String(), e, zone).converts(target))
		case isTemporal && own == civil.Time:
			return asType(target, zone)(ctx, e)
		default:
			return nil // The engine compares a DATE with a DATETIME as it should.
		}
	}
}

// readsAs reports whether a constant number is a valid date or time.
func readsAs(number any, read func(civil.Number) (civil.Value, bool)) bool {
	n, whole := civil.ReadNumber(value.Text(number))
	v, ok := read(n)
	return whole && ok && (v.Kind == civil.Time || v.Complete())
}

// strictly makes a conversion fail on a value that is no date, since a condition that took it for NULL
// could match the wrong rows unnoticed. It converts a constant at once, so that a scan can skip files by it.
func strictly(ctx *sql.Context, c *Call) sql.Expression {
	c.strict = true
	if v := constant(ctx, c); v != nil {
		return expression.NewLiteral(v, c.typ)
	}
	return c
}
