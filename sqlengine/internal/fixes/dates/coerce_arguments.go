package dates

import (
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
)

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
