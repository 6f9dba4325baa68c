package kernel

import (
	"regexp"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// shortChunkWriter matches the releases of parquet-java before 1.2.9, the first of which gave no version.
var shortChunkWriter = regexp.MustCompile(`^parquet-mr( version 1\.([01]\.\d+|2\.[0-8])\b.*)?$`)

// mendChunkSizes corrects the footers of those releases, which left the header of a dictionary page out of the size
// of its chunk. They put nothing between chunks, so each really ends where the next thing begins.
func (in *input) mendChunkSizes() {
	const maxHeaderBytes = 100
	if !shortChunkWriter.MatchString(in.footer.CreatedBy) {
		return
	}

	var chunks []*meta.Column
	starts := []int64{in.footerOffset()}
	for _, g := range in.footer.Groups {
		for i := range g.Chunks {
			chunks = append(chunks, &g.Chunks[i].Column)
			starts = append(starts, g.Chunks[i].Column.Start())
		}
	}
	slices.Sort(starts)

	for _, c := range chunks {
		end := c.Start() + c.Size
		next, _ := slices.BinarySearch(starts, end)
		if next < len(starts) && starts[next]-end <= maxHeaderBytes {
			c.Size = starts[next] - c.Start()
		}
	}
}
