package session

import (
	"math"
	"strconv"
	"time"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// travelClauses lists the clauses of a statement that travel has yet to evaluate.
func travelClauses(stmt ast.Statement) (clauses []*ast.AsOf) {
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

// travel puts a constant in the place of each time travel clause's expression.
// The engine would evaluate only a few kinds, and not tell a time from a name.
func (x *execution) travel(stmt ast.Statement) error {
	for _, clause := range travelClauses(stmt) {
		if clause.End == nil { // Walk came by twice.
			continue
		}
		values, err := x.values([]ast.Expr{clause.End})
		if err != nil {
			return err
		}
		by, _ := x.constant(clause.Start)
		selector, err := x.selector(by, values[0])
		if err != nil {
			return err
		}
		*clause = ast.AsOf{Time: ast.NewStrVal([]byte(selector))}
	}
	return nil
}

// travelIfFixed is travel for a statement that is only described. Its columns
// depend on the snapshots that it reads, so they are known only if those are.
func (x *execution) travelIfFixed(stmt ast.Statement) (known bool, err error) {
	for _, clause := range travelClauses(stmt) {
		if _, fixed := x.constant(clause.End); !fixed {
			return false, nil
		}
	}
	err = x.travel(stmt)
	return err == nil, err
}

func (x *execution) selector(by, v any) (string, error) {
	switch {
	case by == grammar.ByTimestamp:
		when, err := x.pointInTime(v)
		return tables.AsOfTime(when), err
	case by != grammar.ByVersion:
		return "", unsupported("a range of versions is not supported; use VERSION AS OF or TIMESTAMP AS OF")
	case v == nil || v == "":
		return "", fault.Errorf(fault.ErrInvalid, "VERSION AS OF needs a snapshot's id or the name of a branch or tag, not %s", value.Describe(v))
	}
	return tables.AsOfVersion(value.Text(v)), nil
}

// pointInTime reads a time in the session's zone or, as Spark does, a number of seconds since 1970.
func (x *execution) pointInTime(v any) (time.Time, error) {
	if when, err := value.Instant(v, x.zone); err == nil {
		return when, nil
	}
	// More is surely milliseconds or a snapshot's id, and would silently pick the newest snapshot.
	const endOfYear9999 = 253402300800
	if _, isText := v.(string); !isText {
		if seconds, err := strconv.ParseFloat(value.Text(v), 64); err == nil && math.Abs(seconds) < endOfYear9999 {
			return time.UnixMicro(int64(math.Round(seconds * 1e6))), nil
		}
	}
	return time.Time{}, fault.Errorf(fault.ErrInvalid,
		"TIMESTAMP AS OF needs a time such as '2025-01-31 12:00:00' or seconds since 1970, not %s", value.Describe(v))
}
