package plan

import (
	"fmt"

	"github.com/sinter/sinter/storage"
)

// major rewrites each data file whose delete files pass the ratio.
func (p tierPlanner) major(dataFiles []*storage.File) []Group {
	reason := ", with deletes to apply"
	if p.DeleteRatio > 0 {
		dataFiles = p.heavyFiles(dataFiles)
		reason = fmt.Sprintf(", with deletes above %s of the file's rows or bytes (see %s)",
			Percent(p.DeleteRatio), DeleteFileRatio)
	}
	var b builder
	for _, files := range ByPartition(dataFiles) {
		withDeletes, others := split(b.start(Name(files[0].Partition), files), hasDeleteFiles)
		b.add(Group{
			Action:    RewriteEach,
			DataFiles: withDeletes,
			Outputs:   len(withDeletes),
			Counts:    "data file",
			Reason:    reason,
		})
		b.skip(others, "the data files have no delete files; COMPACT 'full' merges small ones")
	}
	return b.groups
}

// heavyFiles returns the data files whose delete files pass the ratio.
//
// A shared delete file weighs more on its other data files once some have been rewritten.
// Under a DeleteFileCount it may stay, so the search goes on until no file would be left
// heavy. Without one, minor replaces every shared delete file, and one round is enough.
func (p tierPlanner) heavyFiles(dataFiles []*storage.File) []*storage.File {
	var heavy []*storage.File
	released := map[*storage.File]int{}
	for {
		found, rest := split(dataFiles, func(f *storage.File) bool { return p.isHeavy(f, released) })
		heavy = append(heavy, found...)
		if len(found) == 0 || p.DeleteFileCount == 0 {
			return heavy
		}
		dataFiles = rest
		for _, f := range found {
			if f.Obstacle != "" {
				continue
			}
			for _, d := range f.DeleteFiles {
				released[d]++
			}
		}
	}
}

// isHeavy reports whether a data file's delete files pass the ratio, in bytes or in rows.
// A shared one counts in equal parts for each of its data files that has not released it.
func (p tierPlanner) isHeavy(f *storage.File, released map[*storage.File]int) bool {
	var bytes, rows float64
	for _, d := range f.DeleteFiles {
		sharers := float64(d.DataFiles - released[d])
		bytes += float64(d.Size) / sharers
		rows += float64(d.Rows) / sharers
	}
	return bytes/float64(f.Size) > p.DeleteRatio || rows/float64(f.Rows) > p.DeleteRatio
}
