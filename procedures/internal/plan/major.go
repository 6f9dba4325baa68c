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
		b.skip(others, "%s", p.WhyIdle(Major))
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
	for range mostRounds {
		rewritten, _ := split(heavy, func(f *storage.File) bool { return f.Obstacle == "" })
		found, rest := split(dataFiles, p.heavyAfter(rewritten))
		heavy = append(heavy, found...)
		if len(found) == 0 || p.DeleteFileCount == 0 {
			break
		}
		dataFiles = rest
	}
	return heavy
}

// heavyAfter returns the test of whether a data file's delete files pass the ratio, in bytes or in
// rows. A shared one counts in equal parts for each of its data files that is not rewritten.
func (p tierPlanner) heavyAfter(rewritten []*storage.File) func(*storage.File) bool {
	released := p.files.countUsers(rewritten)
	bytes := p.files.shares(released, func(d *storage.File) int64 { return d.Size })
	rows := p.files.shares(released, func(d *storage.File) int64 { return d.Rows })
	return func(f *storage.File) bool {
		return bytes.Over(f.Deletes)/float64(f.Size) > p.DeleteRatio ||
			rows.Over(f.Deletes)/float64(f.Rows) > p.DeleteRatio
	}
}
