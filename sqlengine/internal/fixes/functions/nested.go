package functions

import (
	"encoding/hex"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// makeArray is Spark's array(), which builds a list. SQL sees a list as a JSON array.
func makeArray(ctx *sql.Context, args []any) (any, error) {
	if err := toJSONValues(ctx, args); err != nil {
		return nil, err
	}
	return types.JSONDocument{Val: args}, nil
}

// toJSONValues replaces each of the values by the form that it has within a JSON document.
func toJSONValues(ctx *sql.Context, values []any) error {
	for i, v := range values {
		switch v := v.(type) {
		case sql.JSONWrapper:
			decoded, err := v.ToInterface(ctx)
			if err != nil {
				return err
			}
			values[i] = decoded
		case []byte:
			values[i] = hex.EncodeToString(v)
		case types.Timespan:
			values[i] = v.String()
		}
	}
	return nil
}

// makeObject is Spark's map() and named_struct(). SQL sees both a map and a struct as a JSON object.
func makeObject(ctx *sql.Context, args []any) (any, error) {
	if len(args)%2 != 0 {
		return nil, fault.Errorf(fault.ErrInvalid,
			"map() takes keys and values in pairs, but got %d arguments", len(args))
	}
	if err := toJSONValues(ctx, args); err != nil {
		return nil, err
	}

	object := map[string]any{}
	for pair := range slices.Chunk(args, 2) {
		key := value.Text(pair[0])
		if _, repeated := object[key]; repeated || pair[0] == nil {
			return nil, fault.Errorf(fault.ErrInvalid,
				"map() takes keys that are distinct and not NULL, but got %s", value.Describe(pair[0]))
		}
		object[key] = pair[1]
	}
	return types.JSONDocument{Val: object}, nil
}
