package procedures

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage"
)

// A version is a plan's table and branch at a later time.
type version struct {
	table       *storage.Table
	head        *table.Snapshot
	snapshot    *storage.Snapshot
	dataFiles   map[string]*storage.File // by path
	deleteFiles []*storage.File
}

func (p *rewritePlan) reload(ctx context.Context) (*version, error) {
	t, err := p.env.load(ctx, p.table.Name())
	if err == nil {
		t, err = t.OnBranch(p.table.Branch())
	}
	if err != nil {
		return nil, err
	}
	v := &version{table: t, head: t.Metadata().SnapshotByName(t.Branch()), dataFiles: map[string]*storage.File{}}
	if v.head == nil || t.Metadata().TableUUID() != p.table.Metadata().TableUUID() {
		return nil, fault.Errorf(fault.ErrConflict, "%s was replaced meanwhile", t.Name())
	}
	if v.snapshot, err = t.Snapshot(ctx); err != nil {
		return nil, err
	}
	dataFiles, deleteFiles, err := v.snapshot.Select(storage.Selection{})
	for _, dataFile := range dataFiles {
		v.dataFiles[dataFile.Path] = dataFile
	}
	v.deleteFiles = deleteFiles
	return v, err
}

// lacks returns those of some bases that are not in the version.
func (v *version) lacks(dataFiles []*storage.File) (gone []*storage.File) {
	for _, dataFile := range dataFiles {
		if v.dataFiles[dataFile.Path] == nil {
			gone = append(gone, dataFile)
		}
	}
	return gone
}

// sparksCommit finds the rewrite that Spark made of planned bases between two
// versions. Spark puts nothing of ours into a rewrite's summary, so it is known
// by its engine, by planned bases being gone, and by the count of rewritten bases
// if Spark gave one. Without such a commit the outcome is zero.
func sparksCommit(before, after *version, planned []*storage.File, rewritten string) storage.Outcome {
	if len(after.lacks(planned)) == len(before.lacks(planned)) {
		return storage.Outcome{}
	}
	for s := range history.Ancestors(after.table.Metadata(), after.head) {
		if s.SnapshotID == before.head.SnapshotID {
			break
		}
		if s.Summary == nil || s.Summary.Operation != table.OpReplace || s.Summary.Properties["engine-name"] != "spark" {
			continue
		}
		count := func(key string) int64 { return s.Summary.Properties.GetInt64(key, 0) }
		if n := s.Summary.Properties["deleted-data-files"]; n == "" || rewritten != "" && n != rewritten {
			continue
		}
		o := storage.Outcome{
			SnapshotID:         s.SnapshotID,
			RemovedDataFiles:   storage.Tally{Files: int(count("deleted-data-files")), Bytes: count("removed-files-size")},
			AddedDataFiles:     storage.Tally{Files: int(count("added-data-files")), Bytes: count("added-files-size")},
			RemovedDeleteFiles: storage.Tally{Files: int(count("removed-delete-files"))},
		}
		if o.RemovedDeleteFiles.Files > 0 { // The summary has one size for bases and deltas.
			o.RemovedDeleteFiles.Bytes = min(goneDeleteBytes(before, after), o.RemovedDataFiles.Bytes)
			o.RemovedDataFiles.Bytes -= o.RemovedDeleteFiles.Bytes
		}
		return o
	}
	return storage.Outcome{}
}

// goneDeltaBytes adds up by path, since one Puffin file may hold several deltas.
func goneDeleteBytes(before, after *version) (n int64) {
	sizes := map[string]int64{}
	for _, d := range before.deleteFiles {
		sizes[d.Path] += d.Size
	}
	for _, d := range after.deleteFiles {
		sizes[d.Path] -= d.Size
	}
	for _, size := range sizes {
		n += max(size, 0)
	}
	return n
}
