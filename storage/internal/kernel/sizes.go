package kernel

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// docs/internals/kernel.md gives the reasons for these thresholds.
const (
	// A row group without deletes is spliced if it has minSpliceRows or minSpliceBytes.
	minSpliceRows  = 100_000
	minSpliceBytes = 32 << 20
	// A page without deletes is copied if it has minCopyBytes, or half the page row limit.
	minCopyBytes = 8 << 10
	// Unless the table sets their size, row groups end once they have both enoughGroupRows and enoughGroupBytes.
	enoughGroupRows  = 250_000
	enoughGroupBytes = 8 << 20
	// A unit that fills its memory with less than minChunkBytes of input for each column is only a part of a row group.
	minChunkBytes = 32 << 10
	// maxGroupRows limits a row group whose rows take next to no space.
	maxGroupRows = 8 << 20
	// minGroupsPerFile applies to a job that makes several files. A file can end only with a row group, so it needs
	// several to come near the target size.
	minGroupsPerFile = 4

	// WholeBytes is the size up to which a rewrite reads an input at once.
	WholeBytes = 4 << 20
	// A job of one input with at most tinyBytes takes less time than starting a pipeline would save.
	tinyBytes = 16 << 10

	// maxOpenPerUnit limits the files that a unit keeps open.
	maxOpenPerUnit = 64
)

// These are estimates of memory.
const (
	// scratchBytes is what a thread holds to work on a column.
	scratchBytes = 8 << 20
	// openInputBytes is what an open input takes beyond its bytes and its chunks.
	openInputBytes = 1536
	// chunkBytes is what a chunk's metadata takes.
	chunkBytes = 640
	// rowBytes is what a row costs beyond its input: its lineage, and its hash if there is a bloom filter.
	rowBytes = 16
	// minJobBytes is what a job works with, however small the budget is.
	minJobBytes = 64 << 10
)

// sizes are the limits of a rewrite. Half of its share of the budget is for the units in flight, which are being built
// or written. The rest is for the unit being planned, the inputs opened ahead, and the threads' scratch space.
type sizes struct {
	total       int64 // the size of all inputs
	reservation int64 // the memory that the job takes from the budget
	inFlight    int64 // the most memory that the units in flight may cost together
	unitMemory  int64 // the most memory that one unit may cost

	unitBytes      int64 // the most input that one unit may take
	maxSpliceBytes int64 // the size of the largest row group that may be spliced
	wholeBytes     int64 // the size up to which an input is read at once

	lookahead int // how many inputs are opened ahead of the planner
	queue     int // how many units may wait for the sink
	threads   int // how many threads build one unit

	tiny bool // whether the job does without a pipeline
}

func newSizes(job *Job, columns int) sizes {
	const (
		lookaheadPerThread = 4
		maxLookahead       = 32
	)
	var s sizes
	for i := range job.Inputs {
		s.total += job.Inputs[i].Size
	}

	// No job takes more than half of the budget, so that small ones can run beside a large one.
	share := max(job.Budget.Reservable()/2, minJobBytes)
	s.reservation = int64(max(min(neededMemory(job, s.total, columns), float64(share)), 0))
	s.inFlight = share / 2
	s.unitMemory = share / 4
	s.wholeBytes = min(WholeBytes, share/32)

	// An eighth of the share is for the inputs that are opened ahead.
	threads := job.Budget.Threads()
	inputBytes := max(s.wholeBytes, TailBytes) + int64(columns)*chunkBytes
	affordable := max(share/8/inputBytes, 1)
	s.lookahead = int(min(affordable, int64(lookaheadPerThread*threads), maxLookahead))
	if slices.ContainsFunc(job.Inputs, func(src Source) bool { return src.Avro && src.Size > WholeBytes }) {
		s.lookahead = min(s.lookahead, threads) // Each also holds a temporary file of about its size.
	}
	// With fewer columns than threads, it takes several units at once to keep them all busy.
	s.threads = min(threads, columns)
	s.queue = 1 + threads/columns
	s.tiny = len(job.Inputs) == 1 && s.total <= tinyBytes
	if s.tiny {
		s.threads = 1
	}

	group := int64(job.Options.groupBytes.n)
	s.unitBytes = group
	s.maxSpliceBytes = min(group+group/4, s.inFlight)
	severalFiles := job.TargetSize > 0 && s.total > max(job.TargetSize, job.MaxSize)
	if severalFiles {
		s.unitBytes = min(s.unitBytes, max(job.TargetSize/minGroupsPerFile, 1))
		s.maxSpliceBytes = min(s.maxSpliceBytes, job.TargetSize/2)
	}
	return s
}

// neededMemory estimates what a job with so many input bytes would hold if all of it were in flight at once.
func neededMemory(job *Job, inputBytes int64, columns int) float64 {
	var rows int64
	for i := range job.Inputs {
		rows += job.Inputs[i].Rows
	}

	// growth is the ratio of output to input bytes.
	growth := 1.0
	if job.Options.compressor.CompressionCodec() == format.Uncompressed {
		growth = 8
	}
	need := (1 + growth) * float64(inputBytes)
	need += float64(len(job.Inputs) * (openInputBytes + columns*chunkBytes))
	need += rowBytes * float64(rows)

	// A tiny job cannot fill the threads' scratch space.
	scratch := min(float64(job.Budget.Threads()*scratchBytes), 16*need)
	return need + scratch
}
