package plan

import (
	"fmt"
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
	var earlier []Group
	rest := files.Data
	for _, tier := range tiers {
		groups := p.plan(tier, rest)
		rest = without(rest, groups)
		if limits.counted() {
			groups = slices.DeleteFunc(groups, func(g Group) bool { return g.Action == Skip })
			earlier = nil
		}
		files.assignDeleteFiles(groups, earlier)
		earlier = append(earlier, groups...)
		planned[tier] = groups
	}
	return planned
}

// WhyIdle says why a tier that runs by itself leaves the data files that are not small and have no delete files.
func (t Thresholds) WhyIdle(tier Tier) string {
	switch tier {
	case Full:
		return fmt.Sprintf("data files above %s are not small (see %s)", Bytes(t.Small), t.SmallBy)
	case Major:
		return "the data files have no delete files; COMPACT 'full' merges small ones"
	default:
		return "no data file has more than one delete file; COMPACT 'major' applies single ones"
	}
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
