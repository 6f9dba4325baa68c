//go:build interop

package queue

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/internal/test/peers"
)

func TestPostgres(t *testing.T) {
	uri := peers.Postgres(t)
	db, err := state.Open(t.Context(), uri)
	require.NoError(t, err)
	defer db.Close()
	for name, test := range cases {
		schema := strings.ReplaceAll(name, " ", "_") + "_case"
		_, err := db.ExecContext(t.Context(), "CREATE SCHEMA "+schema)
		require.NoError(t, err)
		t.Run(name, func(t *testing.T) { test(t, &site{T: t, location: uri + "&search_path=" + schema}) })
	}
}
