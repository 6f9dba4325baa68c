package plan

import (
	"slices"

	"github.com/sinter/sinter/storage"
)

// A Tier is one of the three kinds of compaction.
type Tier string

const (
	// Full merges small data files, and applies their deletes.
	Full Tier = "full"
	// Major rewrites single data files without their deleted rows.
	Major Tier = "major"
	// Minor merges the delete files of each data file into one, and rewrites no data.
	Minor Tier = "minor"
)

// Files are what a compaction chooses from.
type Files struct {
	// Data and Deletes are the files that the caller has selected.
	Data    []*storage.File
	Deletes []*storage.File
	// AllData are all of the snapshot's data files. One that is not selected may
	// share a delete file with one that is.
	AllData       []*storage.File
	FormatVersion int
}

// Tiers plans some tiers, which must be in the order full, major, minor. A data file
// goes to the first of them whose threshold it passes. There are three uses:
//
//   - COMPACT plans one tier without thresholds. Skipped groups explain every file that it leaves.
//   - maintain plans all three with only a DeleteRatio. They commit one after the other.
//   - The service plans all three with counts too. Each becomes a job of its own, which must
//     get below its threshold without the others' help. There are no skipped groups.
func Tiers(files Files, limits Thresholds, tiers ...Tier) map[Tier][]Group {
	p := tierPlanner{Thresholds: limits, files: files, alone: len(tiers) == 1}
	planned := map[Tier][]Group{}
	released := map[*storage.File]int{}
	rest := files.Data
	for _, tier := range tiers {
		groups := p.plan(tier, rest)
		rest = without(rest, groups)
		if limits.counted() {
			groups = slices.DeleteFunc(groups, func(g Group) bool { return g.Action == Skip })
			clear(released)
		}
		assignDeleteFiles(groups, released)
		planned[tier] = groups
	}
	return planned
}

// A tierPlanner is one call of Tiers. It has a method for each tier, which takes
// the selected data files that no earlier tier has taken.
type tierPlanner struct {
	Thresholds
	files Files
	// alone says that no other tier is planned, so that this one answers for every file.
	alone bool
}

func (p tierPlanner) plan(tier Tier, dataFiles []*storage.File) []Group {
	switch tier {
	case Full:
		return p.full(dataFiles)
	case Major:
		return p.major(dataFiles)
	default:
		return p.minor(dataFiles)
	}
}

// without returns the data files that some groups leave for a later tier. A file
// that no tier can rewrite is not among them, so that it is reported only once.
func without(dataFiles []*storage.File, groups []Group) []*storage.File {
	taken := map[*storage.File]bool{}
	for _, g := range groups {
		for _, f := range g.DataFiles {
			taken[f] = g.Action != Skip || f.Obstacle != ""
		}
	}
	_, rest := split(dataFiles, func(f *storage.File) bool { return taken[f] })
	return rest
}
