package plan

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASummaryAddsUpThePartitions(t *testing.T) {
	small := func(partition string, files int) Outline {
		return Outline{Partition: partition, DataFiles: files, Counts: "small file", Reason: ", none above 1 MiB"}
	}
	groups := []Outline{{Partition: "a", Reason: "the data is encrypted"}, small("b", 20), small("c", 10)}
	require.Equal(t, "20 small files, none above 1 MiB", groups[1].Why())
	require.Equal(t, "30 small files in 2 partitions, none above 1 MiB. Elsewhere, the data is encrypted", Summarize(groups))
}
