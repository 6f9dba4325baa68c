package prune

import (
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Proof reports whether the metadata of a data file shows that all its rows match.
// In doubt, it reports false.
type Proof func(*snapshot.File) bool

// NewProof compiles an expression that names columns of schema. As in SQL, a NULL satisfies no
// comparison, not even a negated one. Nor does a NaN, because engines disagree about it.
func NewProof(schema *iceberg.Schema, expr iceberg.BooleanExpression) (Proof, error) {
	expr, err := iceberg.RewriteNotExpr(expr)
	if err != nil {
		return nil, invalidFilter(err)
	}
	p := &prover{schema: schema}
	proof, err := iceberg.VisitExpr[Proof](expr, p)
	if err != nil {
		return nil, err
	}
	return proof, p.err
}

// A prover is the visitor that turns an unbound expression into a Proof.
type prover struct {
	schema *iceberg.Schema
	err    error // kept here because a visitor's methods cannot return one
}

func (*prover) VisitTrue() Proof                        { return always[*snapshot.File] }
func (*prover) VisitFalse() Proof                       { return never[*snapshot.File] }
func (*prover) VisitNot(Proof) Proof                    { return never[*snapshot.File] }
func (*prover) VisitBound(iceberg.BoundPredicate) Proof { return never[*snapshot.File] }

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
	// Metadata that contradicts itself can rule out both the failing rows and the matching ones.
	// That proves nothing, so we also require that a row may match.
	mayMatch := p.filter(pred)
	return func(f *snapshot.File) bool { return mayMatch(f) && !mayFail(f) }
}

func (p *prover) filter(expr iceberg.BooleanExpression) Filter {
	filter, err := New(p.schema, expr)
	if err != nil {
		p.err = err
		return always[*snapshot.File]
	}
	return filter
}
