package snapshot

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A writer writes the metadata files of the snapshot that follows a view.
type writer struct {
	view       *View
	fs         fileio.FS
	attempts   *Attempts
	policy     Policy
	snapshotID int64
	dir        string
	name       string       // a UUID that is part of every file name
	started    atomic.Int64 // counts manifests, to name them
}

func newWriter(v *View, fs fileio.FS) (*writer, error) {
	policy, err := ManifestPolicy(v.Metadata.Properties())
	if err != nil {
		return nil, err
	}
	attempts := attemptOn(v, fs)
	return &writer{
		view:       v,
		fs:         fs,
		attempts:   attempts,
		policy:     policy,
		snapshotID: attempts.snapshotID,
		dir:        catalog.MetadataDir(v.Metadata),
		name:       uuid.NewString(),
	}, nil
}

// maxWorkers bounds the goroutines that work on one commit's manifests, and so their memory.
const maxWorkers = 4

func workers(ctx context.Context) int { return min(budget.Workers(ctx), maxWorkers) }

func (w *writer) spec(id int) (*partition.Spec, error) {
	spec := w.view.Specs[id]
	if spec == nil {
		return nil, fmt.Errorf("partition spec %d was removed from the table", id)
	}
	return spec, nil
}

// A manifestChange is what a commit does to the manifests of its parent.
type manifestChange struct {
	created, kept []manifest.Manifest
	replaced      int
	removed       tally // of the files
}

// writeManifests writes the files that an edit adds, and all files of each manifest that must be
// written again because it loses a file or is merged.
func (w *writer) writeManifests(ctx context.Context, edit Edit) (manifestChange, error) {
	swapped := map[string]bool{}
	for _, path := range edit.RemoveManifests {
		swapped[path] = true
	}
	manifests, err := w.liveManifests(ctx, swapped)
	if err != nil {
		return manifestChange{}, err
	}
	sources, err := assignRemovals(manifests, edit)
	if err != nil {
		return manifestChange{}, err
	}

	plan := commitPlan{added: slices.Clone(edit.Add), sources: sources}
	plan.reuse(filter(w.attempts.batches, func(b *batch) bool { return w.view.Specs[b.kind.spec] != nil }))
	kept := plan.divide(w.policy)
	unwritten := filter(plan.batches, func(b *batch) bool { return b.written == nil })
	err = inParallel(ctx, len(unwritten), workers(ctx), func(ctx context.Context, i int) error {
		return w.writeBatch(ctx, unwritten[i], (workers(ctx)-1)/len(unwritten))
	})
	if err != nil {
		return manifestChange{}, err
	}
	w.attempts.batches = plan.batches

	change := manifestChange{kept: kept, replaced: len(manifests) - len(kept) + len(swapped)}
	for _, b := range plan.batches {
		change.created = append(change.created, b.written...)
		change.removed.merge(b.removed)
	}
	for _, m := range edit.AddManifests {
		m.SnapshotID = w.snapshotID
		change.created = append(change.created, m)
	}
	return change, nil
}

// An entryEncoder encodes files of one kind as entries of the writer's snapshot.
type entryEncoder struct {
	encoder    *manifest.Encoder
	snapshotID int64
	entry      manifest.Entry // reused, so that encoding allocates nothing
}

func (w *writer) newEncoder(kind manifestKind) (*entryEncoder, error) {
	spec, err := w.spec(kind.spec)
	if err != nil {
		return nil, err
	}
	encoder, err := manifest.NewEncoder(w.view.Metadata.Version(), spec)
	if err != nil {
		return nil, err
	}
	return &entryEncoder{encoder: encoder, snapshotID: w.snapshotID}, nil
}

// encode returns the entry of a file, which is valid until the next call.
func (c *entryEncoder) encode(f *File, status manifest.Status) (manifest.Encoded, error) {
	c.entry = *f.Entry
	c.entry.Status = status
	c.entry.Sequence = f.Sequence
	if status != manifest.Existing {
		c.entry.SnapshotID = c.snapshotID
	}
	return c.encoder.Encode(&c.entry, f.Partition)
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

// liveManifests returns the view's manifests that have live files, other than the swapped ones. The
// counts in a manifest list may be wrong, so it reads a manifest wherever they would decide something:
// that the manifest is dropped as empty, or how many row ids it gets. It also reads one that has
// come from version 1 without counts, which later versions require.
func (w *writer) liveManifests(ctx context.Context, swapped map[string]bool) ([]Manifest, error) {
	version := w.view.Metadata.Version()
	needsCounts := func(m Manifest) bool {
		getsRowIDs := version >= 3 && !m.Deletes && m.FirstRowID == nil
		return !swapped[m.Path] && (getsRowIDs || version >= 2 && !m.Counted())
	}
	doubtful := filter(w.view.Manifests, func(m Manifest) bool { return m.CountedEmpty() || needsCounts(m) })
	if err := w.recount(ctx, doubtful); err != nil {
		return nil, err
	}

	live := make([]Manifest, 0, len(w.view.Manifests))
	for _, m := range w.view.Manifests {
		counted := w.attempts.recounted[m.Path]
		if err := CheckCount(m.Manifest, int(counted.LiveFiles())); err != nil {
			return nil, err
		}
		if needsCounts(m) {
			m.Files = counted.Files
			m.Rows = counted.Rows
		}
		if !m.CountedEmpty() && !swapped[m.Path] {
			live = append(live, m)
		}
	}
	return live, nil
}

// recount counts the files of those manifests that no earlier attempt has counted.
func (w *writer) recount(ctx context.Context, manifests []Manifest) error {
	manifests = filter(manifests, func(m Manifest) bool {
		_, known := w.attempts.recounted[m.Path]
		return !known
	})
	counts := make([]manifest.Manifest, len(manifests))
	err := Each(progress.With(ctx, nil), manifests, func(ctx context.Context, i int, m Manifest) error {
		return scan(ctx, w.fs, m.Manifest, withDeleted, func(r *manifest.Reader) error {
			counts[i].Count(r.Entry.Status, r.Entry.Rows)
			return nil
		})
	})
	if err != nil {
		return err
	}
	for i, m := range manifests {
		w.attempts.recounted[m.Path] = counts[i]
	}
	return nil
}
