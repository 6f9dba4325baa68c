package kernel

import (
	"github.com/parquet-go/parquet-go/format"
)

// docs/kernel.md gives the reasons for these thresholds.
const (
	// A clean row group is spliced from spliceRows, or from spliceBytes.
	spliceRows  = 100_000
	spliceBytes = 32 << 20
	// A clean page is copied from copyBytes, or from half the page row limit.
	copyBytes = 8 << 10
	// Unless the table sets their size, row groups end once they have both
	// groupRows and groupBytes.
	groupRows  = 250_000
	groupBytes = 8 << 20
	// maxGroupRows bounds row groups of rows that take next to no space.
	maxGroupRows = 8 << 20

	// WholeBytes is the size up to which an input is read at once.
	WholeBytes = 4 << 20
	// scratchBytes is about what a thread holds to work on a column.
	scratchBytes = 8 << 20
	// chunkBytes is about what a chunk's metadata takes in memory.
	chunkBytes = 640
)

// sizes are a job's limits, in bytes unless they say otherwise. Half of its
// share of the budget is for units in flight; the rest is for the unit being
// planned, the inputs opened ahead, and the threads' scratch space.
type sizes struct {
	total       int64 // of the inputs
	reservation int64
	inFlight    int64
	// unitMemory limits the cost of a unit, and unitBytes the input it takes.
	unitMemory, unitBytes int64
	// spliceBytes is the largest row group that may be spliced.
	spliceBytes int64
	whole       int64
	// lookahead counts inputs, queue units, and threads those of one unit.
	lookahead, queue, threads int
}

func newSizes(job *Job, columns int) sizes {
	var s sizes
	var rows int64
	for i := range job.Inputs {
		s.total += job.Inputs[i].Size
		rows += job.Inputs[i].Rows
	}
	// No job takes more than half, so that small ones can run beside a big one.
	share := max(job.Budget.Reservable()/2, 64<<10)
	threads := job.Budget.Threads()
	s.inFlight = share / 2
	s.unitMemory = share / 4
	s.whole = min(WholeBytes, share/32)
	s.lookahead = int(min(max(share/8/max(s.whole, TailBytes), 1), int64(4*threads), 32))
	s.threads = min(threads, columns)
	s.queue = 1 + threads/columns

	group := int64(job.Options.groupBytes.n)
	s.unitBytes = group
	s.spliceBytes = min(group+group/4, s.inFlight)
	if job.TargetSize > 0 && s.total > max(job.TargetSize, job.MaxSize) {
		// A file ends with a row group, so its size is as coarse as they are.
		s.unitBytes = min(s.unitBytes, max(job.TargetSize/4, 1))
		s.spliceBytes = min(s.spliceBytes, job.TargetSize/2)
	}

	growth := 1.0
	if job.Options.compressor.CompressionCodec() == format.Uncompressed {
		growth = 8
	}
	need := (1+growth)*float64(s.total) + float64(len(job.Inputs)*columns*chunkBytes) + rowBytes*float64(rows)
	need += min(float64(threads*scratchBytes), 16*need)
	s.reservation = int64(max(min(need, float64(share)), 0))
	return s
}

// rowBytes allows for what a row costs beyond its input: its lineage, and its
// hash if there is a bloom filter.
const rowBytes = 16
