package value

import (
	"context"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// Editable is a JSON document whose copy has all its values, which that of the engine's own does not.
type Editable struct{ Val any }

// Clone implements sql.JSONWrapper.
func (e Editable) Clone(context.Context) sql.JSONWrapper {
	return &types.JSONDocument{Val: mapLeaves(e.Val, func(leaf any) any { return leaf })}
}

// ToInterface implements sql.JSONWrapper.
func (e Editable) ToInterface(context.Context) (any, error) { return e.Val, nil }

// HasDecimal reports whether a decoded JSON value has a decimal in it.
func HasDecimal(v any) (found bool) {
	mapLeaves(v, func(leaf any) any {
		_, isDecimal := leaf.(*apd.Decimal)
		found = found || isDecimal
		return nil
	})
	return found
}
