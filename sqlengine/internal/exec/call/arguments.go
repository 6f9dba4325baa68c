package call

import (
	"math"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// maxArgument bounds a string argument in bytes. It may be a predicate, which a recursive parser
// will read, and which the grammar's limits have not seen.
const maxArgument = 256 << 10

// typeAdvice ends the error for an argument of the wrong type.
var typeAdvice = map[procedures.Type]string{
	procedures.Bool:        "; write TRUE or FALSE",
	procedures.Timestamp:   "; write TIMESTAMP '2024-01-31 12:00:00' or NOW() - INTERVAL 7 DAY",
	procedures.StringMap:   "; write map('key', 'value', ...)",
	procedures.StringArray: "; write ARRAY('a', 'b', ...)",
	procedures.LongArray:   "; write ARRAY(1, 2, ...)",
}

// arguments evaluates the given arguments, each to the type of the parameter at its position. A NULL
// counts as an argument that was left out.
func arguments(
	env *exec.Env, proc *procedures.Procedure, params []procedures.Param, given []grammar.Argument,
) (procedures.Args, error) {
	clock := proc.Clock(env.Ctx.QueryTime().In(env.Zone))
	args := procedures.Args{}
	for i, p := range params {
		warningsBefore := env.State.WarningCount()
		v, err := evaluateArgument(env, clock, p, given[i].Value)
		if err != nil {
			return nil, err
		}
		// MySQL takes 0 for a wrong number, so NOW() - INTERVAL '' DAY would expire all history.
		if env.State.WarningCount() > warningsBefore {
			return nil, fault.Errorf(fault.ErrInvalid, "parameter %s: %s", p.Name, env.State.Warnings()[0].Message)
		}
		if s, ok := v.(string); ok && len(s) > maxArgument {
			return nil, fault.Errorf(grammar.ErrTooComplex, "parameter %s is longer than %d bytes", p.Name, maxArgument)
		}
		if v == nil {
			if p.Required {
				return nil, fault.Errorf(fault.ErrInvalid, "parameter %s cannot be NULL", p.Name)
			}
			continue
		}
		converted, err := convert(env, p.Type, v)
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "parameter %s: %s is not a valid %s%s",
				p.Name, value.Describe(v), p.Type, typeAdvice[p.Type])
		}
		args[p.Name] = converted
	}
	return args, nil
}

func evaluateArguments(env *exec.Env, args []grammar.Argument) ([]any, error) {
	exprs := make([]grammar.Expr, len(args))
	for i, arg := range args {
		exprs[i] = arg.Value
	}
	return query.EvaluateAll(env, exprs)
}

// convert turns a SQL value into the Go value that a procedure expects for a type.
func convert(env *exec.Env, t procedures.Type, v any) (any, error) {
	if doc, ok := v.(sql.JSONWrapper); ok {
		var err error
		if v, err = doc.ToInterface(env.Ctx); err != nil {
			return nil, err
		}
	}
	switch t {
	case procedures.Bool:
		return value.Bool(v)
	case procedures.Int:
		return toInt32(v)
	case procedures.Long:
		return value.Integer(v)
	case procedures.Timestamp:
		return value.Instant(v, env.Zone)
	case procedures.StringMap:
		return toStringMap(v, env.Zone)
	case procedures.StringArray:
		return toStrings(v, env.Zone)
	case procedures.LongArray:
		return toLongs(v, env.Zone)
	default:
		return toString(v)
	}
}

func toInt32(v any) (int32, error) {
	n, err := value.Integer(v)
	if err != nil {
		return 0, err
	}
	if n < math.MinInt32 || n > math.MaxInt32 {
		return 0, value.ErrOutOfRange
	}
	return int32(n), nil
}

func toString(v any) (string, error) {
	switch v.(type) {
	case string, []byte:
		return value.Text(v), nil
	default:
		return "", value.ErrWrongType
	}
}

// Maps and arrays are read as columns of these types would read them. So they may also come as JSON
// text, which a driver can bind to a "?".
var (
	stringType     = iceberg.StringType{}
	stringMapType  = &iceberg.MapType{KeyType: stringType, ValueType: stringType, ValueRequired: true}
	stringListType = &iceberg.ListType{Element: stringType, ElementRequired: true}
)

func toStringMap(v any, zone *time.Location) (map[string]string, error) {
	stored, err := value.FromJSON(stringMapType, v, zone)
	if err != nil {
		return nil, err
	}
	entries, _ := stored.([][2]any) // A JSON null has no entries.
	m := map[string]string{}
	for _, entry := range entries {
		m[entry[0].(string)] = entry[1].(string)
	}
	return m, nil
}

func toStrings(v any, zone *time.Location) ([]string, error) {
	stored, err := value.FromJSON(stringListType, v, zone)
	if err != nil {
		return nil, err
	}
	elements, _ := stored.([]any) // A JSON null has no elements.
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = element.(string)
	}
	return texts, nil
}

func toLongs(v any, zone *time.Location) ([]int64, error) {
	texts, err := toStrings(v, zone)
	if err != nil {
		return nil, err
	}
	longs := make([]int64, len(texts))
	for i, text := range texts {
		if longs[i], err = value.Integer(text); err != nil {
			return nil, err
		}
	}
	return longs, nil
}
