package plan

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage"
)

// DataFiles plans rewrite_data_files. It picks the files that Spark would, and
// those that equality deletes or, in a sort, their order call for. It leaves out
// those that it would only write again as they are.
func DataFiles(files Files, currentSpec int, o Options) []Group {
	current, older := split(files.Data, func(f *storage.File) bool { return f.Partition.Spec == currentSpec })
	partitions := ByPartition(current)

	// An equality delete weighs more on its other data files once some have been rewritten.
	// Planning is repeated until that picks no more, so that a second call finds nothing to do.
	released := make([]int, len(files.AllDeletes))
	for round := 1; ; round++ {
		p := packer{
			Options:      o,
			converts:     files.converts,
			filesLeft:    o.MaxFiles - o.FilesTaken,
			equalityRows: files.shares(released, equalityRows),
		}
		for _, dataFiles := range partitions {
			p.planPartition(Name(dataFiles[0].Partition), dataFiles)
		}
		// Rows under an older spec may belong to any partition of the current one.
		p.planPartition(OlderSpecs, older)
		if files.raiseReleased(released, p.groups) && round < mostRounds {
			continue
		}

		p.order(p.groups)
		if o.RemoveDangling {
			p.dropDangling(files.Deletes)
		}
		files.assignDeleteFiles(p.groups, nil)
		return p.groups
	}
}

// OlderSpecs stands for all partitions of the older partition specs, which DataFiles plans as one.
const OlderSpecs = "(older partition specs)"

// TakesEveryFile reports whether DataFiles picks a data file whatever its size, its deletes and its order.
func (o Options) TakesEveryFile() bool { return o.RewriteAll || o.DeleteFiles == 0 }

// LeavesRightSizes reports whether DataFiles leaves every data file from Min to Max that has no delete files.
func (o Options) LeavesRightSizes() bool { return !o.TakesEveryFile() && o.Sorting.Key == "" }

// WhyIdle says why DataFiles leaves those data files.
func (o Options) WhyIdle() string {
	return fmt.Sprintf("the sizes are between min-file-size-bytes (%d) and max-file-size-bytes (%d), "+
		"and deletes are below delete-file-threshold and delete-ratio-threshold; rewrite-all takes every file",
		o.Min, o.Max)
}

// A packer is one round of DataFiles.
type packer struct {
	builder
	Options
	converts func(*storage.File) bool
	// filesLeft is what remains of max-files-to-rewrite.
	filesLeft int64
	// equalityRows adds up a data file's shares of the rows of its equality deletes.
	equalityRows runs.Sums
}

func equalityRows(d *storage.File) int64 {
	if d.Kind != storage.EqualityDeletes {
		return 0
	}
	return d.Rows
}

// raiseReleased raises the count of each equality delete's data files that are to be rewritten
// to what some groups have, and reports whether that changed any.
func (f Files) raiseReleased(released []int, groups []Group) bool {
	changed := false
	for i, count := range f.countUsers(workedOn(groups)) {
		if f.AllDeletes[i].Kind == storage.EqualityDeletes && count > released[i] {
			released[i] = count
			changed = true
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
	p.skip(fine, "%s", p.WhyIdle())
}

// isDue reports whether a data file is picked whatever its order.
func (p *packer) isDue(f *storage.File) bool {
	return p.RewriteAll || p.wrongSize(f) || p.tooManyDeletes(f) || p.converts(f)
}

// tooManyDeletes reports whether a data file passes either threshold for deletes. As Spark does,
// it counts the rows of the delete files that name only this data file. It adds an equal share
// of each equality delete, whose keys may match any data file.
func (p *packer) tooManyDeletes(f *storage.File) bool {
	if int64(runs.Set(f.Deletes).Len()) >= p.DeleteFiles {
		return true
	}
	deleted := p.equalityRows.Over(f.Deletes)
	for _, d := range f.PositionDeletes {
		if d.FileScoped {
			deleted += float64(d.Rows)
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
	if slices.ContainsFunc(files, p.converts) {
		return whyConvert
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
