package accounts

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
)

type contextKey struct{}

// NewContext returns a context whose work is done for an account.
func NewContext(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, contextKey{}, a)
}

// From returns the account that work is done for. A context without one gets an
// account that has no privileges and owns nothing, so that a slip grants no access.
func From(ctx context.Context) *Account {
	a, err := Require(ctx)
	if err != nil {
		return &Account{id: noID}
	}
	return a
}

// Require is From for callers that can fail. It denies a context without an account.
func Require(ctx context.Context) (*Account, error) {
	a, _ := ctx.Value(contextKey{}).(*Account)
	if a == nil {
		return nil, fault.Errorf(ErrDenied,
			"access denied: the context has no account; a program's own work needs procedures.AsRoot")
	}
	return a, nil
}
