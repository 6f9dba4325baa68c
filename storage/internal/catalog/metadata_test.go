package catalog

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

func TestGzippedMetadataIsReadWholeOrNotAtAll(t *testing.T) {
	c := Over(&ledger{}, fileio.Local{})
	useGzip := table.NewSetPropertiesUpdate(iceberg.Properties{table.MetadataCompressionKey: "gzip"})
	next, err := c.Commit(t.Context(), create(t, c, "t"), []table.Update{useGzip})
	require.NoError(t, err)

	data, err := os.ReadFile(next.Location)
	require.NoError(t, err)
	standard, err := gzip.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	want, err := io.ReadAll(standard)
	require.NoError(t, err)
	got, err := ReadJSON(t.Context(), fileio.Local{}, next.Location)
	require.NoError(t, err)
	require.Equal(t, want, got)

	for size := range data {
		require.NoError(t, os.WriteFile(next.Location, data[:size], 0o666))
		_, err := Read(t.Context(), fileio.Local{}, next.Name, next.Location)
		require.ErrorIs(t, err, fault.ErrDamaged, "cut to %d bytes", size)
	}
}
