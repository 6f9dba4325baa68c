package snapshot

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A scene is a table without a catalog, and an FS that records which manifests are read and written.
type scene struct {
	fileio.Local
	t        *testing.T
	metadata table.Metadata
	made     int // counts data files

	mu            sync.Mutex
	read, written []string
}

// newScene returns a table with one column, by which it is partitioned.
func newScene(t *testing.T, version int, typ iceberg.Type, props ...string) *scene {
	properties := iceberg.Properties{"format-version": fmt.Sprint(version)}
	for pair := range slices.Chunk(props, 2) {
		properties[pair[0]] = pair[1]
	}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "day", Type: typ})
	m, err := table.NewMetadata(schema, new(iceberg.NewPartitionSpec(dayField)), table.UnsortedSortOrder, t.TempDir(), properties)
	require.NoError(t, err)
	return &scene{t: t, metadata: m}
}

func (s *scene) record(to *[]string, location string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !strings.Contains(location, "/snap-") {
		*to = append(*to, location)
	}
}

func (s *scene) Open(ctx context.Context, location string) (fileio.File, error) {
	s.record(&s.read, location)
	return s.Local.Open(ctx, location)
}

func (s *scene) Create(ctx context.Context, location string) (fileio.Writer, error) {
	s.record(&s.written, location)
	return s.Local.Create(ctx, location)
}

func (s *scene) forget() {
	s.read = nil
	s.written = nil
}

func (s *scene) apply(updates ...table.Update) {
	b, err := table.MetadataBuilderFromBase(s.metadata, "")
	require.NoError(s.t, err)
	for _, u := range updates {
		require.NoError(s.t, u.Apply(b))
	}
	s.metadata, err = b.Build()
	require.NoError(s.t, err)
}

// newFiles returns n files of two rows for each partition value.
func (s *scene) newFiles(n int, values ...any) []*File {
	specs, err := partition.Resolve(s.metadata)
	require.NoError(s.t, err)
	var files []*File
	for range n {
		for _, v := range values {
			part, err := specs[0].Tuple(map[int]any{1000: v})
			require.NoError(s.t, err)
			s.made++
			out := kernel.Output{Rows: 2, Size: 1, Metrics: kernel.Metrics{ValueCounts: map[int]int64{1: int64(s.made)}}}
			files = append(files, NewDataFile(fmt.Sprint("f", s.made), out, part))
		}
	}
	return files
}

func (s *scene) append(n int, values ...any) {
	pending, err := Append(s.t.Context(), s, s.metadata, table.MainBranch, s.newFiles(n, values...))
	require.NoError(s.t, err)
	s.apply(pending.Updates...)
}

func (s *scene) view() *View {
	v, err := NewReader(s).Unread(s.t.Context(), s.metadata, table.MainBranch)
	require.NoError(s.t, err)
	return v
}

func (s *scene) write(fs fileio.FS, edit Edit) Pending {
	edit.Operation = table.OpReplace
	pending, err := s.view().Write(s.t.Context(), fs, edit)
	require.NoError(s.t, err)
	return pending
}

// entries returns the current snapshot's entries by path, including the deleted ones.
func (s *scene) entries() map[string]*File {
	v := s.view()
	byPath := map[string]*File{}
	for _, m := range v.Manifests {
		require.NoError(s.t, ScanAll(s.t.Context(), s.Local, v.Specs, m.Manifest, func(f *File) error {
			require.Nil(s.t, byPath[f.Path])
			byPath[f.Path] = f.Clone()
			return nil
		}))
	}
	return byPath
}

// requireKept fails unless two snapshots say the same of a live file.
func requireKept(t *testing.T, before, after *File) {
	require.NotEqual(t, manifest.Deleted, after.Entry.Status)
	want := *before.Entry
	want.Status = after.Entry.Status
	require.Equal(t, want, *after.Entry)
	require.Equal(t, before.Partition.Key, after.Partition.Key)
}

