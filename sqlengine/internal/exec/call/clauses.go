package call

import (
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// tierArgument evaluates the tier of a COMPACT.
func tierArgument(env *exec.Env, expr grammar.Expr) (string, error) {
	tier, err := query.Evaluate(env, expr)
	if err != nil {
		return "", err
	}
	if tier == nil || value.Text(tier) == "" {
		return "", fault.Errorf(fault.ErrInvalid,
			"the tier is %s; the tiers are 'minor', 'major' and 'full'", value.Describe(tier))
	}
	return value.Text(tier), nil
}

// partitionArgument evaluates the PARTITION clause of a COMPACT.
func partitionArgument(env *exec.Env, given []grammar.Argument) ([]procedures.PartitionValue, error) {
	values, err := evaluateArguments(env, given)
	if err != nil {
		return nil, err
	}
	partition := make([]procedures.PartitionValue, len(given))
	for i, arg := range given {
		partition[i].Name = arg.Name
		if values[i] != nil {
			partition[i].Value = new(valueText(values[i]))
		}
	}
	return partition, nil
}

// whereArgument returns the text of a WHERE clause, with the values of its parameters and variables
// written into it. The predicate may then be read in another process.
func whereArgument(env *exec.Env, template grammar.Template) (string, error) {
	return fill(env, template, sqlLiteral)
}

// fill evaluates the holes of a template, and has literal write each value.
func fill(env *exec.Env, template grammar.Template, literal func(any) string) (string, error) {
	pieces := make([]string, len(template))
	for i, piece := range template {
		if piece.Hole == "" {
			pieces[i] = piece.Text
			continue
		}
		v, err := query.Evaluate(env, piece.Hole)
		if err != nil {
			return "", err
		}
		pieces[i] = literal(v)
	}
	return strings.Join(pieces, " "), nil
}

// valueText is like value.Text, but writes a midnight as a date. A DATE is held as its midnight,
// and a timestamp column accepts the shorter form too.
func valueText(v any) string {
	if t, ok := v.(time.Time); ok && t.Equal(t.Truncate(24*time.Hour)) {
		return t.UTC().Format(time.DateOnly)
	}
	return value.Text(v)
}

func sqlLiteral(v any) string {
	if v == nil {
		return "NULL"
	}
	text := valueText(v)
	_, isBool := v.(bool)
	_, isBytes := v.([]byte)
	isNumber := types.IsNumber(value.Literal(v).Type(nil))
	switch {
	case isBool || isNumber:
		return text
	case isBytes || !utf8.ValidString(text):
		return "x'" + hex.EncodeToString([]byte(text)) + "'"
	default:
		return sqltext.String(text)
	}
}
