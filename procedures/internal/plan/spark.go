package plan

import (
	"slices"

	"github.com/sinter/sinter/storage"
)

// SparkPicks returns the data files of one partition that Spark's own planner takes with these
// options. countDeletes counts the delete files that Spark applies to a data file.
func (o Options) SparkPicks(dataFiles []*storage.File, countDeletes func(*storage.File) int) []*storage.File {
	tooManyDeletes := func(f *storage.File) bool {
		return int64(countDeletes(f)) >= o.DeleteFiles || SparkRatio(f) >= o.DeleteRatio
	}
	due, _ := split(dataFiles, func(f *storage.File) bool {
		return o.RewriteAll || o.wrongSize(f) || tooManyDeletes(f)
	})

	var picks []*storage.File
	for files := range o.bins(due) {
		if o.whyEnough(files, "data file") != "" || slices.ContainsFunc(files, tooManyDeletes) {
			picks = append(picks, files...)
		}
	}
	return picks
}

// SparkOutputs returns how many files Spark's sort makes of some data files.
func (o Options) SparkOutputs(dataFiles []*storage.File) int {
	count, _ := o.outputs(size(dataFiles))
	return count
}

// SparkRatio returns the share of a data file's rows that Spark knows to be deleted.
func SparkRatio(dataFile *storage.File) float64 {
	var deleted int64
	for _, d := range dataFile.PositionDeletes {
		if d.FileScoped {
			deleted += d.Rows
		}
	}
	return float64(min(deleted, dataFile.Rows)) / float64(max(dataFile.Rows, 1))
}
