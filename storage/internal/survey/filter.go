package survey

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Condition maps partition field ids to values. A partition meets it if it has one of them.
type Condition = map[int]any

// A Filter picks the files that may hold a match of a predicate, and whose partition meets some conditions.
type Filter struct {
	specs      partition.Specs
	files      prune.Filter
	manifests  prune.ManifestFilter
	hasWhere   bool
	conditions []Condition
}

// NewFilter returns the filter of an unbound predicate, which may be nil, and some conditions.
func NewFilter(
	schema *iceberg.Schema, specs partition.Specs, where iceberg.BooleanExpression, conditions []Condition,
) (Filter, error) {
	files, err := prune.New(schema, where)
	if err != nil {
		return Filter{}, err
	}
	manifests, err := prune.NewManifestFilter(schema, specs, where)
	if err != nil {
		return Filter{}, err
	}
	return Filter{specs: specs, files: files, manifests: manifests, hasWhere: where != nil, conditions: conditions}, nil
}

func (f Filter) picksAll() bool { return !f.hasWhere && len(f.conditions) == 0 }

// Picks reports whether the filter picks a file. A delete file is judged by its partition alone.
func (f Filter) Picks(file *snapshot.File) bool { return f.files(file) && f.meetsAll(file.Partition) }

// hasPartition reports whether the filter may pick a file of a partition.
func (f Filter) hasPartition(t partition.Tuple) bool {
	return f.Picks(&snapshot.File{Kind: snapshot.Position, Partition: t})
}

// mayBeIn reports whether a manifest may list a file of those partitions.
func (f Filter) mayBeIn(m manifest.Manifest) bool {
	spec := f.specs[m.Spec]
	if spec == nil {
		return true // Reading the manifest reports the damage.
	}
	mayHave := func(field int, want any) bool { return m.Range(spec, field).MayHave(want) }
	fails := func(c Condition) bool { return !meets(spec, c, mayHave) }
	return f.manifests.MayMatch(m) && !slices.ContainsFunc(f.conditions, fails)
}

// selection returns all files of the partitions of which the filter may pick some.
func (f Filter) selection() snapshot.Selection {
	if f.picksAll() {
		return snapshot.Selection{}
	}
	return snapshot.Selection{Partitions: f.hasPartition, Manifests: f.mayBeIn}
}

func (f Filter) meetsAll(t partition.Tuple) bool {
	has := func(field int, want any) bool { return sameValue(want, t.Values[field]) }
	fails := func(c Condition) bool { return !meets(t.Spec, c, has) }
	return !slices.ContainsFunc(f.conditions, fails)
}

// meets reports whether has holds for one of a condition's values, and the index of its field in a spec.
func meets(spec *partition.Spec, c Condition, has func(field int, want any) bool) bool {
	for i, field := range spec.Fields {
		want, ok := c[field.FieldID]
		if !ok || field.Void() {
			continue
		}
		want, err := primitive.As(field.Type, want)
		if err == nil && has(i, want) {
			return true
		}
	}
	return false
}

// sameValue compares two partition values, among which NULL equals NULL.
func sameValue(a, b any) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return primitive.Compare(a, b) == 0
}
