package functions

import (
	"net"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/accounts"
)

// newUserFunction makes CURRENT_USER(), which names the account, or USER(), which names the client.
func newUserFunction(name string) sql.CreateFuncNArgs {
	return newCall(name, types.LongText, func(ctx *sql.Context, args []any) (any, error) {
		if len(args) > 0 {
			return nil, sql.ErrInvalidArgumentNumber.New(name, 0, len(args))
		}
		who := accounts.From(ctx).Name
		if name != "current_user" {
			who.Host = ctx.Client().Address
			if host, _, err := net.SplitHostPort(who.Host); err == nil {
				who.Host = host
			}
		}
		return who.User + "@" + who.Host, nil
	})
}
