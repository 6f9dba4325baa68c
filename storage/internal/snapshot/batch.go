package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// batchFiles is how many files a commit lists together when it writes several manifests again. Larger
// manifests stay apart, so that they keep their ranges of partitions, and are written in parallel.
const batchFiles = 10_000

// A batch is a part of a commit whose entries are written together, usually as one manifest.
type batch struct {
	kind    manifestKind
	added   []*File
	sources []source
	files   int64 // about how many entries it has

	written []manifest.Manifest // nil until the batch is written
	removed tally               // of the files that it has written as deleted
}

// A source is a manifest of the parent snapshot, with the files that a commit removes from it.
type source struct {
	Manifest
	removed []*File // in order of Ordinal
	emptied bool    // whether it loses all its files instead
}

// A listedKey identifies the entries of a manifest, with all that they inherit from the list.
type listedKey struct {
	manifestKey
	sequence, snapshotID int64
}

func listedKeyOf(m manifest.Manifest) listedKey {
	return listedKey{manifestKey: keyOf(m), sequence: m.Sequence, snapshotID: m.SnapshotID}
}

// assignRemovals finds the manifest of each file to remove.
func assignRemovals(manifests []Manifest, edit Edit) ([]source, error) {
	remove := edit.Remove
	byManifest := map[string][]*File{}
	for _, f := range remove {
		byManifest[f.Manifest] = append(byManifest[f.Manifest], f)
	}

	sources := make([]source, len(manifests))
	assigned := 0
	for i, m := range manifests {
		sources[i] = source{Manifest: m, emptied: edit.RemoveAll}
		if files := byManifest[m.Path]; len(files) > 0 {
			// A list may name a manifest twice, the newer first, and each of the two then loses an entry once.
			sources[i].removed, byManifest[m.Path] = oneForEachEntry(files)
			assigned += len(sources[i].removed)
		}
	}
	if assigned != len(remove) {
		return nil, fmt.Errorf("the snapshot has %d entries for the %d files to remove", assigned, len(remove))
	}
	return sources, nil
}

// oneForEachEntry divides files of one manifest into the newest for each ordinal, in order, and the others.
func oneForEachEntry(files []*File) (newest, others []*File) {
	slices.SortFunc(files, func(a, b *File) int {
		return cmp.Or(cmp.Compare(a.Ordinal, b.Ordinal), cmp.Compare(b.Sequence, a.Sequence))
	})
	for i, f := range files {
		if i > 0 && files[i-1].Ordinal == f.Ordinal {
			others = append(others, f)
		} else {
			newest = append(newest, f)
		}
	}
	return newest, others
}

// A commitPlan divides the work of a commit into batches.
type commitPlan struct {
	batches []*batch
	// added and sources are what no batch has yet.
	added   []*File
	sources []source
}

func kindOfFile(f *File) manifestKind {
	return manifestKind{spec: f.Partition.Spec.ID, deletes: f.Kind != Data}
}

// reuse takes over those batches of an earlier attempt that have the same inputs now.
func (p *commitPlan) reuse(earlier []*batch) {
	if len(earlier) == 0 {
		return
	}
	available := make(map[listedKey]source, len(p.sources))
	for _, s := range p.sources {
		available[listedKeyOf(s.Manifest.Manifest)] = s
	}
	if len(available) < len(p.sources) {
		return // The list names a manifest twice, so a key does not say which is meant.
	}

	for _, b := range earlier {
		// Of each kind, one batch has all the added files.
		isOfKind := func(f *File) bool { return kindOfFile(f) == b.kind }
		if len(b.added) > 0 && !slices.EqualFunc(b.added, filter(p.added, isOfKind), sameEntry) {
			continue
		}
		if !claim(available, b.sources) {
			continue
		}
		if len(b.added) > 0 {
			p.added = slices.DeleteFunc(p.added, isOfKind)
		}
		p.batches = append(p.batches, b)
	}
	p.sources = filter(p.sources, func(s source) bool {
		_, unclaimed := available[listedKeyOf(s.Manifest.Manifest)]
		return unclaimed
	})
}

