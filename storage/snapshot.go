package storage

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/rewriter"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/survey"
)

// A Snapshot is live files of a table, which maintenance plans and writes against.
// It has every delete file that applies to one of its data files.
type Snapshot struct {
	Coverage Coverage

	table       *Table
	rewriter    *rewriter.Rewriter
	dataFiles   []*File
	deleteFiles []*File
}

// A Coverage says which of a table's files a Snapshot has.
type Coverage int

const (
	// AllFiles are those of all partitions that the Selection of its Scope allows.
	AllFiles Coverage = iota
	// WholePartitions are all files of some partitions, in a table whose data files all have the current spec.
	WholePartitions
	// SomeFiles may be any.
	SomeFiles
)

// Snapshot reads all files of the table's current snapshot, however many they are. See also [Table.Divide].
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	return t.load(ctx, snapshot.Selection{})
}

func (t *Table) load(ctx context.Context, sel snapshot.Selection) (*Snapshot, error) {
	r, err := rewriter.New(ctx, t.loaded, sel)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{table: t, rewriter: r}
	s.dataFiles, s.deleteFiles = wrapFiles(r.Planned)
	return s, nil
}

// Later reads all files that a later version of the table has in the snapshot's partitions.
func (s *Snapshot) Later(ctx context.Context, t *Table) (*Snapshot, error) {
	earlier := s.rewriter.Planned.Selection()
	return t.load(ctx, snapshot.Selection{Partitions: earlier.Partitions, Manifests: earlier.Manifests})
}

// DataFiles returns all data files, whether or not they are selected. The caller must not change the list.
func (s *Snapshot) DataFiles() []*File { return s.dataFiles }

// DeleteFiles returns all delete files, whether or not they are selected. The caller must not change the list.
func (s *Snapshot) DeleteFiles() []*File { return s.deleteFiles }

// A Selection picks whole files. The zero value picks all.
type Selection struct {
	// Where is an unbound filter. It picks the data files that may hold a match.
	Where iceberg.BooleanExpression
	// Partition holds conditions that must all be met. Each maps partition field
	// ids to values, and is met by a file that has any one of them: a field that
	// was dropped and added again has two ids.
	Partition []map[int]any
}

func (t *Table) filter(sel Selection) (survey.Filter, error) {
	specs, err := t.loaded.Specs()
	if err != nil {
		return survey.Filter{}, err
	}
	return survey.NewFilter(t.Schema(), specs, sel.Where, sel.Partition)
}

// Select returns the selected data files, and the delete files of the selected partitions.
// It leaves out a delete file that another Part of the table answers for.
func (s *Snapshot) Select(sel Selection) (dataFiles, deleteFiles []*File, err error) {
	filter, err := s.table.filter(sel)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range s.dataFiles {
		if filter.Picks(f.file) {
			dataFiles = append(dataFiles, f)
		}
	}
	loaded := s.rewriter.Planned.Selection()
	for _, f := range s.deleteFiles {
		ours := f.DataFiles > 0 || f.Dangling() && loaded.Picks(f.file)
		if ours && filter.Picks(f.file) {
			deleteFiles = append(deleteFiles, f)
		}
	}
	return dataFiles, deleteFiles, nil
}

// Overlaps groups data files into clusters, from the least values up. The range of
// a cluster's rows in the given order at most touches that of another cluster. Overlaps
// returns nil if the files' bounds cannot tell, as they never can for a curve.
func (s *Snapshot) Overlaps(dataFiles []*File, order Order) [][]*File {
	if order.Curve != "" {
		return nil
	}
	var clusters [][]*File
	for _, indexes := range rewrite.Overlaps(s.rewriter.Planned.Schema, unwrapFiles(dataFiles), order.Fields) {
		var cluster []*File
		for _, i := range indexes {
			cluster = append(cluster, dataFiles[i])
		}
		clusters = append(clusters, cluster)
	}
	return clusters
}
