package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/partition"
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
	v := &View{Metadata: m, Snapshot: m.CurrentSnapshot(), Schema: m.CurrentSchema()}
	var err error
	if v.Specs, err = partition.Resolve(m); err != nil {
		return Pending{}, err
	}
	list, _, err := List(ctx, fs, v.Snapshot)
	if err != nil {
		return Pending{}, err
	}
	for _, manifest := range list {
		v.Manifests = append(v.Manifests, Manifest{ManifestFile: manifest})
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
	var manifests []iceberg.ManifestFile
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
	if err := w.writeList(ctx, s, append(manifests, kept...)); err != nil {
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
	spec    int
	content iceberg.ManifestContent
	entries []entry
}

type entry struct {
	*File
	status iceberg.ManifestEntryStatus
}

// sort puts the entries to be written into buckets, and returns the manifests
// that stay as they are and the number that do not.
func (w *writer) sort(edit Edit) (kept []iceberg.ManifestFile, replaced int, err error) {
	for _, f := range edit.Add {
		w.put(f, iceberg.EntryStatusADDED)
	}
	remove := map[*File]bool{}
	for _, f := range edit.Remove {
		remove[f] = true
	}
	removed := 0
	for _, m := range w.view.Manifests {
		if !slices.ContainsFunc(m.Files, func(f *File) bool { return remove[f] }) {
			if m.HasAddedFiles() || m.HasExistingFiles() {
				kept = append(kept, m.ManifestFile)
			}
			continue
		}
		replaced++
		for _, f := range m.Files {
			if remove[f] {
				// Java's writers find conflicts by these entries.
				w.put(f, iceberg.EntryStatusDELETED)
				removed++
			} else {
				w.put(f, iceberg.EntryStatusEXISTING)
			}
		}
	}
	if removed != len(edit.Remove) {
		return nil, 0, fmt.Errorf("the snapshot has %d entries for the %d files to remove", removed, len(edit.Remove))
	}
	return kept, replaced, nil
}

func (w *writer) put(f *File, status iceberg.ManifestEntryStatus) {
	content := iceberg.ManifestContentDeletes
	if f.Kind == Data {
		content = iceberg.ManifestContentData
	}
	i := slices.IndexFunc(w.buckets, func(b *bucket) bool { return b.spec == f.Partition.Spec.ID && b.content == content })
	if i < 0 {
		i, w.buckets = len(w.buckets), append(w.buckets, &bucket{spec: f.Partition.Spec.ID, content: content})
	}
	w.buckets[i].entries = append(w.buckets[i].entries, entry{f, status})
}

// writeManifest takes entries from b until the manifest has its target size.
func (w *writer) writeManifest(ctx context.Context, b *bucket) (iceberg.ManifestFile, error) {
	m := w.view.Metadata
	spec := w.view.Specs[b.spec]
	if spec == nil {
		return nil, fmt.Errorf("partition spec %d was removed from the table", b.spec)
	}
	var buf bytes.Buffer
	out, err := iceberg.NewManifestWriter(m.Version(), &buf, spec.Iceberg(), spec.WithSources(w.view.Schema), w.id, iceberg.WithManifestWriterContent(b.content))
	if err != nil {
		return nil, fmt.Errorf("start a manifest: %w", err)
	}
	target := m.Properties().GetInt(table.ManifestTargetSizeBytesKey, table.ManifestTargetSizeBytesDefault)
	for full := false; len(b.entries) > 0 && !full; b.entries, full = b.entries[1:], buf.Len() >= target {
		if err := w.encode(out, b.entries[0]); err != nil {
			return nil, fmt.Errorf("add %s to a manifest: %w", b.entries[0].Path, err)
		}
	}
	if err := out.Close(); err != nil {
		return nil, fmt.Errorf("finish a manifest: %w", err)
	}
	location := fileio.Join(w.dir, fmt.Sprintf("%s-m%d.avro", w.name, len(w.files)))
	if err := w.writeFile(ctx, location, buf.Bytes()); err != nil {
		return nil, err
	}
	return out.ToManifestFile(location, int64(buf.Len()))
}

func (w *writer) encode(out *iceberg.ManifestWriter, e entry) error {
	switch e.status {
	case iceberg.EntryStatusDELETED:
		return out.Delete(e.entry)
	case iceberg.EntryStatusEXISTING:
		return out.Existing(e.entry)
	}
	var sequence *int64
	if e.Sequence != Inherit {
		sequence = &e.Sequence
	}
	return out.Add(iceberg.NewManifestEntry(e.status, &w.id, sequence, nil, e.Data))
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
	return s
}

// writeList writes the manifest list, which on version 3 also hands out row ids.
func (w *writer) writeList(ctx context.Context, s *table.Snapshot, manifests []iceberg.ManifestFile) error {
	m := w.view.Metadata
	var (
		buf bytes.Buffer
		out *iceberg.ManifestListWriter
		err error
	)
	switch m.Version() {
	case 1:
		out, err = iceberg.NewManifestListWriterV1(&buf, w.id, s.ParentSnapshotID)
	case 2:
		out, err = iceberg.NewManifestListWriterV2(&buf, w.id, s.SequenceNumber, s.ParentSnapshotID)
	default:
		out, err = iceberg.NewManifestListWriterV3(&buf, w.id, s.SequenceNumber, m.NextRowID(), s.ParentSnapshotID)
	}
	if err == nil {
		err = out.AddManifests(manifests)
	}
	if err == nil {
		err = out.Close()
	}
	if err != nil {
		return fmt.Errorf("encode the manifest list: %w", err)
	}
	if next := out.NextRowID(); next != nil {
		s.FirstRowID, s.AddedRows = new(m.NextRowID()), new(*next-m.NextRowID())
	}
	return w.writeFile(ctx, s.ManifestList, buf.Bytes())
}
