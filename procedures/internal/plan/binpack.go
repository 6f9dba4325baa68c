package plan

import (
	"slices"

	"github.com/sinter/sinter/storage"
)

// DataFiles plans rewrite_data_files. It picks the files that Spark would, and
// those that equality deletes or, in a sort, their order call for. It leaves out
// those that it would only write again as they are.
func DataFiles(dataFiles, deleteFiles []*storage.File, currentSpec int, o Options) []Group {
	current, older := split(dataFiles, func(f *storage.File) bool { return f.Partition.Spec == currentSpec })
	partitions := ByPartition(current)
	released := map[*storage.File]int{}
	for {
		p := packer{Options: o, left: o.MaxFiles, released: released}
		for _, files := range partitions {
			p.bucket(Name(files[0].Partition), files)
		}
		// Rows under an older spec may belong to any partition of the current one.
		p.bucket("(older partition specs)", older)
		if p.release() {
			continue
		}
		p.order(p.groups)
		if o.RemoveDangling {
			p.dropDangling(deleteFiles)
		}
		return p.finish()
	}
}

type packer struct {
	builder
	Options
	left int64 // of max-files-to-rewrite
	// released counts, for each equality delete, its bases that are to be rewritten.
	released map[*storage.File]int
}

// release updates released, and reports whether that changed it. An equality
// delete then weighs more on its other bases, as the next call would find.
func (p *packer) release() (changed bool) {
	counts := map[*storage.File]int{}
	for _, g := range p.groups {
		for _, dataFile := range g.DataFiles {
			for _, d := range dataFile.DeleteFiles {
				if g.Action == Skip || d.Kind != storage.EqualityDeletes {
					continue
				}
				counts[d]++
				if counts[d] > p.released[d] {
					p.released[d] = counts[d]
					changed = true
				}
			}
		}
	}
	return changed
}

func (p *packer) bucket(name string, dataFiles []*storage.File) {
	dataFiles = p.start(name, dataFiles)
	due := func(f *storage.File) bool { return p.RewriteAll || p.wrongSize(f) || p.tooManyDeletes(f) }
	picked, fine := split(dataFiles, due)
	var disordered map[*storage.File]bool
	if p.Sorting.Key != "" && len(fine) > 0 {
		disordered = p.disordered(dataFiles, picked)
		picked, fine = split(dataFiles, func(f *storage.File) bool { return disordered[f] || due(f) })
	}
	for files := range p.bins(picked) {
		reason := p.worthRewriting(files)
		if slices.ContainsFunc(files, func(f *storage.File) bool { return disordered[f] && (reason == "" || !due(f)) }) {
			reason = "well-sized data files overlap others, or are not known to be in this order"
		}
		p.bin(files, reason)
	}
	p.skip(fine, "the sizes are between min-file-size-bytes (%d) and max-file-size-bytes (%d), and deletes are below delete-file-threshold and delete-ratio-threshold; rewrite-all takes every file", p.Min, p.Max)
}

// tooManyDeletes counts the rows of deltas that name one base, as Spark does, and
// also an equal share of each equality delete, whose keys may match any base.
func (p *packer) tooManyDeletes(f *storage.File) bool {
	var deleted float64
	for _, d := range f.DeleteFiles {
		if d.FileScoped {
			deleted += float64(d.Rows)
		} else if d.Kind == storage.EqualityDeletes {
			deleted += float64(d.Rows) / float64(max(d.DataFiles-p.released[d], 1))
		}
	}
	return int64(len(f.DeleteFiles)) >= p.DeleteFiles || deleted > 0 && min(deleted/float64(f.Rows), 1) >= p.DeleteRatio
}

func (p *packer) bin(files []*storage.File, reason string) {
	switch {
	case reason != "":
		n := min(int64(len(files)), p.left)
		p.left -= n
		taken := files[:n]
		outputs, target := p.outputs(max(scale(size(taken), p.Growth), 1))
		if p.Growth != 1 {
			target = p.Target // A guess is no reason to stretch it.
		}
		p.add(Group{Action: Rewrite, DataFiles: taken, Outputs: outputs, TargetSize: target, MaxSize: p.writeLimit(), Reason: reason})
		p.skip(files[n:], "max-files-to-rewrite (%d) is reached", p.MaxFiles)
	case p.enough(files, "data file") != "":
		p.skip(files, "one rewrite with these settings wrote the data files, and another would do no better; rewrite-all takes them anyway")
	case len(files) == 1:
		p.skip(files, "a lone data file has nothing to merge with; rewrite-all or delete-file-threshold would take it")
	default:
		p.skip(files, "the group has fewer data files than min-input-files (%d)", p.MinInputFiles)
	}
}

func (p *packer) worthRewriting(files []*storage.File) string {
	if reason := p.enough(files, "data file"); reason != "" && (p.RewriteAll || !siblings(files, p.Label())) {
		return reason
	}
	if slices.ContainsFunc(files, p.tooManyDeletes) {
		return "deletes reach delete-file-threshold or delete-ratio-threshold"
	}
	return ""
}
