package snapshot

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// A writer writes the metadata files of the snapshot that follows a view.
// Entries are queued first, and flush then writes them as manifests.
type writer struct {
	view       *View
	fs         fileio.FS
	policy     Policy
	snapshotID int64
	dir        string
	name       string    // a UUID that is part of every file name
	buckets    []*bucket // the queued entries
	files      []string  // the locations of the snapshot's new files
}

func newWriter(v *View, fs fileio.FS) (*writer, error) {
	policy, err := ManifestPolicy(v.Metadata.Properties())
	if err != nil {
		return nil, err
	}
	return &writer{
		view:       v,
		fs:         fs,
		policy:     policy,
		snapshotID: rand.Int64(),
		dir:        catalog.MetadataDir(v.Metadata),
		name:       uuid.NewString(),
	}, nil
}

// A bucket holds entries that can share a manifest.
type bucket struct {
	bucketKey
	entries []*manifest.Entry
}

// A bucketKey is what the entries of one manifest must have in common.
type bucketKey struct {
	spec       int
	deletes    bool
	orderClass string // see manifest.OrderClass
}

// queueEdit queues the files that an edit adds, and all files of each manifest that must be
// written again because it loses a file or is merged. It returns the manifests that stay as
// they are, and the number that do not.
func (w *writer) queueEdit(ctx context.Context, edit Edit) (kept []manifest.Manifest, replaced int, err error) {
	for _, f := range edit.Add {
		w.queue(f, manifest.Added)
	}
	remove := map[*File]bool{}
	for _, f := range edit.Remove {
		remove[f] = true
	}
	swapped := map[string]bool{}
	for _, path := range edit.RemoveManifests {
		swapped[path] = true
	}

	manifests, err := w.liveManifests(ctx)
	if err != nil {
		return nil, 0, err
	}
	manifests = slices.DeleteFunc(manifests, func(m Manifest) bool { return swapped[m.Path] })
	merge := w.policy.toMerge(manifests)

	removed := 0
	for _, m := range manifests {
		losesFile := slices.ContainsFunc(m.Live, func(f *File) bool { return remove[f] })
		if !losesFile && !merge[m.Path] {
			kept = append(kept, m.Manifest)
			continue
		}
		if err := w.load(ctx, &m); err != nil {
			return nil, 0, err
		}
		for _, f := range m.Live {
			if remove[f] {
				// Leaving the file out is not enough: Java's writers find conflicts by these entries.
				w.queue(f, manifest.Deleted)
				removed++
			} else {
				w.queue(f, manifest.Existing)
			}
		}
	}
	if removed != len(edit.Remove) {
		return nil, 0, fmt.Errorf("the snapshot has %d entries for the %d files to remove", removed, len(edit.Remove))
	}
	return kept, len(manifests) - len(kept) + len(swapped), nil
}

// load reads the live files of m, unless it has them already.
func (w *writer) load(ctx context.Context, m *Manifest) error {
	if m.Live != nil {
		return nil
	}
	live, err := Read(ctx, w.fs, w.view.Specs, m.Manifest)
	m.Live = live
	return err
}

// queue adds an entry for f to its bucket.
func (w *writer) queue(f *File, status manifest.Status) {
	e := *f.Entry
	e.Status = status
	e.Sequence = f.Sequence
	if status != manifest.Existing {
		e.SnapshotID = w.snapshotID
	}

	key := bucketKey{
		spec:       f.Partition.Spec.ID,
		deletes:    f.Kind != Data,
		orderClass: manifest.OrderClass(f.Partition.Values),
	}
	i := slices.IndexFunc(w.buckets, func(b *bucket) bool { return b.bucketKey == key })
	if i < 0 {
		i = len(w.buckets)
		w.buckets = append(w.buckets, &bucket{bucketKey: key})
	}
	w.buckets[i].entries = append(w.buckets[i].entries, &e)
}

// flush writes the queued entries, and returns the new manifests.
func (w *writer) flush(ctx context.Context) ([]manifest.Manifest, error) {
	var manifests []manifest.Manifest
	for _, b := range w.buckets {
		for len(b.entries) > 0 {
			m, err := w.writeManifest(ctx, b)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, m)
		}
	}
	return manifests, nil
}

// writeManifest writes one manifest. It takes entries from b until the manifest has its target size.
func (w *writer) writeManifest(ctx context.Context, b *bucket) (manifest.Manifest, error) {
	spec := w.view.Specs[b.spec]
	if spec == nil {
		return manifest.Manifest{}, fmt.Errorf("partition spec %d was removed from the table", b.spec)
	}
	out, err := manifest.NewWriter(w.view.Metadata.Version(), w.view.Schema, spec, b.deletes, w.snapshotID)
	if err != nil {
		return manifest.Manifest{}, err
	}

	for len(b.entries) > 0 {
		if err := out.Add(b.entries[0]); err != nil {
			return manifest.Manifest{}, err
		}
		b.entries = b.entries[1:]
		if out.Size() >= w.policy.targetSize {
			break
		}
	}

	name := fmt.Sprintf("%s-m%d.avro", w.name, len(w.files))
	data, m, err := out.Finish(fileio.Join(w.dir, name))
	if err != nil {
		return manifest.Manifest{}, err
	}
	if err := w.writeFile(ctx, m.Path, data); err != nil {
		return manifest.Manifest{}, err
	}
	return m, nil
}

func (w *writer) writeFile(ctx context.Context, location string, data []byte) error {
	w.files = append(w.files, location)
	return fileio.WriteFile(ctx, w.fs, location, data)
}

func (w *writer) newSnapshot(summary *table.Summary) *table.Snapshot {
	m := w.view.Metadata
	s := &table.Snapshot{
		SnapshotID: w.snapshotID,
		// The table's history must not run backwards if our clock is behind another writer's.
		TimestampMs:  max(time.Now().UnixMilli(), m.LastUpdatedMillis()),
		ManifestList: fileio.Join(w.dir, fmt.Sprintf("snap-%d-1-%s.avro", w.snapshotID, w.name)),
		Summary:      summary,
		SchemaID:     &w.view.Schema.ID,
	}
	if parent := w.view.Snapshot; parent != nil {
		s.ParentSnapshotID = &parent.SnapshotID
	}
	if m.Version() >= 2 {
		s.SequenceNumber = m.LastSequenceNumber() + 1
	}
	if m.Version() >= 3 {
		s.FirstRowID = new(m.NextRowID())
	}
	return s
}

// liveManifests returns the view's manifests that have live files. The counts in a manifest
// list may be wrong, so it reads a manifest wherever they would decide something: that the
// manifest is dropped as empty, or how many row ids it gets.
func (w *writer) liveManifests(ctx context.Context) ([]Manifest, error) {
	var live []Manifest
	for _, m := range w.view.Manifests {
		getsRowIDs := w.view.Metadata.Version() >= 3 && !m.Deletes && m.FirstRowID == nil
		if m.CountedEmpty() || getsRowIDs {
			if err := w.load(ctx, &m); err != nil {
				return nil, err
			}
		}
		if err := m.checkCounts(); err != nil {
			return nil, err
		}
		if getsRowIDs {
			m.recountRows()
		}
		if !m.CountedEmpty() {
			live = append(live, m)
		}
	}
	return live, nil
}

// recountRows replaces the manifest list's counts of live rows by the sums over the files.
func (m *Manifest) recountRows() {
	m.Rows[manifest.Added] = 0
	m.Rows[manifest.Existing] = 0
	for _, f := range m.Live {
		m.Rows[f.Entry.Status] += f.Rows
	}
}
