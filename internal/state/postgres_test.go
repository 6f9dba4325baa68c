//go:build interop

package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

func TestJobsGetTheirAccountsOnPostgres(t *testing.T) {
	db, err := openPostgres(peers.Postgres(t))
	require.NoError(t, err)
	testJobsGetTheirAccounts(t, db)
}

func TestVersion4OnPostgres(t *testing.T) {
	db, err := openPostgres(peers.Postgres(t))
	require.NoError(t, err)
	testVersion4(t, db)
}

func TestVersion5OnPostgres(t *testing.T) {
	db, err := openPostgres(peers.Postgres(t))
	require.NoError(t, err)
	testVersion5(t, db)
}

func TestSummariesOnPostgres(t *testing.T) {
	testSummaries(t, peers.Postgres(t))
}
