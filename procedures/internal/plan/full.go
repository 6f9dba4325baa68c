package plan

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/sinter/sinter/storage"
)

// full merges the small data files of each partition, converts those in Avro if that is
// wanted, and drops the delete files that apply to no data file.
func (p tierPlanner) full(dataFiles []*storage.File) []Group {
	if !p.alone {
		dataFiles, _ = split(dataFiles, func(f *storage.File) bool { return f.Size <= p.Small || p.files.converts(f) })
	}
	var b builder
	for _, files := range ByPartition(dataFiles) {
		small, large := split(b.start(Name(files[0].Partition), files), p.IsSmall)
		largeAvro, large := split(large, p.files.converts)
		switch {
		case p.FileCount > 0:
			p.mergeBySizeClass(&b, small)
			p.convert(&b, largeAvro)
		case len(largeAvro) > 0 || slices.ContainsFunc(small, p.files.converts):
			p.convert(&b, slices.Concat(small, largeAvro))
		default:
			p.mergeAll(&b, small)
		}
		p.skipLarge(&b, large)
	}
	p.dropDangling(&b)
	return b.groups
}

// merge returns the group that merges data files into files of the target size.
func (s Sizes) merge(dataFiles []*storage.File) Group {
	outputs := int(max(1, (size(dataFiles)-1)/s.Target+1))
	return Group{Action: Rewrite, DataFiles: dataFiles, Outputs: outputs, TargetSize: s.Target, MaxSize: s.Target}
}

// convert makes one group of data files, some or all of which are in Avro.
func (p tierPlanner) convert(b *builder, dataFiles []*storage.File) {
	g := p.merge(dataFiles)
	g.Counts = "data file"
	g.Reason = "; " + whyConvert
	b.add(g)
}

// mergeAll makes one group of a partition's small files, whose outputs end at the target
// size. Packing by input size instead would leave outputs that are small again, since
// tiny files shrink a lot when merged, and a second run would find work.
func (p tierPlanner) mergeAll(b *builder, small []*storage.File) {
	g := p.merge(small)
	g.Counts = "small file"
	switch {
	case g.Outputs < len(small):
		g.Reason = ", none above " + Bytes(p.Small)
		b.add(g)
	case slices.ContainsFunc(small, hasDeleteFiles):
		g.Reason = ", with deletes to apply"
		b.add(g)
	case len(small) == 1:
		b.skip(small, "a lone small file without delete files has nothing to merge with")
	default:
		b.skip(small, "merging would not lower the file count at a target of %s (see %s)", Bytes(p.Target), p.TargetBy)
	}
}

// mergeBySizeClass merges only files of a similar size. A merge then moves its bytes up
// a class, so a byte is rewritten once for each class rather than once for each merge.
func (p tierPlanner) mergeBySizeClass(b *builder, small []*storage.File) {
	classes := map[int][]*storage.File{}
	for _, f := range small {
		class := sizeClass(f.Size)
		classes[class] = append(classes[class], f)
	}
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		files := classes[class]
		if int64(len(files)) <= p.FileCount {
			continue
		}
		// A merge that leaves as many files, or repeats the last one, would be due for ever.
		g := p.merge(files)
		if g.Outputs >= len(files) || siblings(files, p.Label()) {
			continue
		}
		g.Counts = "small file"
		g.Reason = fmt.Sprintf(", each below %d MiB; a partition may have %d of that size (see %s)",
			int64(1)<<(2*class), p.FileCount, FileCount)
		b.add(g)
	}
}

// sizeClass is 0 under 1 MiB, and then 1 more for each factor of four.
func sizeClass(size int64) int { return (bits.Len64(uint64(size>>20)) + 1) / 2 }

func (p tierPlanner) skipLarge(b *builder, large []*storage.File) {
	notSmall := p.WhyIdle(Full)
	withDeletes, others := split(large, hasDeleteFiles)
	b.add(Group{
		Action:    Skip,
		DataFiles: withDeletes,
		Reason:    notSmall + "; COMPACT 'major' applies their delete files",
		Notable:   true,
	})
	b.skip(others, "%s", notSmall)
}

// dropDangling drops the delete files that apply to no data file. Below the
// threshold they go only along with a merge, which commits anyway.
func (p tierPlanner) dropDangling(b *builder) {
	merging := slices.ContainsFunc(b.groups, func(g Group) bool { return g.Action != Skip })
	for _, files := range ByPartition(dangling(p.files.Deletes)) {
		b.partition = Name(files[0].Partition)
		g := dropGroup(files)
		switch {
		case p.DeleteFileCount == 0:
		case int64(len(files)) > p.DeleteFileCount:
			g.Reason += fmt.Sprintf("; a partition may have %d (see %s)", p.DeleteFileCount, DeleteFileCount)
		case merging:
			g.Incidental = true
		default:
			continue
		}
		b.add(g)
	}
}
