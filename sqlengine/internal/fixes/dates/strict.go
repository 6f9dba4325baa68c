package dates

import (
	"context"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

type strictKey struct{}

// ForWriting returns the context for a statement that changes rows. Under a strict sql_mode, a
// function then fails where it would warn, so that its NULL is neither stored nor used to pick rows.
func ForWriting(ctx *sql.Context) *sql.Context {
	mode := sql.LoadSqlMode(ctx)
	if !mode.Strict() && !mode.ModeEnabled("TRADITIONAL") {
		return ctx
	}
	return ctx.WithContext(context.WithValue(ctx.Context, strictKey{}, true))
}

// warn gives a warning, or ends a statement that [ForWriting] has made strict.
func (in *input) warn(code int, format string, args ...any) {
	switch {
	case in.ctx.Value(strictKey{}) == nil:
		in.ctx.Warn(code, format, args...)
	case !in.failed:
		in.abort(fault.Errorf(value.ErrWrongType, format, args...))
	}
}
