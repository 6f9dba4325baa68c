package statistics

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

var errUnpartitioned = errors.New("the table has no partition fields")

// A counter counts the files of one snapshot by partition.
//
// As Java does, it starts from the statistics of the nearest ancestor that has some, and applies what
// each snapshot since has added and removed. Only so does a partition keep the time of its
// last change once that snapshot has expired.
type counter struct {
	metadata table.Metadata
	fs       fileio.FS
	snapshot *table.Snapshot // which metadata need not have yet
	specs    partition.Specs
	unified  []iceberg.NestedField
	moments  map[int64]moment // by snapshot id

	// all are the snapshot's manifests.
	all []manifest.Manifest
	// earlier is the ancestor's file or nil, and since has the manifests that later snapshots have written.
	earlier *table.PartitionStatisticsFile
	since   []manifest.Manifest
}

func newCounter(ctx context.Context, m table.Metadata, fs fileio.FS, s *table.Snapshot) (*counter, error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return nil, err
	}
	c := &counter{metadata: m, fs: fs, snapshot: s, specs: specs, moments: map[int64]moment{}}
	c.unified = unifiedType(specs, m.CurrentSchema())
	if len(c.unified) == 0 {
		return nil, errUnpartitioned
	}
	for _, known := range slices.Concat(history.Stubs(m), []table.Snapshot{*s}) {
		id := known.SnapshotID
		c.moments[id] = moment{Millis: known.TimestampMs, Sequence: known.SequenceNumber, ID: id}
	}

	c.all, _, err = snapshot.List(ctx, fs, s)
	if err != nil {
		return nil, err
	}
	return c, c.findEarlier(ctx)
}

// findEarlier sets earlier and since, if an ancestor has a file that can be read and checked.
func (c *counter) findEarlier(ctx context.Context) error {
	files := map[int64]table.PartitionStatisticsFile{}
	for f := range c.metadata.PartitionStatistics() {
		if f.SnapshotID != c.snapshot.SnapshotID && strings.HasSuffix(f.StatisticsPath, ".parquet") {
			files[f.SnapshotID] = f
		}
	}
	isUncounted := func(m manifest.Manifest) bool { return !m.Counted() }
	if len(files) == 0 || slices.ContainsFunc(c.all, isUncounted) {
		return nil
	}

	var later []*table.Snapshot
	for s := range history.Ancestors(c.metadata, c.snapshot) {
		if f, ok := files[s.SnapshotID]; ok {
			c.earlier = &f
			break
		}
		later = append(later, s)
	}
	if c.earlier == nil {
		return nil
	}

	written := make([][]manifest.Manifest, len(later))
	err := snapshot.Each(ctx, later, func(ctx context.Context, i int, s *table.Snapshot) error {
		list, _, err := snapshot.List(ctx, c.fs, s)
		for _, m := range list {
			onlyExisting := m.Files[manifest.Added] == 0 && m.Files[manifest.Deleted] == 0
			if m.SnapshotID == s.SnapshotID && !onlyExisting {
				written[i] = append(written[i], m)
			}
		}
		return err
	})
	c.since = slices.Concat(written...)
	return err
}

// write counts the files, and writes the result through out.
func (c *counter) write(ctx context.Context, out fileio.FS) (Counted, error) {
	l, unusable, err := c.count(ctx)
	if err != nil {
		return Counted{}, err
	}
	defer l.close()

	name := fmt.Sprintf("partition-stats-%d-%s.parquet", c.snapshot.SnapshotID, uuid.NewString())
	file := table.PartitionStatisticsFile{
		SnapshotID:     c.snapshot.SnapshotID,
		StatisticsPath: fileio.Join(catalog.MetadataDir(c.metadata), name),
	}
	written, err := writePartitions(ctx, out, file.StatisticsPath, l, c.unified, c.metadata.Version())
	file.FileSizeInBytes = written.Size
	return Counted{File: file, Partitions: written.Rows, Unusable: unusable}, err
}

