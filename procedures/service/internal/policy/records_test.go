package policy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/storage"
)

func TestAWriteUndoesNoOther(t *testing.T) {
	ctx := t.Context()
	name := storage.Name{Namespace: "db", Table: "t"}
	db, err := state.Open(ctx, t.TempDir())
	require.NoError(t, err)
	defer db.Close()
	store := Store{db}

	checked, err := store.Records(ctx)
	require.NoError(t, err)
	checked.Of(name).Version = "stale"
	raced := false
	require.NoError(t, store.Amend(ctx, name, func(r *Record) {
		r.Paused = "damaged"
		if !raced {
			raced = true
			require.NoError(t, store.Amend(ctx, name, func(r *Record) { r.Version = "fresh" }))
		}
	}))
	overtaken, err := store.Save(ctx, checked)
	require.NoError(t, err)
	require.Equal(t, 1, overtaken)

	r, err := store.Record(ctx, name)
	require.NoError(t, err)
	require.Equal(t, [2]string{"fresh", "damaged"}, [2]string{r.Version, r.Paused})
}
