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

	// An equality delete weighs more on its other data files once some have been rewritten.
	// Planning is repeated until that picks no more, so that a second call finds nothing to do.
	released := map[*storage.File]int{}
	for {
		p := packer{Options: o, filesLeft: o.MaxFiles, released: released}
		for _, files := range partitions {
			p.planPartition(Name(files[0].Partition), files)
		}
		// Rows under an older spec may belong to any partition of the current one.
		p.planPartition("(older partition specs)", older)
		if p.updateReleased() {
			continue
		}

		p.order(p.groups)
		if o.RemoveDangling {
			p.dropDangling(deleteFiles)
		}
		return p.finish()
	}
}

// A packer is one round of DataFiles.
type packer struct {
	builder
	Options
	// filesLeft is what remains of max-files-to-rewrite.
	filesLeft int64
	// released counts, for each equality delete, its data files that are to be rewritten.
	released map[*storage.File]int
}

// updateReleased raises released to what this round has planned, and reports whether that changed it.
func (p *packer) updateReleased() bool {
	changed := false
	counts := map[*storage.File]int{}
	for _, g := range p.groups {
		if g.Action == Skip {
			continue
		}
		for _, dataFile := range g.DataFiles {
			for _, d := range dataFile.DeleteFiles {
				if d.Kind != storage.EqualityDeletes {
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

// planPartition adds the groups of one partition.
func (p *packer) planPartition(name string, dataFiles []*storage.File) {
	dataFiles = p.start(name, dataFiles)
	picked, fine := split(dataFiles, p.isDue)
	var disordered map[*storage.File]bool
	if p.Sorting.Key != "" && len(fine) > 0 {
		disordered = p.disordered(dataFiles, picked)
		picked, fine = split(dataFiles, func(f *storage.File) bool { return disordered[f] || p.isDue(f) })
	}

	for files := range p.bins(picked) {
		reason := p.whyRewrite(files)
		onlyForOrder := func(f *storage.File) bool {
			return disordered[f] && (reason == "" || !p.isDue(f))
		}
		if slices.ContainsFunc(files, onlyForOrder) {
			reason = "well-sized data files overlap others, or are not known to be in this order"
		}
		if reason == "" {
			p.skipBin(files)
		} else {
			p.rewriteBin(files, reason)
		}
	}
	p.skip(fine, "the sizes are between min-file-size-bytes (%d) and max-file-size-bytes (%d), "+
		"and deletes are below delete-file-threshold and delete-ratio-threshold; rewrite-all takes every file",
		p.Min, p.Max)
}

// isDue reports whether a data file is picked whatever its order.
func (p *packer) isDue(f *storage.File) bool {
	return p.RewriteAll || p.wrongSize(f) || p.tooManyDeletes(f)
}

// tooManyDeletes reports whether a data file passes either threshold for deletes. As Spark does,
// it counts the rows of the delete files that name only this data file. It adds an equal share
// of each equality delete, whose keys may match any data file.
func (p *packer) tooManyDeletes(f *storage.File) bool {
	if int64(len(f.DeleteFiles)) >= p.DeleteFiles {
		return true
	}
	var deleted float64
	for _, d := range f.DeleteFiles {
		switch {
		case d.FileScoped:
			deleted += float64(d.Rows)
		case d.Kind == storage.EqualityDeletes:
			sharers := max(d.DataFiles-p.released[d], 1)
			deleted += float64(d.Rows) / float64(sharers)
		}
	}
	return deleted > 0 && min(deleted/float64(f.Rows), 1) >= p.DeleteRatio
}

// whyRewrite returns the reason to rewrite a bin, or "" if that is not worth it.
func (p *packer) whyRewrite(files []*storage.File) string {
	if reason := p.whyEnough(files, "data file"); reason != "" {
		if p.RewriteAll || !siblings(files, p.Label()) {
			return reason
		}
	}
	if slices.ContainsFunc(files, p.tooManyDeletes) {
		return "deletes reach delete-file-threshold or delete-ratio-threshold"
	}
	return ""
}

// rewriteBin adds a group for as many of the files as max-files-to-rewrite still allows.
func (p *packer) rewriteBin(files []*storage.File, reason string) {
	n := min(int64(len(files)), p.filesLeft)
	p.filesLeft -= n
	taken := files[:n]

	outputBytes := max(scale(size(taken), p.Growth), 1)
	outputs, target := p.outputs(outputBytes)
	if p.Growth != 1 {
		// outputBytes is then only a guess, which is no reason to stretch the target.
		target = p.Target
	}
	p.add(Group{
		Action:     Rewrite,
		DataFiles:  taken,
		Outputs:    outputs,
		TargetSize: target,
		MaxSize:    p.writeLimit(),
		Reason:     reason,
	})
	p.skip(files[n:], "max-files-to-rewrite (%d) is reached", p.MaxFiles)
}

// skipBin says why a bin is not worth rewriting.
func (p *packer) skipBin(files []*storage.File) {
	switch {
	case p.whyEnough(files, "data file") != "":
		p.skip(files, "one rewrite with these settings wrote the data files, and another would do no better; "+
			"rewrite-all takes them anyway")
	case len(files) == 1:
		p.skip(files, "a lone data file has nothing to merge with; rewrite-all or delete-file-threshold would take it")
	default:
		p.skip(files, "the group has fewer data files than min-input-files (%d)", p.MinInputFiles)
	}
}
