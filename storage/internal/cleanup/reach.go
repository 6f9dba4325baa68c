package cleanup

import (
	"context"
	"iter"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Walker finds the files that snapshots reach. It remembers what it has read,
// so a second walk after a commit costs only what is new.
type Walker struct {
	fs fileio.FS

	mu        sync.Mutex
	lists     map[string]manifestList   // by location
	manifests map[string]*knownManifest // by location
}

type manifestList struct {
	size      int64
	manifests []*knownManifest
}

// A knownManifest is a manifest that some list has named. The other fields are set once it is read.
type knownManifest struct {
	manifest.Manifest
	read       bool
	files      []File
	keyColumns []int // the field ids by which its equality deletes match rows
}

// NewWalker returns a walker that has read nothing.
func NewWalker(fs fileio.FS) *Walker {
	return &Walker{fs: fs, lists: map[string]manifestList{}, manifests: map[string]*knownManifest{}}
}

// Reach returns the files of some of a table's snapshots, each location once. They are in
// the order in which to delete them: a file comes before whatever points to it.
func (w *Walker) Reach(ctx context.Context, m table.Metadata, snapshots []table.Snapshot) ([]File, error) {
	manifests, err := w.read(ctx, snapshots)
	if err != nil {
		return nil, err
	}

	var files []File
	seen := map[string]bool{}
	add := func(more ...File) {
		for _, f := range more {
			if !seen[f.Location] {
				seen[f.Location] = true
				files = append(files, f)
			}
		}
	}

	for _, known := range manifests {
		add(known.files...)
	}
	for _, known := range manifests {
		add(File{Kind: Manifest, Location: known.Path, Size: known.Length})
	}
	ids := map[int64]bool{}
	for _, s := range snapshots {
		ids[s.SnapshotID] = true
		add(File{Kind: ManifestList, Location: s.ManifestList, Size: w.lists[s.ManifestList].size})
	}
	for id, f := range StatisticsFiles(m) {
		if ids[id] {
			add(f)
		}
	}
	return files, nil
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

// AllFiles returns every file of a table, its metadata files too. With an error, it returns those that it has found.
func AllFiles(ctx context.Context, state catalog.State) ([]File, error) {
	m := state.Metadata
	files, err := NewWalker(state.Files).Reach(ctx, m, m.Snapshots())
	for entry := range m.PreviousFiles() {
		files = append(files, File{Kind: Metadata, Location: entry.MetadataFile})
	}
	files = append(files, File{Kind: Metadata, Location: state.Location})
	return files, err
}

// read returns the distinct manifests of snapshots, with their files.
func (w *Walker) read(ctx context.Context, snapshots []table.Snapshot) ([]*knownManifest, error) {
	if err := snapshot.Each(ctx, snapshots, w.readList); err != nil {
		return nil, err
	}

	var all, unread []*knownManifest
	seen := map[*knownManifest]bool{}
	for _, s := range snapshots {
		for _, m := range w.lists[s.ManifestList].manifests {
			if seen[m] {
				continue
			}
			seen[m] = true
			all = append(all, m)
			if !m.read {
				unread = append(unread, m)
			}
		}
	}

	if err := snapshot.Each(ctx, unread, w.readManifest); err != nil {
		return nil, err
	}
	return all, nil
}

func (w *Walker) readList(ctx context.Context, _ int, s table.Snapshot) error {
	w.mu.Lock()
	_, known := w.lists[s.ManifestList]
	w.mu.Unlock()
	if known {
		return nil
	}

	listed, size, err := snapshot.List(ctx, w.fs, &s)
	if err != nil {
		return err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	manifests := make([]*knownManifest, len(listed))
	for i, m := range listed {
		if w.manifests[m.Path] == nil {
			w.manifests[m.Path] = &knownManifest{Manifest: m}
		}
		manifests[i] = w.manifests[m.Path]
	}
	w.lists[s.ManifestList] = manifestList{size: size, manifests: manifests}
	return nil
}

func (w *Walker) readManifest(ctx context.Context, _ int, m *knownManifest) error {
	entries, err := snapshot.Entries(ctx, w.fs, m.Manifest)
	if err != nil {
		return err
	}
	for _, e := range entries {
		m.files = append(m.files, File{Kind: KindOf(e), Location: e.Path, Size: e.Size})
	}
	m.keyColumns = keyColumns(entries)
	m.read = true
	return nil
}

// Released returns the files that only the snapshots with the given ids reach.
func (w *Walker) Released(ctx context.Context, m table.Metadata, ids []int64) ([]File, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	expired, retained := splitSnapshots(m, ids)
	needed, err := w.Reach(ctx, m, retained)
	if err != nil {
		return nil, err
	}
	candidates, err := w.Reach(ctx, m, expired)
	if err != nil {
		return nil, err
	}

	// skip has the needed files, and then the released ones too, so that none comes twice in two spellings.
	var paths fileio.Resolver
	skip := map[fileio.URI]bool{}
	for _, f := range needed {
		for _, u := range paths.Needs(f.Location) {
			skip[u] = true
		}
	}
	var released []File
	for _, f := range candidates {
		if u := paths.File(f.Location); !skip[u] {
			skip[u] = true
			released = append(released, f)
		}
	}
	return released, nil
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
