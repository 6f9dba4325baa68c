package snapshot

import (
	"cmp"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// A Policy says how large manifests get, and when a commit merges small ones.
type Policy struct {
	targetSize int64 // in bytes
	minCount   int64 // how many small manifests it takes to start a merge
	merge      bool
}

// ManifestPolicy reads a table's commit.manifest properties, with Java's defaults.
// Its error names every property that is invalid.
func ManifestPolicy(props map[string]string) (Policy, error) {
	size, sizeErr := setting.JavaInt(props, table.ManifestTargetSizeBytesKey, table.ManifestTargetSizeBytesDefault, 1)
	count, countErr := setting.JavaInt(props, table.ManifestMinMergeCountKey, table.ManifestMinMergeCountDefault, 0)
	merge := setting.JavaBool(props, table.ManifestMergeEnabledKey, true)
	return Policy{targetSize: size, minCount: count, merge: merge}, errors.Join(sizeErr, countErr)
}

// These bound what merging adds to the cost of a commit. Larger merges are left to rewrite_manifests.
const (
	maxMergedFiles = 5000
	maxMergedBytes = 16 << 20
	// leastMerged is how many manifests must fit into these bounds, unless the table asks for fewer.
	leastMerged = 20
)

// toMerge returns the paths of the manifests that a commit merges. Manifests under half the
// target size are merged once there are enough with the same spec and the same kind of files.
// Larger ones are left alone, so that no entry is rewritten over and over.
func (p Policy) toMerge(sources []source) map[string]bool {
	if !p.merge {
		return nil
	}
	small := map[manifestKind][]manifest.Manifest{}
	var kinds []manifestKind
	for _, s := range sources {
		if s.Length >= p.targetSize/2 {
			continue
		}
		kind := kindOf(s.Manifest.Manifest)
		if small[kind] == nil {
			kinds = append(kinds, kind)
		}
		small[kind] = append(small[kind], s.Manifest.Manifest)
	}

	merge := map[string]bool{}
	left := allowance{files: maxMergedFiles, bytes: maxMergedBytes}
	for _, kind := range kinds {
		// As in Java, the manifest that the commit adds counts too.
		if int64(len(small[kind]))+1 < p.minCount {
			continue
		}
		smallest, rest := left.spendOn(small[kind])
		if int64(len(smallest))+1 < min(p.minCount, leastMerged) {
			continue
		}
		left = rest
		for _, m := range smallest {
			merge[m.Path] = true
		}
	}
	return merge
}

// An allowance is how much a commit may still merge.
type allowance struct{ files, bytes int64 }

// spendOn sorts manifests by size, and returns as many as the allowance covers and what is left of it.
func (a allowance) spendOn(manifests []manifest.Manifest) ([]manifest.Manifest, allowance) {
	slices.SortStableFunc(manifests, func(x, y manifest.Manifest) int {
		return cmp.Compare(x.LiveFiles(), y.LiveFiles())
	})
	for i, m := range manifests {
		if m.LiveFiles() > a.files || m.Length > a.bytes {
			return manifests[:i], a
		}
		a.files -= m.LiveFiles()
		a.bytes -= max(m.Length, 0)
	}
	return manifests, a
}
