package offload

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage"
)

// A version is the planned table and branch at a later time.
type version struct {
	table    *storage.Table
	head     *table.Snapshot
	snapshot *storage.Snapshot
	paths    map[string]bool // of the data files and the delete files
}

func (r *callRun) load(ctx context.Context) (*version, error) {
	planned := r.call.planned
	t, err := r.host.LoadTable(ctx)
	if err != nil {
		return nil, err
	}
	if t, err = t.OnBranch(planned.Branch()); err != nil {
		return nil, err
	}
	head := t.Metadata().SnapshotByName(t.Branch())
	if head == nil || t.Metadata().TableUUID() != planned.Metadata().TableUUID() {
		return nil, fault.Errorf(fault.ErrConflict, "%s was replaced meanwhile", t.Name())
	}

	snapshot, err := r.call.snapshot.Later(ctx, t)
	if err != nil {
		return nil, err
	}
	v := &version{table: t, head: head, snapshot: snapshot, paths: map[string]bool{}}
	for _, f := range slices.Concat(snapshot.DataFiles(), snapshot.DeleteFiles()) {
		v.paths[f.Path] = true
	}
	return v, nil
}

// countMissing returns how many of some files the version lacks.
func (v *version) countMissing(files []*storage.File) int {
	missing := 0
	for _, f := range files {
		if !v.paths[f.Path] {
			missing++
		}
	}
	return missing
}

// findCommit finds the rewrite that Spark made of planned files between two
// versions. Spark puts nothing of ours into a rewrite's summary. So the commit is known by
// its engine, by planned files being gone, and by the count of rewritten files if Spark
// gave one. Without such a commit the result is zero.
func (c *Call) findCommit(before, after *version, planned []*storage.File, rewritten string) storage.Committed {
	if after.countMissing(planned) == before.countMissing(planned) {
		return storage.Committed{}
	}
	for s := range history.Ancestors(after.table.Metadata(), after.head) {
		if s.SnapshotID == before.head.SnapshotID {
			break
		}
		if !c.isSparksRewrite(s, rewritten) {
			continue
		}
		count := func(key string) int64 { return s.Summary.Properties.GetInt64(key, 0) }
		if c.deletes {
			removed := storage.Tally{Files: int(count("removed-delete-files")), Bytes: count("removed-files-size")}
			added := storage.Tally{Files: int(count("added-delete-files")), Bytes: count("added-files-size")}
			return storage.Committed{SnapshotID: s.SnapshotID, RemovedDeleteFiles: removed, AddedDeleteFiles: added}
		}
		removed := storage.Tally{Files: int(count("deleted-data-files")), Bytes: count("removed-files-size")}
		added := storage.Tally{Files: int(count("added-data-files")), Bytes: count("added-files-size")}
		removedDeletes := storage.Tally{Files: int(count("removed-delete-files"))}
		if removedDeletes.Files > 0 {
			// The summary has one size for the data files and the delete files together.
			removedDeletes.Bytes = min(removedDeleteBytes(before, after), removed.Bytes)
			removed.Bytes -= removedDeletes.Bytes
		}
		return storage.Committed{
			SnapshotID:         s.SnapshotID,
			RemovedDataFiles:   removed,
			AddedDataFiles:     added,
			RemovedDeleteFiles: removedDeletes,
		}
	}
	return storage.Committed{}
}

// isSparksRewrite reports whether Spark made a snapshot by rewriting the kind of file that the call does:
// as many as rewritten says, unless that is empty.
func (c *Call) isSparksRewrite(s *table.Snapshot, rewritten string) bool {
	if s.Summary == nil || s.Summary.Operation != table.OpReplace || s.Summary.Properties["engine-name"] != "spark" {
		return false
	}
	deleted := s.Summary.Properties["deleted-data-files"]
	if c.deletes {
		if deleted != "" {
			return false
		}
		deleted = s.Summary.Properties["removed-delete-files"]
	}
	return deleted != "" && (rewritten == "" || deleted == rewritten)
}

// removedDeleteBytes adds up by path, since one Puffin file may hold several deletion vectors.
func removedDeleteBytes(before, after *version) int64 {
	sizes := map[string]int64{}
	for _, d := range before.snapshot.DeleteFiles() {
		sizes[d.Path] += d.Size
	}
	for _, d := range after.snapshot.DeleteFiles() {
		sizes[d.Path] -= d.Size
	}
	var total int64
	for _, size := range sizes {
		total += max(size, 0)
	}
	return total
}
