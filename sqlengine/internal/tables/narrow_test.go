package tables

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/stretchr/testify/require"
)

func TestViewsComputeOnlyTheTablesAskedFor(t *testing.T) {
	name := expression.NewGetField(0, types.LongText, "table_name", false).WithId(1).(sql.Expression)
	outer := expression.NewGetField(0, types.LongText, "table_name", false).WithId(2).(sql.Expression)
	a := expression.NewLiteral("db.a", types.LongText)
	b := expression.NewLiteral("db.b", types.LongText)
	for _, tc := range []struct {
		filter sql.Expression
		want   []string
	}{
		{expression.NewAnd(expression.NewEquals(name, a), expression.NewGreaterThan(name, b)), []string{"db.a"}},
		{expression.NewInTuple(name, expression.Tuple{a, b}), []string{"db.a", "db.b"}},
		{expression.NewInTuple(name, expression.Tuple{a, outer}), nil},
		{expression.NewOr(expression.NewEquals(name, a), expression.NewEquals(name, b)), nil},
		{expression.NewEquals(outer, a), nil},
	} {
		asked := []string{"nothing"}
		view := View{Name: "v", Rows: func(_ context.Context, only []string) iter.Seq2[sql.Row, error] {
			asked = only
			return func(func(sql.Row, error) bool) {}
		}}
		scoped, _ := NewScope(t.Context(), nil, time.UTC, nil)
		ctx := sql.NewContext(scoped)
		source := plan.NewResolvedTable(newViewTable(view, "v"), nil, nil).WithColumns(sql.NewColSet(1))
		node, _, err := Inform(narrowView)(ctx, &plan.Filter{UnaryNode: plan.UnaryNode{Child: source}, Expression: tc.filter})
		require.NoError(t, err)
		_, err = node.Children()[0].(*plan.ResolvedTable).PartitionRows(ctx, nil)
		require.NoError(t, err)
		require.Equal(t, tc.want, asked, tc.filter)
	}
}
