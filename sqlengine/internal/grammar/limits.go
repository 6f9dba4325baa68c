package grammar

import (
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// ErrTooComplex is the kind of error for a statement beyond a limit.
var ErrTooComplex = errors.New("statement is too complex")

// The parsers and the planner downstream recurse over a statement, and a Go
// program cannot recover from a stack overflow. These limits bound the depth.
const (
	maxChain   = 4000 // tokens since the last comma, summed over open parentheses
	maxNesting = 100  // parentheses, or types within types
	maxSources = 500  // SELECTs, and tables
)

// maxParams is the most parameters that the MySQL protocol can count.
const maxParams = 1<<16 - 1

// checkLimits returns ErrTooComplex if a statement is beyond one of the limits.
func checkLimits(tokens []token) error {
	var enclosing []int // the chain's length at each open parenthesis
	var chain, selects, params int
	for _, t := range tokens {
		chain++
		switch {
		case t.Is("("):
			enclosing = append(enclosing, chain)
		case t.Is(",", ")") && len(enclosing) > 0:
			chain = enclosing[len(enclosing)-1]
			if t.Is(")") {
				enclosing = enclosing[:len(enclosing)-1]
			}
		case t.Is(","):
			chain = 0
		case t.Is("SELECT", "UNION", "INTERSECT", "EXCEPT"):
			selects++
		case t.Kind == sqltext.Param:
			params++
		}
		switch {
		case chain > maxChain:
			return tooComplex(maxChain, "tokens in one expression; use IN for a long list of values")
		case len(enclosing) > maxNesting:
			return tooComplex(maxNesting, "levels of parentheses")
		case selects > 2*maxSources: // A query counts twice: for its SELECT, and for the UNION before it.
			return tooComplex(maxSources, "queries")
		case params > maxParams:
			return tooComplex(maxParams, "parameters")
		}
	}
	return nil
}

func tooComplex(limit int, what string) error {
	return fault.Errorf(ErrTooComplex, "the statement has more than %d %s", limit, what)
}
