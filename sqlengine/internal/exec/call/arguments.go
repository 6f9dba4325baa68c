package session

import (
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// maxArgument bounds a string argument in bytes. It may be a predicate, which
// a recursive parser will read, and which the grammar's limits have not seen.
const maxArgument = 256 << 10

func (x *execution) evaluateArgs(args []grammar.Argument) ([]any, error) {
	exprs := make([]grammar.Expr, len(args))
	for i, arg := range args {
		exprs[i] = arg.Value
	}
	return x.evaluate(exprs...)
}

// arguments evaluates a call's arguments, each to the type of its parameter.
func (x *execution) arguments(params []procedures.Param, given []grammar.Argument) (procedures.Args, error) {
	values, err := x.evaluateArgs(given)
	if err != nil {
		return nil, err
	}
	args := procedures.Args{}
	for i, p := range params {
		v := values[i]
		if s, ok := v.(string); ok && len(s) > maxArgument {
			return nil, fault.Errorf(grammar.ErrTooComplex, "parameter %s is longer than %d bytes", p.Name, maxArgument)
		}
		if v == nil {
			if p.Required {
				return nil, fault.Errorf(fault.ErrInvalid, "parameter %s cannot be NULL", p.Name)
			}
			continue
		}
		if args[p.Name], err = x.convertArgument(p.Type, v); err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "parameter %s: %s is not a valid %s%s", p.Name, value.Describe(v), p.Type, examples[p.Type])
		}
	}
	return args, nil
}

var examples = map[procedures.Type]string{
	procedures.Bool:        "; write TRUE or FALSE",
	procedures.Timestamp:   "; write TIMESTAMP '2024-01-31 12:00:00' or NOW() - INTERVAL 7 DAY",
	procedures.StringMap:   "; write map('key', 'value', ...)",
	procedures.StringArray: "; write ARRAY('a', 'b', ...)",
	procedures.LongArray:   "; write ARRAY(1, 2, ...)",
}

func (x *execution) convertArgument(t procedures.Type, v any) (any, error) {
	if doc, ok := v.(sql.JSONWrapper); ok {
		var err error
		if v, err = doc.ToInterface(x.ctx); err != nil {
			return nil, err
		}
	}
	switch t {
	case procedures.Bool:
		return value.Bool(v)
	case procedures.Int:
		n, err := value.Integer(v)
		if n != int64(int32(n)) {
			return nil, value.ErrOutOfRange
		}
		return int32(n), err
	case procedures.Long:
		return value.Integer(v)
	case procedures.Timestamp:
		return value.Instant(v, x.zone)
	case procedures.StringMap:
		return x.stringMap(v)
	case procedures.StringArray:
		return array(x, v, func(s string) (string, error) { return s, nil })
	case procedures.LongArray:
		return array(x, v, func(s string) (int64, error) { return value.Integer(s) })
	default:
		switch v.(type) {
		case string, []byte:
			return value.Text(v), nil
		}
		return nil, value.ErrWrongType
	}
}

// Maps and arrays may also come as JSON text, which a driver can bind to a "?".
var (
	stringMapType  = &iceberg.MapType{KeyType: iceberg.StringType{}, ValueType: iceberg.StringType{}, ValueRequired: true}
	stringListType = &iceberg.ListType{Element: iceberg.StringType{}, ElementRequired: true}
)

func (x *execution) stringMap(v any) (map[string]string, error) {
	stored, err := value.FromJSON(stringMapType, v, x.zone)
	entries, _ := stored.([][2]any)
	m := map[string]string{}
	for _, entry := range entries {
		m[entry[0].(string)] = entry[1].(string)
	}
	return m, err
}

func array[T any](x *execution, v any, parse func(string) (T, error)) ([]T, error) {
	stored, err := value.FromJSON(stringListType, v, x.zone)
	elements, _ := stored.([]any)
	out := make([]T, len(elements))
	for i := 0; i < len(out) && err == nil; i++ {
		out[i], err = parse(elements[i].(string))
	}
	return out, err
}

func partitionText(v any) *string {
	if v == nil {
		return nil
	}
	// A DATE is held as its midnight, and either type reads the shorter form.
	if t, ok := v.(time.Time); ok && t.Equal(t.Truncate(24*time.Hour)) {
		v = t.UTC().Format(time.DateOnly)
	}
	return new(value.Text(v))
}

// fill writes the values of a predicate's parameters and variables into it.
func (x *execution) fill(template grammar.Template) (string, error) {
	pieces := make([]string, len(template))
	for i, piece := range template {
		pieces[i] = piece.Text
		if piece.Hole != "" {
			v, err := x.evaluate(piece.Hole)
			if err != nil {
				return "", err
			}
			pieces[i] = sqlLiteral(v[0])
		}
	}
	return strings.Join(pieces, " "), nil
}

func sqlLiteral(v any) string {
	text := partitionText(v)
	_, isBool := v.(bool)
	_, isBytes := v.([]byte)
	switch t := value.Literal(v).Type(nil); {
	case text == nil:
		return "NULL"
	case isBool || types.IsNumber(t):
		return *text
	case isBytes || !utf8.ValidString(*text):
		return "x'" + hex.EncodeToString([]byte(*text)) + "'"
	default:
		return sqltext.String(*text)
	}
}
