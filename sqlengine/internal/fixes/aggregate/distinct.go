package aggregate

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/hash"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// DigestDistinct makes a node's COUNT(DISTINCT ...) count hashes of its text and byte arguments.
// The engine joins the values with commas, so that ('a,b', 'c') is ('a', 'b,c'). It also
// ignores collations, and fails on long text and on bytes that are not UTF-8.
func DigestDistinct(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	return transform.OneNodeExpressions(ctx, n, digestArguments)
}

func digestArguments(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	if _, ok := e.(*aggregation.CountDistinct); !ok || !e.Resolved() {
		return e, transform.SameTree, nil
	}

	var args []sql.Expression
	same := transform.SameTree
	for _, arg := range e.Children() {
		if _, isText := arg.Type(ctx).(types.StringType); isText {
			arg = &digest{Expression: arg, schema: hash.ExprsToSchema(ctx, arg)}
			same = transform.NewTree
		}
		args = append(args, arg)
	}
	if same {
		return e, same, nil
	}
	e, err := e.WithChildren(ctx, args...)
	return e, same, err
}

// A digest is the hash by which GROUP BY would know a value. It prints as the expression that it wraps.
type digest struct {
	sql.Expression
	schema sql.Schema
}

func (*digest) Type(*sql.Context) sql.Type   { return types.Uint64 }
func (d *digest) Children() []sql.Expression { return []sql.Expression{d.Expression} }

func (d *digest) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &digest{Expression: children[0], schema: d.schema}, nil
}

func (d *digest) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	v, err := d.Expression.Eval(ctx, row)
	if v == nil || err != nil {
		return nil, err
	}
	return hash.HashOf(ctx, d.schema, sql.Row{v})
}
