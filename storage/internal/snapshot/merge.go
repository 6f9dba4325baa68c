package snapshot

import (
	"errors"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
)

// A Policy says how large manifests get, and when a commit merges small ones.
type Policy struct {
	target, minCount int64
	merge            bool
}

// ManifestPolicy reads a table's commit.manifest properties, with Java's defaults.
func ManifestPolicy(props map[string]string) (p Policy, _ error) {
	var errs [3]error
	p.target, errs[0] = setting.Int(props, table.ManifestTargetSizeBytesKey, table.ManifestTargetSizeBytesDefault, 1)
	p.minCount, errs[1] = setting.Int(props, table.ManifestMinMergeCountKey, table.ManifestMinMergeCountDefault, 0)
	p.merge, errs[2] = setting.Bool(props, table.ManifestMergeEnabledKey, true)
	return p, errors.Join(errs[:]...)
}

// toMerge returns the paths of the manifests that a commit merges: those of a
// spec and content that are under half the target, once enough have piled up.
// Larger ones are left, so that no entry is rewritten over and over.
func (p Policy) toMerge(manifests []Manifest) map[string]bool {
	small := map[bucketKey][]string{}
	for _, m := range manifests {
		if key := (bucketKey{spec: m.Spec, deletes: m.Deletes}); p.merge && m.Length < p.target/2 {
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
