package prune

import (
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Proof reports whether metadata shows that every row of a data file matches a
// filter. In doubt, it does not.
type Proof func(*snapshot.File) bool

// NewProof compiles an unbound expression. As in SQL, a NULL satisfies no
// comparison, not even a negated one. Nor does a NaN, on which engines disagree.
func NewProof(schema *iceberg.Schema, expr iceberg.BooleanExpression) (Proof, error) {
	expr, err := iceberg.RewriteNotExpr(expr)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "the filter does not fit the table: %w", err)
	}
	p := &prover{schema: schema}
	proof, err := iceberg.VisitExpr[Proof](expr, p)
	if err != nil {
		return nil, err
	}
	return proof, p.err
}

type prover struct {
	schema *iceberg.Schema
	err    error
}

func none(*snapshot.File) bool { return false }

func (*prover) VisitTrue() Proof                        { return all }
func (*prover) VisitFalse() Proof                       { return none }
func (*prover) VisitNot(Proof) Proof                    { return none }
func (*prover) VisitBound(iceberg.BoundPredicate) Proof { return none }

func (*prover) VisitAnd(left, right Proof) Proof {
	return func(f *snapshot.File) bool { return left(f) && right(f) }
}

func (*prover) VisitOr(left, right Proof) Proof {
	return func(f *snapshot.File) bool { return left(f) || right(f) }
}

// VisitUnbound proves a predicate by ruling out every row that would fail it.
func (p *prover) VisitUnbound(pred iceberg.UnboundPredicate) Proof {
	failing := pred.Negate()
	if op := pred.Op(); op != iceberg.OpIsNull && op != iceberg.OpNotNull {
		failing = iceberg.NewOr(failing, iceberg.IsNull(pred.Term()), iceberg.IsNaN(pred.Term()))
	}
	mayFail := p.filter(failing)
	// Metadata that contradicts itself rules out matching and failing rows alike.
	mayMatch := p.filter(pred)
	return func(f *snapshot.File) bool { return mayMatch(f) && !mayFail(f) }
}

func (p *prover) filter(expr iceberg.BooleanExpression) Filter {
	filter, err := New(p.schema, expr)
	if err != nil {
		p.err = err
		return all
	}
	return filter
}
