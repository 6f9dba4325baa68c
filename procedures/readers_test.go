package procedures

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage"
)

func TestTheWaitForAStalledQueryHasABound(t *testing.T) {
	catalog, err := storage.Open(t.Context(), storage.Config{Warehouse: t.TempDir()})
	require.NoError(t, err)
	defer func() { require.NoError(t, catalog.Close()) }()
	name := storage.Name{Namespace: "db", Table: "t"}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	require.NoError(t, catalog.CreateNamespace(t.Context(), "db"))
	require.NoError(t, catalog.CreateTable(t.Context(), name, storage.Definition{Schema: schema}))
	loaded, err := catalog.Table(t.Context(), name)
	require.NoError(t, err)

	// The query reads a snapshot that an earlier expiry has removed.
	env := Env{Catalog: catalog, OtherPins: func(context.Context) ([]storage.Pin, error) {
		return []storage.Pin{{Table: loaded.Metadata().TableUUID(), Snapshot: 7}}, nil
	}}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		warnings := env.awaitReaders(t.Context(), loaded, []int64{8})
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], "a query was still reading")
		require.Equal(t, readerPatience, time.Since(start).Truncate(time.Second))
	})
}
