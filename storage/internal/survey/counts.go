package survey

import (
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Tally counts files and their bytes.
type Tally struct {
	Files, Bytes int64
	// Memory is about how many bytes it takes to plan and rewrite them, not counting their rows.
	Memory int64
}

// memoryPerFile is what the view, the planner and a rewrite hold for a file, beside its manifest entry.
const memoryPerFile = 896

func tallyOf(f *snapshot.File) Tally {
	return Tally{Files: 1, Bytes: f.Size, Memory: f.Bytes() + memoryPerFile}
}

func (t *Tally) add(other Tally) {
	t.Files += other.Files
	t.Bytes += other.Bytes
	t.Memory += other.Memory
}

// Counts describe some files of one partition.
type Counts struct {
	// Regular and Irregular are the data files that the filter picks, and Others the rest.
	// A file is regular if it is Parquet that Sinter can read, and its size is in the range of the Options.
	Regular, Irregular, Others Tally
	// LeftAlone counts those of the irregular files that Sinter cannot read, or keeps in Avro.
	LeftAlone int64
	// WellSizedAvro counts the others that are irregular only for their format.
	WellSizedAvro int64
	Deletes       Tally

	// oldest is the least sequence number of the data files.
	oldest int64
	// hash is the same for the same files, whatever their order and their manifests.
	hash uint64
}

func noFiles() Counts { return Counts{oldest: math.MaxInt64} }

// count adds a file, of which picked says whether the filter picks it.
func (c *Counts) count(f *snapshot.File, picked bool, o Options) {
	// The factors only keep the numbers of different fields from cancelling each other out.
	c.hash += xxhash.Sum64String(f.Path) * (1 + 2*uint64(f.Sequence) + uint64(f.Offset)<<33)
	if f.Kind != snapshot.Data {
		c.Deletes.add(tallyOf(f))
		return
	}

	c.oldest = min(c.oldest, f.Sequence)
	switch {
	case !picked:
		c.Others.add(tallyOf(f))
	case o.isRegular(f):
		c.Regular.add(tallyOf(f))
	default:
		c.Irregular.add(tallyOf(f))
		if o.leavesAlone(f) {
			c.LeftAlone++
		} else if o.isWellSized(f) {
			c.WellSizedAvro++
		}
	}
}

func (c *Counts) add(other Counts) {
	c.Regular.add(other.Regular)
	c.Irregular.add(other.Irregular)
	c.Others.add(other.Others)
	c.LeftAlone += other.LeftAlone
	c.WellSizedAvro += other.WellSizedAvro
	c.Deletes.add(other.Deletes)
	c.oldest = min(c.oldest, other.oldest)
	c.hash += other.hash
}

// SizeCounts count files by size. Element i has those of at most 2^i bytes that no earlier element has.
type SizeCounts = [64]int

// SizeIndex returns the element of SizeCounts that a size belongs to.
func SizeIndex(size int64) int { return bits.Len64(uint64(max(size, 1) - 1)) }
