package survey

import (
	"context"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A summary is what a survey needs to know of one manifest.
type summary struct {
	shares []share
	sizes  SizeCounts // of the picked data files
	// entries is above the ordinal of every live file, and live counts those files.
	entries, live int64
	// newestGlobal is the highest sequence number of an equality delete of all partitions, or 0.
	newestGlobal int64
}

// A share is the files that a manifest has of one partition.
type share struct {
	key, name string
	Counts
}

// summarize reads a manifest.
func (s *Survey) summarize(ctx context.Context, m manifest.Manifest) (*summary, error) {
	sum := &summary{}
	const unselected = -1
	positions := map[string]int{} // in shares, by partition
	err := snapshot.Scan(ctx, s.table.State.Files, s.specs, m, func(f *snapshot.File) error {
		sum.entries = int64(f.Ordinal) + 1
		sum.live++
		if f.Scope() == snapshot.Global {
			sum.newestGlobal = max(sum.newestGlobal, f.Sequence)
		}

		at, known := positions[f.Partition.Key]
		if !known {
			at = unselected
			if s.options.Filter.hasPartition(f.Partition) {
				at = len(sum.shares)
				sum.shares = append(sum.shares, share{f.Partition.Key, f.Partition.String(), noFiles()})
			}
			positions[f.Partition.Key] = at
		}
		if at == unselected {
			return nil
		}

		picked := s.options.Filter.files(f)
		sum.shares[at].count(f, picked, s.options)
		if picked && f.Kind == snapshot.Data {
			sum.sizes[SizeIndex(f.Size)]++
		}
		return nil
	})
	return sum, err
}

// summaryFormat is part of the key of each stored summary. It must change with anything that encode writes.
const summaryFormat = 2

func (s *summary) numbers() []*int64 { return []*int64{&s.entries, &s.live, &s.newestGlobal} }

func (c *Counts) numbers() []*int64 {
	numbers := []*int64{&c.LeftAlone, &c.WellSizedAvro, &c.oldest}
	for _, t := range [...]*Tally{&c.Regular, &c.Irregular, &c.Others, &c.Deletes} {
		numbers = append(numbers, &t.Files, &t.Bytes, &t.Memory)
	}
	return numbers
}

func (s *summary) encode() []byte {
	var e avro.Encoder
	for _, n := range s.numbers() {
		e.Long(*n)
	}
	for _, n := range s.sizes {
		e.Long(int64(n))
	}
	avro.Array(&e, s.shares, func(sh share) {
		e.String(sh.key)
		e.String(sh.name)
		e.Long(int64(sh.hash))
		for _, n := range sh.numbers() {
			e.Long(*n)
		}
	})
	return e.Encoded()
}

// decodeSummary returns nil unless data is a whole summary.
func decodeSummary(data []byte) *summary {
	d := avro.NewDecoder(data)
	s := &summary{}
	for _, n := range s.numbers() {
		*n = d.Varint()
	}
	for i := range s.sizes {
		s.sizes[i] = int(d.Varint())
	}
	d.Items(func() {
		var sh share
		sh.key = string(d.Blob())
		sh.name = string(d.Blob())
		sh.hash = uint64(d.Varint())
		for _, n := range sh.numbers() {
			*n = d.Varint()
		}
		s.shares = append(s.shares, sh)
	})
	if d.Err() != nil || d.More() {
		return nil
	}
	return s
}
