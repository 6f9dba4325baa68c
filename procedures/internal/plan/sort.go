package plan

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/sinter/sinter/storage"
)

// A Sorting is the order of a sort, as far as planning needs it.
type Sorting struct {
	// Key is the same for the same order, and empty for binpack.
	Key string
	// Overlaps is storage.Snapshot.Overlaps for the order.
	Overlaps func(dataFiles []*storage.File) [][]*storage.File
}

// Label marks a call's outputs with its order and its sizes, so that a later
// call can tell that it would only write the same files again.
func (o Options) Label() string {
	return o.Sorting.mark() + mark(fmt.Sprint(o.Target, o.Min, o.Max, o.OutputSpec))
}

func (s Sorting) mark() string { return mark(s.Key) }

func mark(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// wrote reports whether a sort in this order wrote f.
func (s Sorting) wrote(f *storage.File) bool { return strings.HasPrefix(f.Label, s.mark()) }

// siblings reports whether one rewrite wrote all of files, with a label that has a prefix.
func siblings(files []*storage.File, prefix string) bool {
	return !slices.ContainsFunc(files, func(f *storage.File) bool { return f.Job != files[0].Job || !strings.HasPrefix(f.Label, prefix) })
}

// disordered returns the bases that a sort takes for their order, beside those
// that it picked for their size or deletes.
func (p *packer) disordered(dataFiles, picked []*storage.File) map[*storage.File]bool {
	rewritten := map[*storage.File]bool{}
	for files := range p.bins(picked) {
		due := p.worthRewriting(files) != ""
		for _, f := range files {
			rewritten[f] = due
		}
	}
	isPicked := func(f *storage.File) bool { _, ok := rewritten[f]; return ok }
	isRewritten := func(f *storage.File) bool { return rewritten[f] }

	var taken []*storage.File
	if clusters := p.Sorting.Overlaps(dataFiles); clusters != nil {
		taken = p.overlapping(clusters, isPicked, isRewritten)
	} else if _, fine := split(dataFiles, isPicked); len(fine) > 1 || slices.ContainsFunc(dataFiles, isRewritten) {
		// Ranges say nothing here, so a file is in order once a sort has written it.
		_, taken = split(fine, p.Sorting.wrote)
	}
	set := map[*storage.File]bool{}
	for _, f := range taken {
		set[f] = true
	}
	return set
}

// overlapping returns, if any cluster needs work, the files of all clusters from
// the first that does or has a picked file to the last: the outputs will span them.
func (p *packer) overlapping(clusters [][]*storage.File, picked, rewritten func(*storage.File) bool) []*storage.File {
	first := len(clusters)
	end := 0
	due := false
	for i, files := range clusters {
		// Bounds are cut short, so those of one sort's outputs may seem to overlap.
		small, fine := split(files, picked)
		mixed := len(fine) > 1 && !siblings(fine, p.Sorting.mark())
		if mixed || len(small) > 0 {
			first = min(first, i)
			end = i + 1
		}
		due = due || mixed || slices.ContainsFunc(small, rewritten)
	}
	if !due {
		return nil
	}
	files := slices.Concat(clusters[first:end]...)
	if !slices.ContainsFunc(files, func(f *storage.File) bool { return !picked(f) }) {
		return nil
	}
	if size(files) > p.GroupBytes || int64(len(files)) > p.GroupFiles {
		// Groups are sorted apart, so sorting their outputs again would never end.
		_, files = split(files, func(f *storage.File) bool { return picked(f) || p.Sorting.wrote(f) })
	}
	return files
}
