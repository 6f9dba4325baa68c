package functions

import (
	"testing"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/stretchr/testify/require"
)

func TestUncompressOfNullIsNull(t *testing.T) {
	ctx := sql.NewEmptyContext()
	call, err := newBounded("uncompress")(ctx, expression.NewLiteral(nil, types.Null))
	require.NoError(t, err)
	result, err := call.Eval(ctx, nil)
	require.NoError(t, err)
	require.Nil(t, result)
}
