//go:build interop

package accounts_test

import (
	"testing"

	"github.com/sinter/sinter/internal/test/peers"
)

func TestStoreOnPostgres(t *testing.T) { testStore(t, peers.Postgres(t)) }
