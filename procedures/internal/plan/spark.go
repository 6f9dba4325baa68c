package plan

import (
	"slices"

	"github.com/sinter/sinter/storage"
)

// SparkPicks returns the bases of one partition that Spark's own planner takes
// with these options. deltas counts the delete files that Spark applies to a base.
func (o Options) SparkPicks(dataFiles []*storage.File, deleteFiles func(*storage.File) int) (picks []*storage.File) {
	deleted := func(f *storage.File) bool {
		return int64(deleteFiles(f)) >= o.DeleteFiles || SparkRatio(f) >= o.DeleteRatio
	}
	due, _ := split(dataFiles, func(f *storage.File) bool { return o.RewriteAll || o.wrongSize(f) || deleted(f) })
	for files := range o.bins(due) {
		if o.enough(files, "data file") != "" || slices.ContainsFunc(files, deleted) {
			picks = append(picks, files...)
		}
	}
	return picks
}

// SparkRatio returns the share of a base's rows that Spark knows to be deleted.
func SparkRatio(dataFile *storage.File) float64 {
	var deleted int64
	for _, d := range dataFile.DeleteFiles {
		if d.FileScoped {
			deleted += d.Rows
		}
	}
	return float64(min(deleted, dataFile.Rows)) / float64(max(dataFile.Rows, 1))
}