// claim takes sources out of those that are available, if all are there and lose the same files.
func claim(available map[listedKey]source, sources []source) bool {
	claimed := make(map[listedKey]bool, len(sources))
	for _, s := range sources {
		key := listedKeyOf(s.Manifest.Manifest)
		now, ok := available[key]
		if !ok || claimed[key] || !slices.EqualFunc(s.removed, now.removed, sameEntry) {
			return false
		}
		claimed[key] = true
	}
	for key := range claimed {
		delete(available, key)
	}
	return true
}

// sameEntry reports whether two attempts mean the same file. A new file's location is never used twice.
func sameEntry(a, b *File) bool { return Same(a, b) && a.Ordinal == b.Ordinal }

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// divide makes batches of the added files, and of the manifests that lose a file or are merged.
// It returns the other manifests, which stay as they are.
func (p *commitPlan) divide(policy Policy) (kept []manifest.Manifest) {
	latest := map[manifestKind]*batch{}
	start := func(kind manifestKind) *batch {
		latest[kind] = &batch{kind: kind}
		p.batches = append(p.batches, latest[kind])
		return latest[kind]
	}

	for _, f := range p.added {
		b := latest[kindOfFile(f)]
		if b == nil {
			b = start(kindOfFile(f))
		}
		b.added = append(b.added, f)
		b.files++
	}

	merge := policy.toMerge(p.sources)
	for _, s := range p.sources {
		m := s.Manifest.Manifest
		if len(s.removed) == 0 && !s.emptied && !merge[m.Path] {
			kept = append(kept, m)
			continue
		}
		b := latest[kindOf(m)]
		if b == nil || b.files+m.LiveFiles() > batchFiles {
			b = start(kindOf(m))
		}
		b.sources = append(b.sources, s)
		b.files += m.LiveFiles()
	}
	return kept
}

// writeBatch writes the manifests of a batch. So many more goroutines may help to compress them.
func (w *writer) writeBatch(ctx context.Context, b *batch, helpers int) error {
	out, err := w.newOutput(b.kind)
	if err != nil {
		return err
	}
	defer out.abort()
	out.background = helpers
	encoder, err := w.newEncoder(b.kind)
	if err != nil {
		return err
	}
	var removed tally
	add := func(f *File, status manifest.Status) error {
		if status == manifest.Deleted {
			removed.add(f)
		}
		e, err := encoder.encode(f, status)
		if err != nil {
			return err
		}
		return out.add(ctx, e, f.Partition)
	}

	for _, f := range b.added {
		if err := add(f, manifest.Added); err != nil {
			return err
		}
	}
	manifests := make([]Manifest, len(b.sources))
	for i, s := range b.sources {
		manifests[i] = s.Manifest
	}
	err = w.scanInOrder(ctx, manifests, func(i int, scan scanFunc) error { return b.sources[i].copy(scan, add) })
	if err != nil {
		return err
	}

	if err := out.flush(ctx); err != nil {
		return err
	}
	b.written = out.written
	b.removed = removed
	return nil
}

// copy passes each of the source's live files to add, with its status in the new snapshot.
func (s source) copy(scan scanFunc, add func(*File, manifest.Status) error) error {
	toRemove := s.removed
	err := scan(func(f *File) error {
		switch {
		case len(toRemove) > 0 && sameEntry(toRemove[0], f):
			toRemove = toRemove[1:]
		case !s.emptied:
			return add(f, manifest.Existing)
		}
		// Leaving the file out is not enough: Java's writers find conflicts by these entries.
		return add(f, manifest.Deleted)
	})
	if err == nil && len(toRemove) > 0 {
		return fmt.Errorf("manifest %s has no entry for %s, which is to be removed", s.Path, toRemove[0].Path)
	}
	return err
}