func TestWriteReadsOnlyTheManifestThatLosesAFile(t *testing.T) {
	for version := 1; version <= 3; version++ {
		s := newScene(t, version, dayColumn.Type)
		for day := range 3 {
			s.append(3, day)
		}
		before := s.entries()
		s.forget()
		pending := s.write(s, Edit{Add: s.newFiles(1, 1), Remove: []*File{before["f6"], before["f4"]}})
		require.Equal(t, []string{before["f4"].Manifest}, s.read)

		s.apply(pending.Updates...)
		after := s.entries()
		require.Len(t, after, 10)
		for path, f := range before {
			if path == "f4" || path == "f6" {
				require.Equal(t, []any{manifest.Deleted, pending.ID, f.ID}, []any{after[path].Entry.Status, after[path].Entry.SnapshotID, after[path].ID})
			} else {
				requireKept(t, f, after[path])
			}
		}
		require.Equal(t, "8", s.metadata.CurrentSnapshot().Summary.Properties["total-data-files"])
	}
}

func TestWriteRefusesAFileThatIsNotInItsPlace(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type)
	s.append(3, 0)
	f := s.entries()["f2"]
	moved := f.Clone()
	moved.Ordinal--
	for _, remove := range [][]*File{{moved}, {f.At(7)}, {f, f}, s.newFiles(1, 0)} {
		_, err := s.view().Write(t.Context(), s, Edit{Operation: table.OpDelete, Remove: remove})
		require.ErrorContains(t, err, "remove")
	}
}

func TestAManifestThatIsListedTwiceLosesAFileOnce(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type)
	s.append(2, 0)
	f := s.entries()["f1"]
	for removals := 1; removals <= 2; removals++ {
		v := s.view()
		v.Manifests = append(v.Manifests, v.Manifests[0])
		w, err := newWriter(v, s)
		require.NoError(t, err)
		change, err := w.writeManifests(t.Context(), Edit{Remove: slices.Repeat([]*File{f}, removals)})
		require.NoError(t, err)
		require.EqualValues(t, 4-removals, manifest.Totals(append(change.created, change.kept...))["total-data-files"])
	}
}

func TestARetryReusesWhatIsUnchanged(t *testing.T) {
	s := newScene(t, 3, dayColumn.Type)
	s.append(batchFiles, 0)
	s.append(3, 1)
	before := s.entries()
	last := fmt.Sprint("f", s.made)
	edit := Edit{Add: s.newFiles(1, 1), Remove: []*File{before["f1"], before[last]}}
	attempts := NewAttempts(s)
	s.write(attempts, edit)

	s.append(1, 2)
	s.forget()
	s.write(attempts, edit)
	require.Empty(t, s.read)
	require.Empty(t, s.written)

	edit.Add = s.newFiles(1, 1)
	s.write(attempts, edit)
	require.Equal(t, []string{before[last].Manifest}, s.read, "only the batch with the added file is written again")

	s.forget()
	edit.Remove[0] = before["f2"]
	pending := s.write(attempts, edit)
	require.Equal(t, []string{before["f1"].Manifest}, s.read)

	s.apply(pending.Updates...)
	after := s.entries()
	require.Len(t, after, len(before)+2)
	requireKept(t, before["f1"], after["f1"])
	require.Equal(t, []any{manifest.Deleted, pending.ID}, []any{after["f2"].Entry.Status, after["f2"].Entry.SnapshotID})
	added := after[edit.Add[0].Path]
	require.Equal(t, []int64{4, pending.ID}, []int64{added.Sequence, added.Entry.SnapshotID})
	require.Contains(t, pending.Files, added.Manifest)
	require.Contains(t, pending.Files, after["f1"].Manifest)
	rowIDs := map[int64]bool{}
	for _, f := range after {
		rowIDs[*f.Entry.FirstRowID] = true
	}
	require.Len(t, rowIDs, len(after))
}

func TestARetryAfterAnUpgradeWritesAgain(t *testing.T) {
	s := newScene(t, 1, dayColumn.Type)
	s.append(2, 0)
	edit := Edit{Add: s.newFiles(1, 0), Remove: []*File{s.entries()["f1"]}}
	attempts := NewAttempts(s)
	s.write(attempts, edit)
	s.apply(table.NewUpgradeFormatVersionUpdate(2))
	s.forget()
	s.apply(s.write(attempts, edit).Updates...)
	require.Len(t, s.written, 1)
	require.EqualValues(t, 1, s.entries()["f3"].Sequence)
}

