package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// Packing holds the options that Spark's rewrites of data files and of position deletes share.
type Packing struct {
	Target           int64  // target-file-size-bytes
	Min              int64  // min-file-size-bytes
	Max              int64  // max-file-size-bytes
	MinInputFiles    int64  // min-input-files
	RewriteAll       bool   // rewrite-all
	GroupBytes       int64  // max-file-group-size-bytes
	GroupFiles       int64  // max-file-group-input-files
	JobOrder         string // rewrite-job-order
	Concurrency      int64  // max-concurrent-file-group-rewrites
	ConcurrencyGiven bool   // false if Concurrency is Spark's default
	PartialProgress  bool   // partial-progress.enabled
	MaxCommits       int64  // partial-progress.max-commits
	MaxFailedCommits int64  // partial-progress.max-failed-commits
}

func (p Packing) checkSizes() error {
	if p.Target <= p.Min {
		return fault.Errorf(fault.ErrInvalid,
			"target-file-size-bytes (%d) must be above min-file-size-bytes (%d)", p.Target, p.Min)
	}
	if p.Target >= p.Max {
		return fault.Errorf(fault.ErrInvalid,
			"target-file-size-bytes (%d) must be below max-file-size-bytes (%d)", p.Target, p.Max)
	}
	return nil
}

func (p Packing) wrongSize(f *storage.File) bool { return f.Size < p.Min || f.Size > p.Max }

// bins cuts files, in their order, into runs that stay within the limits of one group.
func (p Packing) bins(files []*storage.File) iter.Seq[[]*storage.File] {
	return func(yield func([]*storage.File) bool) {
		for len(files) > 0 {
			n := p.binLength(files)
			if !yield(files[:n]) {
				return
			}
			files = files[n:]
		}
	}
}

// binLength returns how many of the first files fit into one group. The very first always does.
func (p Packing) binLength(files []*storage.File) int {
	bytes := files[0].Size
	for n := 1; n < len(files); n++ {
		bytes += files[n].Size
		if int64(n) >= p.GroupFiles || bytes > p.GroupBytes {
			return n
		}
	}
	return len(files)
}

// whyEnough says why a bin's count or size makes it worth rewriting. It returns "" if neither does.
func (p Packing) whyEnough(files []*storage.File, noun string) string {
	n := len(files)
	bytes := size(files)
	switch {
	case p.RewriteAll:
		return "rewrite-all is set"
	case n > 1 && int64(n) >= p.MinInputFiles:
		return fmt.Sprintf("%s reach min-input-files (%d)", Count(n, noun), p.MinInputFiles)
	case n > 1 && bytes > p.Target:
		return fmt.Sprintf("the %ss exceed target-file-size-bytes (%d) together", noun, p.Target)
	case bytes > p.Max:
		return fmt.Sprintf("the %s exceeds max-file-size-bytes (%d)", noun, p.Max)
	}
	return ""
}

// writeLimit is the size that an output may grow to: halfway from the target to the maximum.
func (p Packing) writeLimit() int64 { return p.Target + (p.Max-p.Target)/2 }

// outputs returns how many files some bytes become, and the size to aim at. It spreads
// a small remainder over the other files, if they then stay near the target.
func (p Packing) outputs(bytes int64) (count int, target int64) {
	whole := bytes / p.Target
	if whole == 0 {
		return 1, p.Target
	}
	remainder := bytes % p.Target
	stretched := bytes / whole
	nearTarget := stretched < min(scale(p.Target, 1.1), p.writeLimit())
	if remainder == 0 || (remainder <= p.Min && nearTarget) {
		return int(whole), stretched
	}
	return int(whole + 1), p.Target
}

// order sorts the groups that will run by rewrite-job-order, and moves the skipped ones behind them.
func (p Packing) order(groups []Group) {
	if p.JobOrder == "none" {
		return
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(
			cmp.Compare(a.Action, b.Action), // "skip" sorts after the other actions.
			cmp.Compare(p.rank(a), p.rank(b)),
		)
	})
}

// rank is lower for a group that rewrite-job-order runs earlier.
func (p Packing) rank(g Group) int64 {
	files := int64(len(g.DataFiles) + len(g.DeleteFiles))
	switch p.JobOrder {
	case "bytes-asc":
		return g.Bytes()
	case "bytes-desc":
		return -g.Bytes()
	case "files-asc":
		return files
	default:
		return -files
	}
}
