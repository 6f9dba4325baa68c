//go:build sinter_quick

package stores

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
)

func requireNotBuiltIn(t *testing.T, err error, what string) {
	t.Helper()
	require.ErrorIs(t, err, fault.ErrUnsupported)
	require.NotErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, "built without GCS and Azure")
	require.ErrorContains(t, err, "make build")
	require.ErrorContains(t, err, what)
}

func TestQuickBuildRefusesCloudLocations(t *testing.T) {
	s := open(t, nil)
	for _, location := range []string{"gs://b/f", "abfs://c@account.example/f", "abfss://c@account.example/f"} {
		requireNotBuiltIn(t, Check(location), location)

		_, err := s.Read(t.Context(), location)
		requireNotBuiltIn(t, err, location)
		_, err = s.Create(t.Context(), location)
		requireNotBuiltIn(t, err, location)
		_, err = fileio.List(t.Context(), s, location, none)
		requireNotBuiltIn(t, err, location)

		failed := s.RemoveMany(t.Context(), []string{location}, 0, func() {})
		requireNotBuiltIn(t, failed[location], location)
	}
	require.NoError(t, Check("s3://b/f"))
}

func TestQuickBuildRefusesCloudProperties(t *testing.T) {
	for _, key := range []string{"gcs.oauth2.token", "adls.client-id", "adls.sas-token.account.example"} {
		_, err := New(props.New(map[string]string{key: "hush"}))
		requireNotBuiltIn(t, err, key)
		require.NotContains(t, err.Error(), "hush")
	}
}
