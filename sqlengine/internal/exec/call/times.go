package call

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// evaluateArgument returns the value of an argument. Dates and times in it have the meaning that
// they have in the procedure's predicates, and what those cannot read is left to MySQL's functions.
func evaluateArgument(env *exec.Env, clock procedures.Clock, p procedures.Param, expr grammar.Expr) (any, error) {
	switch {
	case p.Type == procedures.Timestamp:
		return timeArgument(env, clock, p, expr)
	case p.Type == procedures.String && strings.HasSuffix(string(expr), ")"):
		text, err := withValues(env, clock, expr)
		if err != nil {
			return nil, err
		}
		if built, ok := clock.Text(text); ok {
			return built, nil
		}
	}
	return query.Evaluate(env, expr)
}

// timeArgument returns a time as the query engine holds one, or nil for NULL.
func timeArgument(env *exec.Env, clock procedures.Clock, p procedures.Param, expr grammar.Expr) (any, error) {
	text, err := withValues(env, clock, expr)
	if err != nil {
		return nil, err
	}
	instant, err := clock.Time(text)
	switch {
	case instant != nil:
		return value.Wall(*instant, env.Zone), nil
	case err == nil:
		return nil, nil
	}

	// MySQL's functions know only the session's zone.
	refusal := fault.Errorf(fault.ErrInvalid, "parameter %s: %s", p.Name, err.Error())
	if errors.Is(err, procedures.ErrAmbiguous) || !inSessionZone(env, clock) {
		return nil, refusal
	}
	v, mysqlErr := query.Evaluate(env, expr)
	switch {
	case v != nil:
		return v, nil
	case !errors.Is(err, fault.ErrUnsupported): // MySQL makes NULL of a wrong date, which would pass for the default.
		return nil, refusal
	case errors.Is(mysqlErr, query.ErrSyntax):
		return nil, fmt.Errorf("%w: %s", mysqlErr, err.Error())
	default:
		return nil, mysqlErr
	}
}

func inSessionZone(env *exec.Env, clock procedures.Clock) bool {
	return clock.Zone().String() == env.Zone.String()
}

// withValues returns an expression with the values of its parameters, variables and subqueries written into it.
func withValues(env *exec.Env, clock procedures.Clock, expr grammar.Expr) (string, error) {
	return fill(env, expr.Template(), func(v any) string {
		switch v := v.(type) {
		case []byte: // Drivers send strings so.
			return sqltext.String(string(v))
		case time.Time:
			// A DATE is held as its midnight. Like any other time here, that is in the session's zone.
			isDate := v.Equal(v.Truncate(24*time.Hour)) && inSessionZone(env, clock)
			if instant, err := value.Instant(v, env.Zone); err == nil && !isDate {
				return fmt.Sprintf("TIMESTAMP '%s'", instant.Format(time.RFC3339Nano))
			}
			return "DATE " + sqlLiteral(v)
		default:
			return sqlLiteral(v)
		}
	})
}