func TestUnreadManifestsGetRowIDsByTheirRealRows(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type)
	s.append(2, 0)
	s.append(3, 1)
	s.apply(table.NewUpgradeFormatVersionUpdate(3))
	v := s.view()
	v.Manifests[0].Rows[manifest.Added] = 1
	pending, err := v.Write(t.Context(), s, Edit{Operation: table.OpReplace})
	require.NoError(t, err)
	s.apply(pending.Updates...)

	var ids []int64
	for _, f := range s.entries() {
		ids = append(ids, *f.Entry.FirstRowID)
	}
	require.ElementsMatch(t, []int64{0, 2, 4, 6, 8}, ids)
}

func TestAnUnreadManifestIsNotDroppedOnItsCountsAlone(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type)
	s.append(2, 0)
	v := s.view()
	v.Manifests[0].Files[manifest.Added] = 0
	_, err := v.Write(t.Context(), s, Edit{Operation: table.OpReplace})
	require.ErrorContains(t, err, "counts no live files")
}

func TestALargeManifestIsStoredInPieces(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type)
	served, m := serveManifest(t, "/m.avro", 200, 1000)
	files, err := clones(t, served, m)
	require.NoError(t, err)
	for i, f := range files {
		files[i] = f.At(Inherit)
	}
	s.apply(s.write(s, Edit{Add: files}).Updates...)

	written := s.view().Manifests[0]
	info, err := os.Stat(written.Path)
	require.NoError(t, err)
	require.Equal(t, info.Size(), written.Length)
	require.Greater(t, written.Length, int64(1<<20))
	for _, f := range files[:3] {
		require.Equal(t, f.Entry.Stats, s.entries()[f.Path].Entry.Stats)
	}
}

// A bucket serves a scene's files as if they were in an object store. It answers no read until
// as many as together expects have arrived.
type bucket struct {
	*scene
	together sync.WaitGroup
}

func (b *bucket) Read(ctx context.Context, location string) ([]byte, error) {
	b.record(&b.read, location)
	b.together.Done()
	b.together.Wait()
	return b.Local.Read(ctx, strings.TrimPrefix(location, "s3://b"))
}

func TestSmallRemoteManifestsAreFetchedTogether(t *testing.T) {
	s := newScene(t, 2, dayColumn.Type, "commit.manifest.min-count-to-merge", "11")
	for day := range 10 {
		s.append(1, day)
	}
	v := s.view()
	for i, m := range v.Manifests {
		v.Manifests[i].Path = "s3://b" + m.Path
	}
	remote := &bucket{scene: s}
	remote.together.Add(10)
	pending, err := v.Write(t.Context(), remote, Edit{Operation: table.OpAppend, Add: s.newFiles(1, 0)})
	require.NoError(t, err)
	require.Len(t, s.read, 10)

	s.apply(pending.Updates...)
	require.Len(t, s.view().Manifests, 1)
	require.Len(t, s.entries(), 11)
}

func TestMergingIsBounded(t *testing.T) {
	merged := func(minCount int64, sizes ...[]int64) int {
		var sources []source
		for i, files := range slices.Concat(sizes...) {
			m := manifest.Manifest{Path: fmt.Sprint(i), Length: 7000 + 100*files, Files: [3]int64{manifest.Added: files}}
			sources = append(sources, source{Manifest: Manifest{Manifest: m}})
		}
		return len(Policy{targetSize: 8 << 20, minCount: minCount, merge: true}.toMerge(sources))
	}
	of := func(manifests int, files int64) []int64 { return slices.Repeat([]int64{files}, manifests) }
	require.Equal(t, 0, merged(100, of(98, 1)))
	require.Equal(t, 99, merged(100, of(99, 1)))
	require.Equal(t, 50, merged(100, of(500, 100)))
	require.Equal(t, 0, merged(100, of(200, 5000), of(18, 1)))
	require.Equal(t, 19, merged(100, of(200, 5000), of(19, 1)))
	require.Equal(t, maxMergedBytes/7100, merged(100, of(4000, 1)))
}
