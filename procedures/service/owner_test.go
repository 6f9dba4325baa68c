package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
)

func TestAContextWithoutAnAccountIsDenied(t *testing.T) {
	d := deploy(t)
	id, _, err := d.client.Submit(procedures.AsRoot(t.Context()), inDB, rewriteAll())
	require.NoError(t, err)

	ctx := t.Context()
	assert.False(t, accounts.From(ctx).Can(accounts.Select, accounts.Object(d.Name)))
	assert.False(t, accounts.From(ctx).Same(accounts.Root()))
	for _, p := range procedures.Builtin() {
		assert.ErrorIs(t, p.Authorize(ctx, inDB, procedures.Args{"table": "t"}), accounts.ErrDenied, p.Name)
	}
	_, err = d.client.Do(ctx, inDB, rewriteAll())
	assert.ErrorIs(t, err, accounts.ErrDenied)
	_, _, err = d.client.Submit(ctx, inDB, rewriteAll())
	assert.ErrorIs(t, err, accounts.ErrDenied)
	_, err = d.client.Abort(ctx, id)
	assert.ErrorIs(t, err, accounts.ErrDenied)
	_, err = d.client.Backlog(ctx)
	assert.ErrorIs(t, err, accounts.ErrDenied)
	for _, view := range d.client.Views() {
		for _, err := range view.Rows(ctx) {
			assert.ErrorIs(t, err, accounts.ErrDenied, view.Name)
		}
	}
	d.RequireFiles(3, 0)
}
