package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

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
