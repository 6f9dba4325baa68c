package cleanup

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Reach is the manifest lists, manifests and statistics files of some snapshots. It stands for
// the data files and delete files in those manifests too, but reads them only when it is walked.
// A Reach never changes.
type Reach struct {
	fs        fileio.FS
	manifests []manifest.Manifest
	files     []File // the manifests, manifest lists and statistics files
}

// NewReach returns the reach of no snapshot.
func NewReach(fs fileio.FS) Reach { return Reach{fs: fs} }

// Plus returns what either reaches.
func (r Reach) Plus(other Reach) Reach {
	return Reach{
		fs:        r.fs,
		manifests: slices.Concat(r.manifests, other.manifests),
		files:     slices.Concat(r.files, other.files),
	}
}

// Beyond returns what some of a table's snapshots reach and r does not. It reads
// only the manifest lists that r lacks, so after a commit it costs what is new.
func (r Reach) Beyond(ctx context.Context, m table.Metadata, snapshots []table.Snapshot) (Reach, error) {
	seen := make(seenFiles, len(r.files))
	for _, f := range r.files {
		seen.add(f.Kind, f.Location)
	}

	beyond := NewReach(r.fs)
	for _, f := range statisticsOf(m, snapshots) {
		if seen.add(Statistics, f.Location) {
			beyond.files = append(beyond.files, f)
		}
	}
	unread := unreadLists(snapshots, seen)

	var mu sync.Mutex // guards seen and beyond
	err := snapshot.Each(ctx, unread, func(ctx context.Context, _ int, s table.Snapshot) error {
		list, size, err := snapshot.List(ctx, r.fs, &s)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if s.ManifestList != "" {
			beyond.files = append(beyond.files, File{Kind: ManifestList, Location: s.ManifestList, Size: size})
		}
		for _, listed := range list {
			if seen.add(Manifest, listed.Path) {
				beyond.addManifest(listed)
			}
		}
		return nil
	})
	if err != nil {
		return Reach{}, err
	}

	slices.SortFunc(beyond.manifests, func(a, b manifest.Manifest) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Path, b.Path))
	})
	return beyond, nil
}

// unreadLists returns the snapshots whose manifest lists are not among the seen files, to which it adds those.
// A snapshot that names its manifests itself is cut down to the new ones, since listing it means reading them.
func unreadLists(snapshots []table.Snapshot, seen seenFiles) []table.Snapshot {
	var unread []table.Snapshot
	taken := seenFiles{}
	isOld := func(path string) bool {
		return seen[File{Kind: Manifest, Location: path}] || !taken.add(Manifest, path)
	}
	for _, s := range snapshots {
		s.ManifestLocations = slices.DeleteFunc(slices.Clone(s.ManifestLocations), isOld)
		if s.ManifestList == "" || seen.add(ManifestList, s.ManifestList) {
			unread = append(unread, s)
		}
	}
	return unread
}

// namedBy returns the files that a snapshot itself names: its manifest list, or else its manifests.
func namedBy(s table.Snapshot) []File {
	if s.ManifestList != "" {
		return []File{{Kind: ManifestList, Location: s.ManifestList}}
	}
	var files []File
	for _, path := range s.ManifestLocations {
		files = append(files, File{Kind: Manifest, Location: path})
	}
	return files
}

// seenFiles has files by their kind and their literal location.
type seenFiles map[File]bool

// add adds a file, and reports whether it is new.
func (s seenFiles) add(kind Kind, location string) bool {
	f := File{Kind: kind, Location: location}
	if s[f] {
		return false
	}
	s[f] = true
	return true
}

func (r *Reach) addManifest(m manifest.Manifest) {
	r.manifests = append(r.manifests, m)
	r.files = append(r.files, File{Kind: Manifest, Location: m.Path, Size: m.Length})
}

// Walk calls visit for every file that is reached, from several goroutines at once. A data
// file or delete file comes once for each manifest entry that has it as live.
func (r Reach) Walk(ctx context.Context, visit func(File) error) error {
	for _, f := range r.files {
		if err := visit(f); err != nil {
			return err
		}
	}
	return snapshot.Each(ctx, r.manifests, func(ctx context.Context, _ int, m manifest.Manifest) error {
		return snapshot.ScanEntries(ctx, r.fs, m, func(e *manifest.Entry) error {
			return visit(File{Kind: KindOf(e), Location: e.Path, Size: e.Size})
		})
	})
}

// WalkTable is Reach.Walk for every file of a table, its metadata files too.
func WalkTable(ctx context.Context, state catalog.State, visit func(File) error) error {
	for _, f := range metadataFiles(state) {
		if err := visit(f); err != nil {
			return err
		}
	}
	m := state.Metadata
	all, err := NewReach(state.Files).Beyond(ctx, m, m.Snapshots())
	if err != nil {
		return err
	}
	return all.Walk(ctx, visit)
}

// metadataFiles returns the files in a table's metadata log, and its current one.
func metadataFiles(state catalog.State) []File {
	var files []File
	for entry := range state.Metadata.PreviousFiles() {
		files = append(files, File{Kind: Metadata, Location: entry.MetadataFile})
	}
	return append(files, File{Kind: Metadata, Location: state.Location})
}

// StatisticsFiles yields a table's statistics files with their snapshots' ids.
func StatisticsFiles(m table.Metadata) iter.Seq2[int64, File] {
	return func(yield func(int64, File) bool) {
		for s := range m.Statistics() {
			if !yield(s.SnapshotID, File{Kind: Statistics, Location: s.StatisticsPath, Size: s.FileSizeInBytes}) {
				return
			}
		}
		for s := range m.PartitionStatistics() {
			if !yield(s.SnapshotID, File{Kind: Statistics, Location: s.StatisticsPath, Size: s.FileSizeInBytes}) {
				return
			}
		}
	}
}

// statisticsOf returns the statistics files of some of a table's snapshots.
func statisticsOf(m table.Metadata, snapshots []table.Snapshot) []File {
	ids := make(map[int64]bool, len(snapshots))
	for _, s := range snapshots {
		ids[s.SnapshotID] = true
	}
	var files []File
	for id, f := range StatisticsFiles(m) {
		if ids[id] {
			files = append(files, f)
		}
	}
	return files
}

// outlivingStatistics returns the statistics files that a table names for snapshots which it no longer has.
// Its other snapshots may share them.
func outlivingStatistics(m table.Metadata) []File {
	var files []File
	for id, f := range StatisticsFiles(m) {
		if m.SnapshotByID(id) == nil {
			files = append(files, f)
		}
	}
	return files
}

// splitSnapshots returns a table's snapshots that have one of the ids, and the others.
func splitSnapshots(m table.Metadata, ids []int64) (expired, retained []table.Snapshot) {
	expires := map[int64]bool{}
	for _, id := range ids {
		expires[id] = true
	}
	for _, s := range m.Snapshots() {
		if expires[s.SnapshotID] {
			expired = append(expired, s)
		} else {
			retained = append(retained, s)
		}
	}
	return expired, retained
}
