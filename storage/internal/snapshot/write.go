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

// An Edit is the difference between a snapshot and the next.
type Edit struct {
	Operation table.Operation
	Add       []*File
	// Remove must hold the very *File values of the view that the edit is written to.
	Remove []*File
	// AddManifests take the place of the manifests at the paths in RemoveManifests.
	// They list the same files.
	AddManifests    []manifest.Manifest
	RemoveManifests []string
	// Summary has more entries for the snapshot's summary.
	Summary map[string]string
}

// A Pending is a snapshot that is written but not committed.
type Pending struct {
	ID int64
	// Updates add the snapshot to the table's metadata, and move its branch to it.
	Updates []table.Update
	// Files are the locations of the new files that the snapshot needs.
	Files []string
	// Moved counts the deletion vectors that left their Puffin file only because the edit
	// removed another vector from it.
	Moved int
}

// Append writes the snapshot that adds files to a branch. It needs no loaded view, and so
// reads few manifests: those that it merges or drops, and those that have no row ids yet.
func Append(ctx context.Context, fs fileio.FS, m table.Metadata, branch string, add []*File) (Pending, error) {
	v, err := NewView(fs, m)
	if err != nil {
		return Pending{}, err
	}
	v.Branch = branch
	v.Snapshot, err = Head(m, branch)
	if err != nil {
		return Pending{}, err
	}

	list, _, err := List(ctx, fs, v.Snapshot)
	if err != nil {
		return Pending{}, err
	}
	for _, m := range list {
		v.Manifests = append(v.Manifests, Manifest{Manifest: m})
	}
	return v.Write(ctx, fs, Edit{Operation: table.OpAppend, Add: add})
}

// Write writes the manifests and manifest list of the snapshot that follows v.
func (v *View) Write(ctx context.Context, fs fileio.FS, edit Edit) (Pending, error) {
	if err := v.checkVectors(edit); err != nil {
		return Pending{}, err
	}
	requestedRemovals := len(edit.Remove)
	edit, err := v.vacatePuffinFiles(ctx, fs, edit)
	if err != nil {
		return Pending{}, err
	}

	w, err := newWriter(v, fs)
	if err != nil {
		return Pending{}, err
	}
	kept, replaced, err := w.queueEdit(ctx, edit)
	if err != nil {
		return Pending{}, err
	}
	created, err := w.flush(ctx)
	if err != nil {
		return Pending{}, err
	}
	for _, m := range edit.AddManifests {
		m.SnapshotID = w.snapshotID
		created = append(created, m)
		w.files = append(w.files, m.Path)
	}

	summary := summarize(v.Snapshot, edit, len(created), len(kept), replaced)
	s := w.newSnapshot(summary)
	list, err := manifest.WriteList(v.Metadata.Version(), s, append(created, kept...))
	if err != nil {
		return Pending{}, err
	}
	if err := w.writeFile(ctx, s.ManifestList, list); err != nil {
		return Pending{}, err
	}

	for _, f := range edit.Add {
		w.files = append(w.files, f.Path)
	}
	return Pending{
		ID:      w.snapshotID,
		Updates: []table.Update{table.NewAddSnapshotUpdate(s), MoveBranch(v.Metadata, v.Branch, w.snapshotID)},
		Files:   w.files,
		Moved:   len(edit.Remove) - requestedRemovals,
	}, nil
}

// checkVectors is the last guard against giving a data file a second deletion vector,
// which would make the table unreadable.
func (v *View) checkVectors(edit Edit) error {
	vectors := map[string]int{} // by data file, after the edit
	for _, f := range slices.Concat(v.Deletes, edit.Add) {
		if f.Kind == Vector {
			vectors[f.Target]++
		}
	}
	for _, f := range edit.Remove {
		if f.Kind == Vector {
			vectors[f.Target]--
		}
	}

	for _, f := range edit.Add {
		if f.Kind == Vector && vectors[f.Target] > 1 {
			return fmt.Errorf("the commit would give %s two deletion vectors, so it was not made", f.Target)
		}
	}
	return nil
}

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
