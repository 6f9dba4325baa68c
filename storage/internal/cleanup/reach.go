// Package cleanup finds the files that a table no longer needs. It stops at any
// metadata that it cannot read, since that might be what needs them.
package cleanup

import (
	"context"
	"iter"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Kind is the part that a file plays in a table.
type Kind string

// The kinds of file.
const (
	Data           Kind = "data file"
	PositionDelete Kind = "position delete file"
	EqualityDelete Kind = "equality delete file"
	Manifest       Kind = "manifest"
	ManifestList   Kind = "manifest list"
	Statistics     Kind = "statistics file"
	Metadata       Kind = "metadata file"
	Orphan         Kind = "orphan file"
	InTrash        Kind = "trashed file"
)

// A File is a file that some snapshot reaches, or that none does.
type File struct {
	Kind     Kind
	Location string
	Size     int64
}

// KindOf returns the kind of a data or delete file.
func KindOf(e *manifest.Entry) Kind {
	return [...]Kind{manifest.Data: Data, manifest.PositionDeletes: PositionDelete, manifest.EqualityDeletes: EqualityDelete}[e.Content]
}

// A Walker finds the files that snapshots reach. It remembers what it has read,
// so a second walk after a commit costs only what is new.
type Walker struct {
	fs fileio.FS

	mu        sync.Mutex
	lists     map[string]list
	manifests map[string]*contents
}

type list struct {
	size      int64
	manifests []*contents
}

type contents struct {
	manifest.Manifest
	read       bool
	files      []File
	keyColumns []int
}

// NewWalker returns a walker that has read nothing.
func NewWalker(fs fileio.FS) *Walker {
	return &Walker{fs: fs, lists: map[string]list{}, manifests: map[string]*contents{}}
}

// Reach returns the files of some of a table's snapshots, each location once.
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
	// The order is that of deletion: a file goes before what points to it.
	for _, m := range manifests {
		add(m.files...)
	}
	for _, m := range manifests {
		add(File{Manifest, m.Path, m.Length})
	}
	ids := map[int64]bool{}
	for _, s := range snapshots {
		ids[s.SnapshotID] = true
		add(File{ManifestList, s.ManifestList, w.lists[s.ManifestList].size})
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
			if !yield(s.SnapshotID, File{Statistics, s.StatisticsPath, s.FileSizeInBytes}) {
				return
			}
		}
		for s := range m.PartitionStatistics() {
			if !yield(s.SnapshotID, File{Statistics, s.StatisticsPath, s.FileSizeInBytes}) {
				return
			}
		}
	}
}

// read returns the distinct manifests of snapshots, with their files.
func (w *Walker) read(ctx context.Context, snapshots []table.Snapshot) ([]*contents, error) {
	if err := snapshot.Each(ctx, snapshots, w.readList); err != nil {
		return nil, err
	}
	var all, unread []*contents
	seen := map[*contents]bool{}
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
	return all, snapshot.Each(ctx, unread, func(ctx context.Context, _ int, m *contents) error {
		files, err := snapshot.Entries(ctx, w.fs, m.Manifest)
		for _, f := range files {
			m.files = append(m.files, File{KindOf(f), f.Path, f.Size})
		}
		m.read = err == nil
		m.keyColumns = keyColumns(files)
		return err
	})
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
	manifests := make([]*contents, len(listed))
	for i, m := range listed {
		if w.manifests[m.Path] == nil {
			w.manifests[m.Path] = &contents{Manifest: m}
		}
		manifests[i] = w.manifests[m.Path]
	}
	w.lists[s.ManifestList] = list{size, manifests}
	return nil
}

// Released returns the files that only the snapshots with the given ids reach.
func (w *Walker) Released(ctx context.Context, m table.Metadata, ids []int64) ([]File, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	expired, retained := split(m, ids)
	needed, err := w.Reach(ctx, m, retained)
	if err != nil {
		return nil, err
	}
	candidates, err := w.Reach(ctx, m, expired)
	if err != nil {
		return nil, err
	}
	var paths fileio.Resolver
	keep := map[fileio.URI]bool{}
	for _, f := range needed {
		for _, u := range paths.Needs(f.Location) {
			keep[u] = true
		}
	}
	var released []File
	for _, f := range candidates {
		if u := paths.File(f.Location); !keep[u] {
			keep[u] = true
			released = append(released, f)
		}
	}
	return released, nil
}

func split(m table.Metadata, ids []int64) (expired, retained []table.Snapshot) {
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
