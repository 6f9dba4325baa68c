package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/sinter/sinter/storage"
)

// Packing are the options that Spark's rewrites of data files and of position
// deletes share.
type Packing struct {
	Target, Min, Max int64
	MinInputFiles    int64
	RewriteAll       bool
	GroupBytes       int64
	GroupFiles       int64
	JobOrder         string
	Concurrency      int64
	ConcurrencyGiven bool
	PartialProgress  bool
	MaxCommits       int64
	MaxFailedCommits int64
}

func (p Packing) wrongSize(f *storage.File) bool { return f.Size < p.Min || f.Size > p.Max }

// bins fills one group after another, in the order of the files.
func (p Packing) bins(files []*storage.File) iter.Seq[[]*storage.File] {
	return func(yield func([]*storage.File) bool) {
		for len(files) > 0 {
			n := 1
			bytes := files[0].Size
			for ; n < len(files) && int64(n) < p.GroupFiles && bytes+files[n].Size <= p.GroupBytes; n++ {
				bytes += files[n].Size
			}
			if !yield(files[:n]) {
				return
			}
			files = files[n:]
		}
	}
}

// enough says why a group's count or size makes it worth rewriting, or is empty.
func (p Packing) enough(files []*storage.File, noun string) string {
	switch n, bytes := len(files), size(files); {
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

func (p Packing) writeLimit() int64 { return p.Target + (p.Max-p.Target)/2 }

// outputs spreads a small remainder over the other files, if they stay near the target.
func (p Packing) outputs(bytes int64) (count int, target int64) {
	whole := bytes / p.Target
	remainder := bytes % p.Target
	switch {
	case whole == 0:
		return 1, p.Target
	case remainder <= p.Min && bytes/whole < min(scale(p.Target, 1.1), p.writeLimit()), remainder == 0:
		return int(whole), bytes / whole
	}
	return int(whole + 1), p.Target
}

// order sorts the groups that will run, and moves the skipped ones behind them.
func (p Packing) order(groups []Group) {
	if p.JobOrder == "none" {
		return
	}
	files := func(g Group) int64 { return int64(len(g.DataFiles) + len(g.DeleteFiles)) }
	rank := map[string]func(Group) int64{
		"bytes-asc":  Group.Bytes,
		"bytes-desc": func(g Group) int64 { return -g.Bytes() },
		"files-asc":  files,
		"files-desc": func(g Group) int64 { return -files(g) },
	}[p.JobOrder]
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(rank(a), rank(b)))
	})
}
