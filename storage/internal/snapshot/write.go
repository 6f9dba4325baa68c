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
	Remove    []*File // of the view that the edit applies to
	// AddManifests, of existing files, stand in for those at the paths RemoveManifests.
	AddManifests    []manifest.Manifest
	RemoveManifests []string
	// Summary has more entries for the snapshot's summary.
	Summary map[string]string
}

// A Pending is a snapshot that is written but not committed.
type Pending struct {
	ID      int64
	Updates []table.Update
	// Files are the new files that the snapshot needs.
	Files []string
	// Moved counts the deletion vectors that had to leave a shared file with those that the edit removed.
	Moved int
}

// Append writes the snapshot that adds files to a branch. It reads only the
// manifests that it merges or drops, and those that await row ids.
func Append(ctx context.Context, fs fileio.FS, m table.Metadata, branch string, add []*File) (Pending, error) {
	v, err := NewView(fs, m)
	if err != nil {
		return Pending{}, err
	}
	v.Branch = branch
	if v.Snapshot, err = Head(m, branch); err != nil {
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
	asked := len(edit.Remove)
	edit, err := v.vacatePuffinFiles(ctx, fs, edit)
	if err != nil {
		return Pending{}, err
	}
	w, err := newWriter(v, fs)
	if err != nil {
		return Pending{}, err
	}
	kept, replaced, err := w.sort(ctx, edit)
	if err != nil {
		return Pending{}, err
	}
	manifests, err := w.flush(ctx)
	if err != nil {
		return Pending{}, err
	}
	for _, m := range edit.AddManifests {
		m.SnapshotID = w.id
		manifests = append(manifests, m)
		w.files = append(w.files, m.Path)
	}
	s := w.newSnapshot(summarize(v.Snapshot, edit, len(manifests), len(kept), replaced))
	list, err := manifest.WriteList(v.Metadata.Version(), s, append(manifests, kept...))
	if err != nil {
		return Pending{}, err
	}
	if err := w.writeFile(ctx, s.ManifestList, list); err != nil {
		return Pending{}, err
	}
	for _, f := range edit.Add {
		w.files = append(w.files, f.Path)
	}
	updates := []table.Update{table.NewAddSnapshotUpdate(s), MoveBranch(v.Metadata, v.Branch, w.id)}
	return Pending{ID: w.id, Files: w.files, Updates: updates, Moved: len(edit.Remove) - asked}, nil
}

// checkVectors is the last guard against a second vector on a base, which would
// make the table unreadable.
func (v *View) checkVectors(edit Edit) error {
	vectors := map[string]int{}
	for sign, files := range map[int][]*File{1: slices.Concat(v.Deletes, edit.Add), -1: edit.Remove} {
		for _, f := range files {
			if f.Kind == Vector {
				vectors[f.Target] += sign
			}
		}
	}
	for _, f := range edit.Add {
		if f.Kind == Vector && vectors[f.Target] > 1 {
			return fmt.Errorf("the commit would give %s two deletion vectors, so it was not made", f.Target)
		}
	}
	return nil
}

type writer struct {
	view    *View
	fs      fileio.FS
	id      int64
	name    string
	dir     string
	buckets []*bucket
	files   []string
	policy  Policy
}

func newWriter(v *View, fs fileio.FS) (*writer, error) {
	policy, err := ManifestPolicy(v.Metadata.Properties())
	return &writer{view: v, fs: fs, id: rand.Int64(), name: uuid.NewString(), dir: catalog.MetadataDir(v.Metadata), policy: policy}, err
}

// A bucket is entries that can share a manifest.
type bucket struct {
	bucketKey
	entries []*manifest.Entry
}

type bucketKey struct {
	spec    int
	deletes bool
	class   string
}

// sort puts the entries to be written into buckets, and returns the manifests
// that stay as they are and the number that do not.
func (w *writer) sort(ctx context.Context, edit Edit) (kept []manifest.Manifest, replaced int, err error) {
	for _, f := range edit.Add {
		w.put(f, manifest.Added)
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
		if !merge[m.Path] && !slices.ContainsFunc(m.Live, func(f *File) bool { return remove[f] }) {
			kept = append(kept, m.Manifest)
			continue
		}
		if m.Live == nil {
			if m.Live, err = Read(ctx, w.fs, w.view.Specs, m.Manifest); err != nil {
				return nil, 0, err
			}
		}
		for _, f := range m.Live {
			if remove[f] {
				// Java's writers find conflicts by these entries.
				w.put(f, manifest.Deleted)
				removed++
			} else {
				w.put(f, manifest.Existing)
			}
		}
	}
	if removed != len(edit.Remove) {
		return nil, 0, fmt.Errorf("the snapshot has %d entries for the %d files to remove", removed, len(edit.Remove))
	}
	return kept, len(manifests) - len(kept) + len(swapped), nil
}

// flush writes the entries that have been put.
func (w *writer) flush(ctx context.Context) (manifests []manifest.Manifest, _ error) {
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

func (w *writer) put(f *File, status manifest.Status) {
	e := *f.Entry
	e.Status = status
	e.Sequence = f.Sequence
	if status != manifest.Existing {
		e.SnapshotID = w.id
	}
	key := bucketKey{f.Partition.Spec.ID, f.Kind != Data, manifest.OrderClass(f.Partition.Values)}
	i := slices.IndexFunc(w.buckets, func(b *bucket) bool { return b.bucketKey == key })
	if i < 0 {
		i = len(w.buckets)
		w.buckets = append(w.buckets, &bucket{bucketKey: key})
	}
	w.buckets[i].entries = append(w.buckets[i].entries, &e)
}

// writeManifest takes entries from b until the manifest has its target size.
func (w *writer) writeManifest(ctx context.Context, b *bucket) (m manifest.Manifest, err error) {
	spec := w.view.Specs[b.spec]
	if spec == nil {
		return m, fmt.Errorf("partition spec %d was removed from the table", b.spec)
	}
	out, err := manifest.NewWriter(w.view.Metadata.Version(), w.view.Schema, spec, b.deletes, w.id)
	if err != nil {
		return m, err
	}
	for full := false; len(b.entries) > 0 && !full; b.entries, full = b.entries[1:], out.Size() >= w.policy.target {
		if err := out.Add(b.entries[0]); err != nil {
			return m, err
		}
	}
	data, m, err := out.Finish(fileio.Join(w.dir, fmt.Sprintf("%s-m%d.avro", w.name, len(w.files))))
	if err != nil {
		return m, err
	}
	return m, w.writeFile(ctx, m.Path, data)
}

func (w *writer) writeFile(ctx context.Context, location string, data []byte) error {
	w.files = append(w.files, location)
	return fileio.WriteFile(ctx, w.fs, location, data)
}

func (w *writer) newSnapshot(summary *table.Summary) *table.Snapshot {
	m := w.view.Metadata
	s := &table.Snapshot{
		SnapshotID:   w.id,
		TimestampMs:  max(time.Now().UnixMilli(), m.LastUpdatedMillis()),
		ManifestList: fileio.Join(w.dir, fmt.Sprintf("snap-%d-1-%s.avro", w.id, w.name)),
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
