package safety

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

// A forge commits snapshots with whatever manifests a test asks for, through iceberg-go's
// writers, and remembers what each snapshot reaches. Its files hold no rows.
type forge struct {
	*testkit.Table
	dir       string
	schema    *iceberg.Schema
	specs     []iceberg.PartitionSpec // by part, and then unpartitioned
	manifests int                     // how many have been written
	snapshots []*forgedSnapshot
}

// A forgedEntry is an entry of a manifest.
type forgedEntry struct {
	location string
	// needs are the files on disk that it takes to open the location. The first is the one that the location names.
	needs  []string
	status iceberg.ManifestEntryStatus
	part   string
}

type forgedManifest struct {
	iceberg.ManifestFile
	entries []forgedEntry
}

type forgedSnapshot struct {
	id         int64
	list       string
	manifests  []forgedManifest
	statistics string // may be empty
}

func newForge(t testkit.T) *forge {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Repartition()
	m := tbl.Metadata()
	f := &forge{Table: tbl, dir: m.Location(), schema: m.CurrentSchema(), specs: m.PartitionSpecs()}
	require.NoError(t, os.MkdirAll(filepath.Join(f.dir, "data"), 0o777))
	return f
}

// entries returns entries for the data files of some names, which it does not create.
func (f *forge) entries(status iceberg.ManifestEntryStatus, names ...string) []forgedEntry {
	entries := make([]forgedEntry, len(names))
	for i, name := range names {
		path := filepath.Join(f.dir, "data", name)
		entries[i] = forgedEntry{location: path, needs: []string{path}, status: status, part: "a"}
	}
	return entries
}

// nextID is both the id and the sequence number of the next snapshot.
func (f *forge) nextID() int64 { return int64(len(f.snapshots) + 1) }

// dataManifest writes a manifest of data files for the next snapshot.
func (f *forge) dataManifest(entries ...[]forgedEntry) forgedManifest {
	return f.manifest(iceberg.ManifestContentData, f.specs[0], slices.Concat(entries...))
}

// manifest writes a manifest for the next snapshot.
func (f *forge) manifest(content iceberg.ManifestContent, spec iceberg.PartitionSpec, entries []forgedEntry) forgedManifest {
	id := f.nextID()
	var out bytes.Buffer
	w, err := iceberg.NewManifestWriter(2, &out, spec, f.schema, id, iceberg.WithManifestWriterContent(content))
	require.NoError(f.T, err)
	write := map[iceberg.ManifestEntryStatus]func(iceberg.ManifestEntry) error{
		iceberg.EntryStatusADDED: w.Add, iceberg.EntryStatusEXISTING: w.Existing, iceberg.EntryStatusDELETED: w.Delete,
	}
	kind := iceberg.EntryContentData
	if content == iceberg.ManifestContentDeletes {
		kind = iceberg.EntryContentPosDeletes
	}
	for _, e := range entries {
		partition := map[int]any{}
		for _, field := range spec.Fields() {
			partition[field.FieldID] = e.part
		}
		b, err := iceberg.NewDataFileBuilder(spec, kind, e.location, iceberg.ParquetFile, partition, nil, nil, 1, 1)
		require.NoError(f.T, err)
		require.NoError(f.T, write[e.status](iceberg.NewManifestEntry(e.status, &id, &id, &id, b.Build())))
	}
	require.NoError(f.T, w.Close())

	f.manifests++
	path := filepath.Join(f.dir, "metadata", fmt.Sprintf("manifest-%d.avro", f.manifests))
	require.NoError(f.T, os.WriteFile(path, out.Bytes(), 0o666))
	written, err := w.ToManifestFile(path, int64(out.Len()), iceberg.WithManifestFileContent(content))
	require.NoError(f.T, err)

	// The list of a later snapshot can take over only a manifest that has its sequence number.
	var list bytes.Buffer
	require.NoError(f.T, iceberg.WriteManifestList(2, &list, id, nil, &id, 0, []iceberg.ManifestFile{written}))
	listed, err := iceberg.ReadManifestList(&list)
	require.NoError(f.T, err)
	return forgedManifest{ManifestFile: listed[0], entries: entries}
}

// commit makes a snapshot of some manifests the head of main.
func (f *forge) commit(manifests ...forgedManifest) *forgedSnapshot {
	id := f.nextID()
	s := &forgedSnapshot{id: id, list: filepath.Join(f.dir, "metadata", fmt.Sprintf("snap-%d.avro", id)), manifests: manifests}
	var parent *int64
	if id > 1 {
		parent = new(id - 1)
	}
	var files []iceberg.ManifestFile
	for _, m := range manifests {
		files = append(files, m.ManifestFile)
	}
	var out bytes.Buffer
	require.NoError(f.T, iceberg.WriteManifestList(2, &out, id, parent, &id, 0, files))
	require.NoError(f.T, os.WriteFile(s.list, out.Bytes(), 0o666))

	f.Update(
		table.NewAddSnapshotUpdate(&table.Snapshot{
			SnapshotID: id, ParentSnapshotID: parent, SequenceNumber: id, TimestampMs: time.Now().UnixMilli(),
			ManifestList: s.list, Summary: &table.Summary{Operation: table.OpOverwrite},
		}),
		table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, 0, 0, 0))
	f.snapshots = append(f.snapshots, s)
	return s
}

// addStatistics gives a snapshot a statistics file.
func (f *forge) addStatistics(s *forgedSnapshot, path string) {
	s.statistics = path
	f.Update(table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: s.id, StatisticsPath: path, BlobMetadata: []table.BlobMetadata{}}))
}

// reach returns the files that a snapshot names, and those that it needs, which include the targets of links.
func (s *forgedSnapshot) reach() (named, needed []string) {
	named = []string{s.list}
	if s.statistics != "" {
		named = append(named, s.statistics)
	}
	for _, m := range s.manifests {
		named = append(named, m.FilePath())
		for _, e := range m.entries {
			if e.status != iceberg.EntryStatusDELETED {
				named = append(named, e.needs[0])
				needed = append(needed, e.needs[1:]...)
			}
		}
	}
	return named, append(needed, named...)
}
