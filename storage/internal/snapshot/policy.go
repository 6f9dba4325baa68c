package snapshot

import (
	"errors"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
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
	size, sizeErr := setting.Int(props, table.ManifestTargetSizeBytesKey, table.ManifestTargetSizeBytesDefault, 1)
	count, countErr := setting.Int(props, table.ManifestMinMergeCountKey, table.ManifestMinMergeCountDefault, 0)
	merge, mergeErr := setting.Bool(props, table.ManifestMergeEnabledKey, true)
	return Policy{targetSize: size, minCount: count, merge: merge}, errors.Join(sizeErr, countErr, mergeErr)
}

// toMerge returns the paths of the manifests that a commit merges. Manifests under half the
// target size are merged once there are enough with the same spec and the same kind of files.
// Larger ones are left alone, so that no entry is rewritten over and over.
func (p Policy) toMerge(manifests []Manifest) map[string]bool {
	if !p.merge {
		return nil
	}
	small := map[bucketKey][]string{}
	for _, m := range manifests {
		if m.Length < p.targetSize/2 {
			key := bucketKey{spec: m.Spec, deletes: m.Deletes}
			small[key] = append(small[key], m.Path)
		}
	}

	merge := map[string]bool{}
	for _, paths := range small {
		// As in Java, the manifest that the commit adds counts too.
		if int64(len(paths))+1 >= p.minCount {
			for _, path := range paths {
				merge[path] = true
			}
		}
	}
	return merge
}
