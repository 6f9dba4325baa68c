package plan

import (
	"fmt"
	"hash/crc32"
	"maps"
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
	sizes := fmt.Sprint(o.Target, o.Min, o.Max, o.OutputSpec)
	return o.Sorting.mark() + mark(sizes)
}

// mark returns the start of the label of every file that was sorted in this order.
func (s Sorting) mark() string { return mark(s.Key) }

// mark shortens a text to eight hex digits, which a label may hold.
func mark(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// wrote reports whether a sort in this order wrote f.
func (s Sorting) wrote(f *storage.File) bool { return strings.HasPrefix(f.Label, s.mark()) }

// siblings reports whether one rewrite wrote all of the files, under a label with the given prefix.
func siblings(files []*storage.File, prefix string) bool {
	for _, f := range files {
		if f.Job != files[0].Job || !strings.HasPrefix(f.Label, prefix) {
			return false
		}
	}
	return true
}

// disordered returns the data files that a sort takes for their order, beside those
// that it picked for their size or deletes.
func (p *packer) disordered(dataFiles, picked []*storage.File) map[*storage.File]bool {
	// A picked file is rewritten only if its bin is worth it.
	pickedSet := SetOf(picked)
	rewritten := map[*storage.File]bool{}
	for files := range p.bins(picked) {
		if p.whyRewrite(files) != "" {
			maps.Copy(rewritten, SetOf(files))
		}
	}
	isPicked := func(f *storage.File) bool { return pickedSet[f] }
	isRewritten := func(f *storage.File) bool { return rewritten[f] }

	if clusters := p.Sorting.Overlaps(dataFiles); clusters != nil {
		return SetOf(p.overlapping(clusters, isPicked, isRewritten))
	}

	// The files' ranges say nothing about this order, so a file is in order once a sort has written it.
	_, fine := split(dataFiles, isPicked)
	if len(fine) <= 1 && len(rewritten) == 0 {
		return nil
	}
	_, unsorted := split(fine, p.Sorting.wrote)
	return SetOf(unsorted)
}

// overlapping returns the files that a sort must take together, or nil if no cluster needs work.
// A cluster is files whose ranges overlap, and the clusters are in order. The outputs will span
// every cluster from the first that is mixed or has a picked file to the last, so all of those go.
func (p *packer) overlapping(clusters [][]*storage.File, picked, rewritten func(*storage.File) bool) []*storage.File {
	first := len(clusters)
	end := 0
	due := false
	for i, files := range clusters {
		small, fine := split(files, picked)
		// Bounds are cut short, so those of one sort's outputs may seem to overlap.
		mixed := len(fine) > 1 && !siblings(fine, p.Sorting.mark())
		if mixed || len(small) > 0 {
			first = min(first, i)
			end = i + 1
		}
		if mixed || slices.ContainsFunc(small, rewritten) {
			due = true
		}
	}
	if !due {
		return nil
	}

	files := slices.Concat(clusters[first:end]...)
	_, fine := split(files, picked)
	if len(fine) == 0 {
		return nil
	}
	if size(files) > p.GroupBytes || int64(len(files)) > p.GroupFiles {
		// Each group is sorted by itself, so sorting their outputs again would never end.
		_, unsorted := split(fine, p.Sorting.wrote)
		return unsorted
	}
	return files
}
