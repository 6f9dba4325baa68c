package offload

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage"
)

// A version is the planned table and branch at a later time.
type version struct {
	table     *storage.Table
	head      *table.Snapshot
	snapshot  *storage.Snapshot
	dataPaths map[string]bool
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
	v := &version{table: t, head: head, snapshot: snapshot, dataPaths: map[string]bool{}}
	for _, f := range snapshot.DataFiles() {
		v.dataPaths[f.Path] = true
	}
	return v, nil
}

// countMissing returns how many of some data files the version lacks.
func (v *version) countMissing(dataFiles []*storage.File) int {
	missing := 0
	for _, f := range dataFiles {
		if !v.dataPaths[f.Path] {
			missing++
		}
	}
	return missing
}

// findSparksCommit finds the rewrite that Spark made of planned data files between two
// versions. Spark puts nothing of ours into a rewrite's summary. So the commit is known by
// its engine, by planned files being gone, and by the count of rewritten files if Spark
// gave one. Without such a commit the result is zero.
func findSparksCommit(before, after *version, planned []*storage.File, rewritten string) storage.Committed {
	if after.countMissing(planned) == before.countMissing(planned) {
		return storage.Committed{}
	}
	for s := range history.Ancestors(after.table.Metadata(), after.head) {
		if s.SnapshotID == before.head.SnapshotID {
			break
		}
		if !isSparksRewrite(s, rewritten) {
			continue
		}
		count := func(key string) int64 { return s.Summary.Properties.GetInt64(key, 0) }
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

// isSparksRewrite reports whether Spark made a snapshot by rewriting data files:
// as many as rewritten says, unless that is empty.
func isSparksRewrite(s *table.Snapshot, rewritten string) bool {
	if s.Summary == nil || s.Summary.Operation != table.OpReplace || s.Summary.Properties["engine-name"] != "spark" {
		return false
	}
	deleted := s.Summary.Properties["deleted-data-files"]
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
