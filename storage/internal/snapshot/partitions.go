package snapshot

import (
	"slices"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A PartitionSet is some partitions, of any specs. Its zero value is empty.
type PartitionSet struct {
	keys   map[string]bool
	bySpec map[int][]partition.Tuple
}

// Add adds a partition, unless the set has it.
func (s *PartitionSet) Add(t partition.Tuple) {
	if s.Has(t) {
		return
	}
	if s.keys == nil {
		s.keys = map[string]bool{}
		s.bySpec = map[int][]partition.Tuple{}
	}
	s.keys[t.Key] = true
	s.bySpec[t.Spec.ID] = append(s.bySpec[t.Spec.ID], t)
}

// Has reports whether the set has a partition.
func (s *PartitionSet) Has(t partition.Tuple) bool { return s.keys[t.Key] }

// AllOfSpec reports whether the set has some partitions, and they all have the spec with an id.
func (s *PartitionSet) AllOfSpec(id int) bool { return len(s.bySpec) == 1 && s.bySpec[id] != nil }

// MayBeIn reports whether a manifest's ranges leave room for a file of one of the partitions.
func (s *PartitionSet) MayBeIn(m manifest.Manifest) bool {
	partitions := s.bySpec[m.Spec]
	if len(partitions) == 0 {
		return false
	}
	spec := partitions[0].Spec
	ranges := make([]manifest.Range, len(spec.Fields))
	for i := range ranges {
		ranges[i] = m.Range(spec, i)
	}
	return slices.ContainsFunc(partitions, func(t partition.Tuple) bool {
		for i, r := range ranges {
			if !r.MayHave(t.Values[i]) {
				return false
			}
		}
		return true
	})
}
