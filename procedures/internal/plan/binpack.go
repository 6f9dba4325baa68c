package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sinter/sinter/storage"
)

// BinPack picks the files that Spark's rewrite_data_files would.
func BinPack(bases, dangling []*storage.File, currentSpec int, o Options) []Group {
	p := packer{Options: o, left: o.MaxFiles}
	current, older := split(bases, func(f *storage.File) bool { return f.Partition.Spec == currentSpec })
	for _, files := range byPartition(current) {
		p.bucket(label(files[0].Partition), files)
	}
	// Rows under an older spec may belong to any partition of the current one.
	p.bucket("(older partition specs)", older)
	p.order()
	if o.RemoveDangling {
		p.dropDangling(dangling)
	}
	return p.finish()
}

type packer struct {
	builder
	Options
	left int64 // of max-files-to-rewrite
}

func (p *packer) bucket(name string, bases []*storage.File) {
	picked, fine := split(p.start(name, bases), func(f *storage.File) bool {
		return p.RewriteAll || f.Size < p.Min || f.Size > p.Max || p.tooManyDeletes(f)
	})
	for len(picked) > 0 {
		n, bytes := 1, picked[0].Size
		for ; n < len(picked) && int64(n) < p.GroupFiles && bytes+picked[n].Size <= p.GroupBytes; n++ {
			bytes += picked[n].Size
		}
		p.bin(picked[:n])
		picked = picked[n:]
	}
	p.skip(fine, "the sizes are between min-file-size-bytes (%d) and max-file-size-bytes (%d), and deletes are below delete-file-threshold and delete-ratio-threshold; rewrite-all takes every file", p.Min, p.Max)
}

// tooManyDeletes counts, as Spark does, only the rows of deltas that name one base.
func (p *packer) tooManyDeletes(f *storage.File) bool {
	var deleted int64
	for _, d := range f.Deltas {
		if d.FileScoped {
			deleted += d.Rows
		}
	}
	return int64(len(f.Deltas)) >= p.DeleteFiles || deleted > 0 && float64(min(deleted, f.Rows))/float64(f.Rows) >= p.DeleteRatio
}

func (p *packer) bin(files []*storage.File) {
	reason := p.worthRewriting(files)
	if reason == "" && len(files) == 1 {
		p.skip(files, "a lone data file has nothing to merge with; rewrite-all or delete-file-threshold would take it")
		return
	} else if reason == "" {
		p.skip(files, "the group has fewer data files than min-input-files (%d)", p.MinInputFiles)
		return
	}
	n := min(int64(len(files)), p.left)
	p.left -= n
	taken := files[:n]
	outputs, target := p.outputs(size(taken))
	p.add(Group{Action: Rewrite, Bases: taken, Outputs: outputs, TargetSize: target, MaxSize: p.writeLimit(), Reason: reason})
	p.skip(files[n:], "max-files-to-rewrite (%d) is reached", p.MaxFiles)
}

func (p *packer) worthRewriting(files []*storage.File) string {
	switch n, bytes := len(files), size(files); {
	case p.RewriteAll:
		return "rewrite-all is set"
	case n > 1 && int64(n) >= p.MinInputFiles:
		return fmt.Sprintf("%s reach min-input-files (%d)", Count(n, "data file"), p.MinInputFiles)
	case n > 1 && bytes > p.Target:
		return fmt.Sprintf("the data files exceed target-file-size-bytes (%d) together", p.Target)
	case bytes > p.Max:
		return fmt.Sprintf("the data file exceeds max-file-size-bytes (%d)", p.Max)
	case slices.ContainsFunc(files, p.tooManyDeletes):
		return "deletes reach delete-file-threshold or delete-ratio-threshold"
	}
	return ""
}

func (p *packer) writeLimit() int64 { return p.Target + (p.Max-p.Target)/2 }

// outputs spreads a small remainder over the other files, if they stay near the target.
func (p *packer) outputs(bytes int64) (count int, target int64) {
	whole, remainder := bytes/p.Target, bytes%p.Target
	switch {
	case whole == 0:
		return 1, p.Target
	case remainder <= p.Min && bytes/whole < min(scale(p.Target, 1.1), p.writeLimit()), remainder == 0:
		return int(whole), bytes / whole
	}
	return int(whole + 1), p.Target
}

// order sorts the groups that will run, and moves the skipped ones behind them.
func (p *packer) order() {
	if p.JobOrder == "none" {
		return
	}
	rank := map[string]func(Group) int64{
		"bytes-asc":  Group.Bytes,
		"bytes-desc": func(g Group) int64 { return -g.Bytes() },
		"files-asc":  func(g Group) int64 { return int64(len(g.Bases)) },
		"files-desc": func(g Group) int64 { return -int64(len(g.Bases)) },
	}[p.JobOrder]
	slices.SortStableFunc(p.groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(rank(a), rank(b)))
	})
}