// count updates the earlier file. If there is none, or it proves unusable, it counts all files.
func (c *counter) count(ctx context.Context) (l *ledger, unusable, err error) {
	if c.earlier != nil {
		l = newLedger()
		unusable = c.update(ctx, l)
		if unusable == nil {
			return l, nil, nil
		}
		l.close()
		isKind := func(kind error) bool { return errors.Is(unusable, kind) }
		if !slices.ContainsFunc([]error{fs.ErrNotExist, fault.ErrDamaged, fault.ErrUnsupported}, isKind) {
			return nil, nil, unusable
		}
	}

	l = newLedger()
	if err := c.addManifests(ctx, l, c.all, isLive); err != nil {
		l.close()
		return nil, nil, err
	}
	return l, unusable, nil
}

// update adds the earlier file and the changes since to a ledger.
//
// That goes wrong if the file is, or if a writer has dropped a manifest without recording
// its files as deleted. So the sums are checked against those of the manifest list.
func (c *counter) update(ctx context.Context, l *ledger) error {
	if err := readPartitions(ctx, c.fs, *c.earlier, l, c.unified); err != nil {
		return err
	}
	if err := c.addManifests(ctx, l, c.since, change); err != nil {
		return err
	}

	var files, rows int64
	for kind := range l.total.Files {
		files += l.total.Files[kind]
		rows += l.total.Rows[kind]
	}
	var listedFiles, listedRows int64
	for _, m := range c.all {
		listedFiles += m.Files[manifest.Added] + m.Files[manifest.Existing]
		listedRows += m.Rows[manifest.Added] + m.Rows[manifest.Existing]
	}
	if files != listedFiles || rows != listedRows {
		return fault.Errorf(fault.ErrDamaged,
			"%s and the changes since add up to %d files with %d records, but the snapshot has %d with %d",
			c.earlier.StatisticsPath, files, rows, listedFiles, listedRows)
	}
	return nil
}

// A weighting says whether an entry of a manifest counts its file in (1), out (-1) or not at all (0).
type weighting func(manifest.Manifest, *manifest.Entry) int64

// isLive counts the files that a snapshot has.
func isLive(_ manifest.Manifest, e *manifest.Entry) int64 {
	if e.Status == manifest.Deleted {
		return 0
	}
	return 1
}

// change counts what the snapshot that wrote a manifest did to the files.
func change(m manifest.Manifest, e *manifest.Entry) int64 {
	switch {
	case e.SnapshotID != m.SnapshotID || e.Status == manifest.Existing:
		return 0
	case e.Status == manifest.Deleted:
		return -1
	}
	return 1
}

func (c *counter) addManifests(ctx context.Context, l *ledger, manifests []manifest.Manifest, weigh weighting) error {
	return snapshot.Each(ctx, manifests, func(ctx context.Context, _ int, m manifest.Manifest) error {
		return c.addManifest(ctx, l, m, weigh)
	})
}

// addManifest gives the ledger one share for each of a manifest's partitions, unless it has very many.
func (c *counter) addManifest(ctx context.Context, l *ledger, m manifest.Manifest, weigh weighting) error {
	const mostPartitions = 4096
	type group struct {
		tuple  partition.Tuple
		counts counts
	}
	groups := map[string]*group{}
	flush := func() error {
		defer clear(groups)
		for _, g := range groups {
			if err := l.add(m.Spec, c.unify(g.tuple), g.counts); err != nil {
				return err
			}
		}
		return nil
	}

	err := snapshot.ScanAll(ctx, c.fs, c.specs, m, func(f *snapshot.File) error {
		g := groups[f.Partition.Key]
		if g == nil {
			g = &group{tuple: f.Partition}
			groups[f.Partition.Key] = g
		}
		g.counts.addFile(f, weigh(m, f.Entry))
		g.counts.touch(c.moments[f.Entry.SnapshotID])
		if len(groups) < mostPartitions {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// unify returns a partition's value for each field of the unified type. Those that its spec lacks are NULL.
func (c *counter) unify(t partition.Tuple) []any {
	byID := t.ByID()
	values := make([]any, len(c.unified))
	for i, f := range c.unified {
		values[i] = byID[f.ID]
	}
	return values
}
