package procedures

import (
	"context"
	"slices"
	"time"

	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// A fileFilter narrows a selection by Trino's "$path", "$partition" and "$file_modified_time".
// It judges each file once, when its part is planned, so that the run takes the files of the plan.
type fileFilter struct {
	condition *predicate.FileCondition
	passed    map[string]bool // by path
}

// judge notes which of some data files meet the condition.
func (f *fileFilter) judge(ctx context.Context, t *storage.Table, dataFiles []*storage.File) error {
	times := make([]time.Time, len(dataFiles))
	if f.condition.NeedsTime {
		var err error
		times, err = t.ModifiedTimes(ctx, dataFiles)
		if err != nil {
			return err
		}
	}
	for i, file := range dataFiles {
		columns := predicate.File{Path: file.Path, Partition: file.PartitionPath(), Modified: times[i]}
		holds, err := f.condition.Holds(columns)
		if err != nil {
			return err
		}
		if holds {
			f.passed[file.Path] = true
		}
	}
	return nil
}

// keep returns the data files that have passed, and the delete files of their partitions.
func (f *fileFilter) keep(dataFiles, deleteFiles []*storage.File) (keptData, keptDeletes []*storage.File) {
	keptData = slices.DeleteFunc(dataFiles, func(file *storage.File) bool { return !f.passed[file.Path] })
	partitions := map[storage.Partition]bool{}
	for _, file := range keptData {
		partitions[file.Partition] = true
	}
	keptDeletes = slices.DeleteFunc(deleteFiles, func(file *storage.File) bool { return !partitions[file.Partition] })
	return keptData, keptDeletes
}

// judgeFiles shows the files of a part to the selection's filter, if it has one.
func (s *selection) judgeFiles(ctx context.Context, snapshot *storage.Snapshot) error {
	if s.byFile == nil {
		return nil
	}
	dataFiles, _, err := snapshot.Select(s.files)
	if err != nil {
		return err
	}
	return s.byFile.judge(ctx, s.table, dataFiles)
}
