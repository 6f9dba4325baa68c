package service

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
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
		assert.ErrorIs(t, p.On(d.Name, nil).Authorize(ctx, inDB), accounts.ErrDenied, p.Name)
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

func TestAJobNamesNoTableThatItsOwnerCannotRead(t *testing.T) {
	d := deploy(t)
	refusing := failing(intercept.Create, fault.About("hidden", "t", errors.New("hidden.t is in the way")))
	_, err := d.client.Do(accounts.NewContext(refusing, accounts.From(d.ann)), inDB, rewriteAll())
	require.ErrorIs(t, err, fault.ErrRefused)
	assert.NotContains(t, err.Error(), "hidden")
	assert.Contains(t, d.ended(1)["message"], "a table that you cannot read")

	_, err = d.client.Do(procedures.AsRoot(refusing), inDB, rewriteAll())
	assert.ErrorContains(t, err, "hidden.t")
}

// Whoever may read a table sees its jobs, so the history names no other table.
func TestOnlyTheCallerIsToldWhichTableIsInTheWay(t *testing.T) {
	for _, where := range []string{"here", "on a compactor"} {
		t.Run(where, func(t *testing.T) {
			d := deploy(t)
			d.EnterAgainAs("hidden")
			if where != "here" {
				d.startCompactor()
			}
			expire := request(procedures.Builtin(), "expire_snapshots", procedures.Args{"table": "t", "older_than": time.Now().Add(time.Hour)})
			_, err := d.client.Do(procedures.AsRoot(t.Context()), inDB, expire)
			require.ErrorIs(t, err, fault.ErrRefused)
			assert.ErrorContains(t, err, "db.hidden")
			message := d.ended(1)["message"]
			assert.Contains(t, message, "another table")
			assert.NotContains(t, message, "hidden")
		})
	}
}
