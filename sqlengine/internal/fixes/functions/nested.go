package functions

import (
	"encoding/hex"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func makeArray(ctx *sql.Context, args []any) (any, error) {
	for i, arg := range args {
		switch arg := arg.(type) {
		case sql.JSONWrapper:
			var err error
			if args[i], err = arg.ToInterface(ctx); err != nil {
				return nil, err
			}
		case []byte:
			args[i] = hex.EncodeToString(arg)
		case types.Timespan:
			args[i] = arg.String()
		}
	}
	return types.JSONDocument{Val: args}, nil
}

func makeObject(ctx *sql.Context, args []any) (any, error) {
	if len(args)%2 != 0 {
		return nil, fault.Errorf(fault.ErrInvalid, "map() takes keys and values in pairs, but got %d arguments", len(args))
	}
	if _, err := makeArray(ctx, args); err != nil {
		return nil, err
	}
	object := map[string]any{}
	for pair := range slices.Chunk(args, 2) {
		key := value.Text(pair[0])
		if _, repeated := object[key]; repeated || pair[0] == nil {
			return nil, fault.Errorf(fault.ErrInvalid, "map() takes keys that are distinct and not NULL, but got %s", value.Describe(pair[0]))
		}
		object[key] = pair[1]
	}
	return types.JSONDocument{Val: object}, nil
}
