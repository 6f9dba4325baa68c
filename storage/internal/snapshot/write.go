package snapshot

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// An Edit is the difference between a snapshot and the next.
type Edit struct {
	Operation table.Operation
	Add       []*File
	Remove    []*File // of the view that the edit applies to
}

// A Pending is a snapshot that is written but not committed.
type Pending struct {
	ID      int64
	Updates []table.Update
	// Files are the new files that the snapshot needs.
	Files []string
}

// Append writes the snapshot that adds files to the current one. Unlike
// View.Write, it reads no manifests.
func Append(ctx context.Context, fs fileio.FS, m table.Metadata, add []*File) (Pending, error) {
	v, err := NewView(fs, m)
	if err != nil {
		return Pending{}, err
	}
	v.Snapshot = m.CurrentSnapshot()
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
	w := &writer{view: v, fs: fs, id: rand.Int64(), name: uuid.NewString(), dir: catalog.MetadataDir(v.Metadata)}
	kept, replaced, err := w.sort(edit)
	if err != nil {
		return Pending{}, err
	}
	var manifests []manifest.Manifest
	for _, b := range w.buckets {
		for len(b.entries) > 0 {
			m, err := w.writeManifest(ctx, b)
			if err != nil {
				return Pending{}, err
			}
			manifests = append(manifests, m)
		}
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
	return Pending{ID: w.id, Files: w.files, Updates: []table.Update{table.NewAddSnapshotUpdate(s), moveMain(v.Metadata, w.id)}}, nil
}

// moveMain points main at a snapshot and keeps the branch's retention settings.
func moveMain(m table.Metadata, id int64) table.Update {
	var main table.SnapshotRef
	for name, ref := range m.Refs() {
		if name == table.MainBranch {
			main = ref
		}
	}
	return table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef,
		orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep))
}

type writer struct {
	view    *View
	fs      fileio.FS
	id      int64
	name    string
	dir     string
	buckets []*bucket
	files   []string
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
func (w *writer) sort(edit Edit) (kept []manifest.Manifest, replaced int, err error) {
	for _, f := range edit.Add {
		w.put(f, manifest.Added)
	}
	remove := map[*File]bool{}
	for _, f := range edit.Remove {
		remove[f] = true
	}
	removed := 0
	for _, m := range w.view.Manifests {
		if !slices.ContainsFunc(m.Live, func(f *File) bool { return remove[f] }) {
			if len(m.Live) > 0 || m.Files[manifest.Added] != 0 || m.Files[manifest.Existing] != 0 {
				kept = append(kept, m.Manifest)
			}
			continue
		}
		replaced++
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
	return kept, replaced, nil
}

func (w *writer) put(f *File, status manifest.Status) {
	e := *f.Entry
	e.Status, e.Sequence = status, f.Sequence
	if status != manifest.Existing {
		e.SnapshotID = w.id
	}
	key := bucketKey{f.Partition.Spec.ID, f.Kind != Data, manifest.OrderClass(f.Partition.Values)}
	i := slices.IndexFunc(w.buckets, func(b *bucket) bool { return b.bucketKey == key })
	if i < 0 {
		i, w.buckets = len(w.buckets), append(w.buckets, &bucket{bucketKey: key})
	}
	w.buckets[i].entries = append(w.buckets[i].entries, &e)
}

// writeManifest takes entries from b until the manifest has its target size.
func (w *writer) writeManifest(ctx context.Context, b *bucket) (m manifest.Manifest, err error) {
	spec := w.view.Specs[b.spec]
	if spec == nil {
		return m, fmt.Errorf("partition spec %d was removed from the table", b.spec)
	}
	target, err := setting.Int(w.view.Metadata.Properties(), table.ManifestTargetSizeBytesKey, table.ManifestTargetSizeBytesDefault, 1)
	if err != nil {
		return m, err
	}
	out, err := manifest.NewWriter(w.view.Metadata.Version(), w.view.Schema, spec, b.deletes, w.id)
	if err != nil {
		return m, err
	}
	for full := false; len(b.entries) > 0 && !full; b.entries, full = b.entries[1:], out.Size() >= target {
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
