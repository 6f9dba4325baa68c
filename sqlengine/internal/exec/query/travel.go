package query

import (
	"math"
	"strconv"
	"time"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Time travel reads a table as it was at an earlier snapshot. The grammar writes VERSION AS OF x and
// TIMESTAMP AS OF x as an ast.AsOf whose Start says which of the two it is, and whose End is x.

// travelClauses lists the time travel clauses of a statement that have yet to be resolved.
func travelClauses(stmt ast.Statement) []*ast.AsOf {
	var clauses []*ast.AsOf
	var collect ast.Visit
	collect = func(node ast.SQLNode) (bool, error) {
		switch n := node.(type) {
		case *ast.AsOf:
			if n != nil && n.End != nil {
				clauses = append(clauses, n)
			}
			return false, nil
		case *ast.SetOp: // Walk leaves these parts out.
			return true, ast.Walk(collect, n.With, n.OrderBy)
		case *ast.Explain:
			return false, ast.Walk(collect, n.Statement)
		}
		return true, nil
	}
	_ = ast.Walk(collect, stmt) // collect cannot fail.
	return clauses
}

// resolveTravel replaces the expression of each time travel clause by a constant that the package
// tables understands. go-mysql-server would evaluate only a few kinds of expression there, and could
// not tell a time from the name of a branch.
func resolveTravel(env *exec.Env, stmt ast.Statement) error {
	for _, clause := range travelClauses(stmt) {
		if clause.End == nil { // Walk listed the clause twice, and it is resolved already.
			continue
		}
		values, err := Values(env, []ast.Expr{clause.End})
		if err != nil {
			return err
		}
		by, _ := constant(env, clause.Start)
		selector, err := versionSelector(by, values[0], env.Zone)
		if err != nil {
			return err
		}
		*clause = ast.AsOf{Time: ast.NewStrVal([]byte(selector))}
	}
	return nil
}

// travelIsConstant reports whether all time travel clauses can be resolved before the statement runs.
func travelIsConstant(env *exec.Env, stmt ast.Statement) bool {
	for _, clause := range travelClauses(stmt) {
		if _, ok := constant(env, clause.End); !ok {
			return false
		}
	}
	return true
}

func versionSelector(by, v any, zone *time.Location) (string, error) {
	switch by {
	case grammar.ByTimestamp:
		when, err := pointInTime(v, zone)
		return tables.AsOfTime(when), err
	case grammar.ByVersion:
		if v == nil || v == "" {
			return "", fault.Errorf(fault.ErrInvalid,
				"VERSION AS OF needs a snapshot's id or the name of a branch or tag, not %s", value.Describe(v))
		}
		return tables.AsOfVersion(value.Text(v)), nil
	default:
		return "", exec.Unsupported("a range of versions is not supported; use VERSION AS OF or TIMESTAMP AS OF")
	}
}

// pointInTime reads a time in a zone or, as Spark does, a number of seconds since 1970.
func pointInTime(v any, zone *time.Location) (time.Time, error) {
	if when, err := value.Instant(v, zone); err == nil {
		return when, nil
	}

	// A larger number is surely milliseconds or a snapshot's id, and would silently pick the newest snapshot.
	const endOfYear9999 = 253402300800
	if _, isText := v.(string); !isText {
		seconds, err := strconv.ParseFloat(value.Text(v), 64)
		if err == nil && math.Abs(seconds) < endOfYear9999 {
			return time.UnixMicro(int64(math.Round(seconds * 1e6))), nil
		}
	}
	return time.Time{}, fault.Errorf(fault.ErrInvalid,
		"TIMESTAMP AS OF needs a time such as '2025-01-31 12:00:00' or seconds since 1970, not %s", value.Describe(v))
}
