package plan

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// ParseRatio reads DeltaRatio, under the given name.
func ParseRatio(props map[string]string, key string) (float64, error) {
	ratio, err := setting.Ratio(props, key, DefaultRatio)
	if err != nil || ratio == 1 {
		return 0, fault.Errorf(fault.ErrInvalid, "%s is %q; it must lie strictly between 0 and 1", key, props[key])
	}
	return ratio, nil
}

// heavy reports whether a base's deltas pass a share of its bytes or of its rows.
// A shared delta counts in equal parts for each of its bases that has not released it.
func heavy(dataFile *storage.File, ratio float64, released map[*storage.File]int) bool {
	var bytes, rows float64
	for _, d := range dataFile.DeleteFiles {
		bytes += float64(d.Size) / float64(d.DataFiles-released[d])
		rows += float64(d.Rows) / float64(d.DataFiles-released[d])
	}
	return bytes/float64(dataFile.Size) > ratio || rows/float64(dataFile.Rows) > ratio
}

// Needs gives each base the one tier that it needs: full if it is small, major
// if it is large and its deltas are heavy, and else minor. They are to commit in
// that order.
func Needs(dataFiles, deleteFiles []*storage.File, sizes Sizes, ratio float64, formatVersion int) (full, major, minor []Group) {
	small, large := split(dataFiles, func(f *storage.File) bool { return f.Size <= sizes.Small })
	marked, _ := split(large, func(f *storage.File) bool { return heavy(f, ratio, nil) })
	full = Full(small, deleteFiles, sizes)
	major = Major(marked)
	rewritten := map[*storage.File]bool{}
	for _, g := range slices.Concat(full, major) {
		for _, dataFile := range g.DataFiles {
			rewritten[dataFile] = g.Action != Skip
		}
	}
	for i, g := range major {
		if g.Action != Skip {
			major[i].Reason = fmt.Sprintf("the deltas of large data files pass %s (%g)", DeleteFileRatio, ratio)
		}
	}
	// Rewritten bases are planned along, since they too let go of shared deltas.
	for _, g := range Minor(dataFiles, dataFiles, formatVersion) {
		g.DataFiles, _ = split(g.DataFiles, func(f *storage.File) bool { return !rewritten[f] })
		if len(g.DataFiles) > 0 {
			g.Outputs = min(g.Outputs, len(g.DataFiles))
			g.Notable = false
			minor = append(minor, g)
		}
	}
	b := builder{groups: slices.Concat(full, major, minor)}
	for i := range b.groups {
		if len(b.groups[i].DataFiles) > 0 {
			b.groups[i].DeleteFiles = nil
		}
	}
	all := b.finish()
	return all[:len(full)], all[len(full) : len(full)+len(major)], all[len(full)+len(major):]
}
