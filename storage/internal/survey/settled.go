package survey

import (
	"context"
	"fmt"
	"maps"

	"github.com/cespare/xxhash/v2"

	"github.com/sinter/sinter/storage/internal/avro"
)

// A partition is settled once a planner has looked at its files and found no work. The same planner
// would find none again in the same files, so the store remembers a hash of those for each such partition.

// settledKey includes the limit of a part, because a partition that is cut may have work only as a whole.
func (s *Survey) settledKey(ctx context.Context, planner string) string {
	return fmt.Sprintf("settled/%d/%d/%x", summaryFormat, Limit(ctx, s.table), xxhash.Sum64String(planner))
}

// Settled returns the partitions that have not changed since Settle was given them. planner
// must say all that the plan depends on beside the files.
func (s *Survey) Settled(ctx context.Context, planner string) []*Partition {
	hashes := s.settledHashes(ctx, planner)
	var settled []*Partition
	for _, p := range s.Partitions {
		if hashes[p.hash] && !s.hasGlobalDeletes(p) {
			settled = append(settled, p)
		}
	}
	return settled
}

func (s *Survey) settledHashes(ctx context.Context, planner string) map[uint64]bool {
	key := s.settledKey(ctx, planner)
	hashes := map[uint64]bool{}
	for d := avro.NewDecoder(s.load(ctx, key)[key]); d.More(); {
		hashes[uint64(d.Varint())] = true
	}
	return hashes
}

// Settle remembers all of the partitions in which a planner has no work.
func (s *Survey) Settle(ctx context.Context, planner string, partitions []*Partition) {
	if s.store == nil {
		return
	}
	var e avro.Encoder
	hashes := map[uint64]bool{}
	for _, p := range partitions {
		// What a delete file of all partitions calls for depends on the other partitions too.
		if !s.hasGlobalDeletes(p) {
			hashes[p.hash] = true
			e.Long(int64(p.hash))
		}
	}
	if !maps.Equal(hashes, s.settledHashes(ctx, planner)) {
		s.save(ctx, map[string][]byte{s.settledKey(ctx, planner): append([]byte{}, e.Encoded()...)})
	}
}
