package plan

import (
	"slices"

	"github.com/sinter/sinter/storage"
)

// BinPack picks the files that Spark's rewrite_data_files would.
func BinPack(bases, deltas []*storage.File, currentSpec int, o Options) []Group {
	p := packer{Options: o, left: o.MaxFiles}
	current, older := split(bases, func(f *storage.File) bool { return f.Partition.Spec == currentSpec })
	for _, files := range byPartition(current) {
		p.bucket(label(files[0].Partition), files)
	}
	// Rows under an older spec may belong to any partition of the current one.
	p.bucket("(older partition specs)", older)
	p.order(p.groups)
	if o.RemoveDangling {
		p.dropDangling(deltas)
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
		return p.RewriteAll || p.wrongSize(f) || p.tooManyDeletes(f)
	})
	for files := range p.bins(picked) {
		p.bin(files)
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
	if reason := p.enough(files, "data file"); reason != "" || !slices.ContainsFunc(files, p.tooManyDeletes) {
		return reason
	}
	return "deletes reach delete-file-threshold or delete-ratio-threshold"
}
