package catalog

import (
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/fileio"
)

type bulk int

func (b bulk) size() int { return int(b) }

func TestCacheKeepsWhatFits(t *testing.T) {
	c := NewCache[string, bulk]()
	c.Add("a", cachedBytes/2)
	c.Add("b", cachedBytes/2)
	c.Add("a", cachedBytes/2)
	require.Equal(t, []string{"b", "a"}, c.versions.Keys())
	c.Add("c", 1)
	require.Equal(t, []string{"a", "c"}, c.versions.Keys())
	c.Add("d", 2*cachedBytes)
	require.Equal(t, []string{"d"}, c.versions.Keys())
}

func TestStateIsAsLargeAsItsText(t *testing.T) {
	c := Over(&ledger{}, fileio.Local{})
	base := create(t, c, "t")
	long := iceberg.Properties{"k": strings.Repeat("v", 10_000)}
	next, err := c.Commit(t.Context(), base, []table.Update{table.NewSetPropertiesUpdate(long)})
	require.NoError(t, err)
	text, err := ReadJSON(t.Context(), fileio.Local{}, next.Location)
	require.NoError(t, err)
	require.InEpsilon(t, len(text), next.size(), 0.05)
}
