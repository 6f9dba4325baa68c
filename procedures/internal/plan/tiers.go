package plan

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// SmallFileBytes is the table property that says which bases a full compaction merges.
const SmallFileBytes = "sinter.compaction.full.small-file-bytes"

const defaultSmallBytes = 128 << 20

// Sizes are the limits of a full compaction.
type Sizes struct {
	Target int64
	// Small is the size of the largest base that counts as small.
	Small int64
	// SmallBy is the property that would raise Small.
	SmallBy string
}

// TierSizes reads the limits from a table's properties.
func TierSizes(props map[string]string) (Sizes, error) {
	target, err := targetSize(props)
	if err != nil {
		return Sizes{}, err
	}
	// A base at 75% of the target is never small.
	s := Sizes{Target: target, Small: target - target/4 - 1, SmallBy: table.WriteTargetFileSizeBytesKey}
	limit := int64(defaultSmallBytes)
	if _, set := props[table.WriteTargetFileSizeBytesKey]; set {
		limit = s.Small
	}
	if limit, err = setting.Int(props, SmallFileBytes, limit, 1); limit < s.Small {
		s.Small, s.SmallBy = limit, SmallFileBytes
	}
	return s, err
}

func targetSize(props map[string]string) (int64, error) {
	return setting.Int(props, table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault, 1)
}

// Major rewrites each base that has deltas.
func Major(bases []*storage.File) []Group {
	var b builder
	for _, files := range byPartition(bases) {
		with, without := split(b.start(label(files[0].Partition), files), hasDeltas)
		b.add(Group{Action: RewriteEach, Bases: with, Outputs: len(with), Reason: "these data files have deltas"})
		b.skip(without, "the data files have no deltas; COMPACT 'full' merges small ones")
	}
	return b.finish()
}

// Full merges the small bases of each partition, and drops dangling deltas.
//
// A partition is one group whose outputs end at the target size. Packing by
// input size instead would leave outputs that are small again, since tiny files
// shrink a lot when merged, and a second run would find work.
func Full(bases, deltas []*storage.File, sizes Sizes) []Group {
	var b builder
	for _, files := range byPartition(bases) {
		small, big := split(b.start(label(files[0].Partition), files), func(f *storage.File) bool { return f.Size <= sizes.Small })
		outputs := int(max(1, (size(small)-1)/sizes.Target+1))
		merge := Group{Action: Rewrite, Bases: small, Outputs: outputs, TargetSize: sizes.Target, MaxSize: sizes.Target}
		switch {
		case outputs < len(small):
			merge.Reason = fmt.Sprintf("%s of at most %d bytes", Count(len(small), "small data file"), sizes.Small)
			b.add(merge)
		case slices.ContainsFunc(small, hasDeltas):
			merge.Reason = "small data files have deltas"
			b.add(merge)
		case len(small) == 1:
			b.skip(small, "a lone small data file without deltas has nothing to merge with")
		default:
			b.skip(small, "merging would not lower the file count at %s = %d", table.WriteTargetFileSizeBytesKey, sizes.Target)
		}
		notSmall := fmt.Sprintf("data files above %d bytes are not small (see %s)", sizes.Small, sizes.SmallBy)
		with, without := split(big, hasDeltas)
		b.add(Group{Action: Skip, Bases: with, Reason: notSmall + "; COMPACT 'major' applies their deltas", Notable: true})
		b.skip(without, "%s", notSmall)
	}
	b.dropDangling(deltas)
	return b.finish()
}
