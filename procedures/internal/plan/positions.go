package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage"
)

// PositionOptions are those of rewrite_position_delete_files.
type PositionOptions struct {
	Packing
	// Shared says that an output serves a partition rather than one base.
	Shared  bool
	Vectors bool
}

// ParsePositionOptions reads the options of a call on a table.
func ParsePositionOptions(values, props map[string]string, formatVersion int) (PositionOptions, error) {
	target, sizeErr := setting.Int(props, "write.delete.target-file-size-bytes", 64<<20, 1)
	granularity, err := setting.Choice(props, "write.delete.granularity", "file", "file", "partition")
	r := &optionReader{values: values, err: errors.Join(sizeErr, err)}
	o := PositionOptions{Packing: r.packing(target), Shared: granularity == "partition" && formatVersion < 3, Vectors: formatVersion >= 3}
	return o, r.finish("rewrite_position_delete_files")
}

// Positions picks the position-delete files that Spark would, less the groups
// that would come out as they went in.
func Positions(all, deleteFiles []*storage.File, o PositionOptions) []Group {
	users := map[*storage.File][]*storage.File{}
	for _, dataFile := range all {
		for _, d := range dataFile.DeleteFiles {
			users[d] = append(users[d], dataFile)
		}
	}
	if o.Vectors {
		// Two groups could each write a vector for the same base.
		o.GroupBytes = math.MaxInt64
		o.GroupFiles = math.MaxInt64
	}
	positions, _ := split(deleteFiles, func(d *storage.File) bool { return d.Kind == storage.PositionDeletes })
	var b builder
	for _, files := range ByPartition(positions) {
		b.partition = Name(files[0].Partition)
		files, unreadable := split(files, func(d *storage.File) bool { return d.Obstacle == "" })
		for _, d := range unreadable {
			b.add(Group{Action: Skip, DeleteFiles: []*storage.File{d}, Reason: "the deletes are " + d.Obstacle})
		}
		picked, fine := split(files, func(d *storage.File) bool { return o.RewriteAll || o.wrongSize(d) })
		for files := range o.bins(picked) {
			b.add(o.group(files, users))
		}
		b.add(Group{Action: Skip, DeleteFiles: fine, Reason: fmt.Sprintf(
			"the sizes are between min-file-size-bytes (%d) and max-file-size-bytes (%d); rewrite-all takes every file", o.Min, o.Max)})
	}
	o.order(b.groups)
	return b.groups
}

func (o PositionOptions) group(files []*storage.File, users map[*storage.File][]*storage.File) Group {
	dataFiles := map[*storage.File]bool{}
	for _, d := range files {
		for _, dataFile := range users[d] {
			dataFiles[dataFile] = true
		}
	}
	g := Group{Action: RewriteDeleteFiles, DeleteFiles: files, Outputs: len(dataFiles), Reason: o.enough(files, "delete file")}
	if o.Shared && len(dataFiles) > 0 {
		g.Outputs, g.TargetSize = o.outputs(size(files))
	}
	oneEach := len(dataFiles) == len(files) && !slices.ContainsFunc(files, func(d *storage.File) bool { return !d.FileScoped || d.DataFiles == 0 })
	switch {
	case g.Reason == "":
		g.Reason = fmt.Sprintf("the group has fewer delete files than min-input-files (%d), or just one; rewrite-all takes every file", o.MinInputFiles)
	case oneEach && !o.Shared && !o.Vectors && !o.RewriteAll:
		g.Reason = "each file is the only one of its data file, as write.delete.granularity = file would have it; rewrite-all takes them anyway"
	default:
		return g
	}
	return Group{Action: Skip, DeleteFiles: files, Reason: g.Reason}
}
