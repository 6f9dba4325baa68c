package plan

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// Sizes are the limits of a full compaction.
type Sizes struct {
	Target int64
	// TargetBy is the setting that gave Target.
	TargetBy string
	// Small is the size of the largest base that counts as small.
	Small int64
	// SmallBy is the setting that would raise Small.
	SmallBy string
}

// TierSizes reads the limits from a table's properties. A policy's target, if
// above 0, takes the place of the table's.
func TierSizes(props map[string]string, policyTarget int64) (Sizes, error) {
	target, err := targetSize(props)
	if err != nil {
		return Sizes{}, err
	}
	by := table.WriteTargetFileSizeBytesKey
	_, set := props[by]
	if policyTarget > 0 {
		target = policyTarget
		by = "the policy's target_size_mb"
		set = true
	}
	// A base at 75% of the target is never small.
	s := Sizes{Target: target, TargetBy: by, Small: target - target/4 - 1, SmallBy: by}
	limit := int64(DefaultSmallBytes)
	if set {
		limit = s.Small
	}
	limit, err = setting.Int(props, SmallFileBytes, limit, 1)
	if limit < s.Small {
		s.Small = limit
		s.SmallBy = SmallFileBytes
	}
	return s, err
}

// IsSmall reports whether a full compaction would merge a base.
func (s Sizes) IsSmall(f *storage.File) bool { return f.Obstacle == "" && f.Size <= s.Small }

// merge returns the group that merges bases into files of the target size.
func (s Sizes) merge(dataFiles []*storage.File) Group {
	outputs := int(max(1, (size(dataFiles)-1)/s.Target+1))
	return Group{Action: Rewrite, DataFiles: dataFiles, Outputs: outputs, TargetSize: s.Target, MaxSize: s.Target}
}

func targetSize(props map[string]string) (int64, error) {
	return setting.Int(props, table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault, 1)
}

// Major rewrites each base that has deltas.
func Major(dataFiles []*storage.File) []Group {
	var b builder
	for _, files := range ByPartition(dataFiles) {
		with, without := split(b.start(Name(files[0].Partition), files), hasDeleteFiles)
		b.add(Group{Action: RewriteEach, DataFiles: with, Outputs: len(with), Reason: "these data files have deltas"})
		b.skip(without, "the data files have no deltas; COMPACT 'full' merges small ones")
	}
	return b.finish()
}

// Full merges the small bases of each partition, and drops dangling deltas.
//
// A partition is one group whose outputs end at the target size. Packing by
// input size instead would leave outputs that are small again, since tiny files
// shrink a lot when merged, and a second run would find work.
func Full(dataFiles, deleteFiles []*storage.File, sizes Sizes) []Group {
	var b builder
	for _, files := range ByPartition(dataFiles) {
		small, big := split(b.start(Name(files[0].Partition), files), sizes.IsSmall)
		merge := sizes.merge(small)
		switch {
		case merge.Outputs < len(small):
			merge.Reason = fmt.Sprintf("%s of at most %d bytes", Count(len(small), "small data file"), sizes.Small)
			b.add(merge)
		case slices.ContainsFunc(small, hasDeleteFiles):
			merge.Reason = "small data files have deltas"
			b.add(merge)
		case len(small) == 1:
			b.skip(small, "a lone small data file without deltas has nothing to merge with")
		default:
			b.skip(small, "merging would not lower the file count at a target of %d bytes (see %s)", sizes.Target, sizes.TargetBy)
		}
		notSmall := fmt.Sprintf("data files above %d bytes are not small (see %s)", sizes.Small, sizes.SmallBy)
		with, without := split(big, hasDeleteFiles)
		b.add(Group{Action: Skip, DataFiles: with, Reason: notSmall + "; COMPACT 'major' applies their deltas", Notable: true})
		b.skip(without, "%s", notSmall)
	}
	b.dropDangling(deleteFiles)
	return b.finish()
}
