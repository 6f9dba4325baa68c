package snapshot

import (
	"context"
	"errors"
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
	// Remove has files of the view that the edit is written to, which know their places in its manifests.
	Remove []*File
	// RemoveAll removes every file of the snapshot instead, whether or not the view has it.
	RemoveAll bool
	// AddManifests take the place of the manifests at the paths in RemoveManifests.
	// They list the same files.
	AddManifests    []manifest.Manifest
	RemoveManifests []string
	// Summary has more entries for the snapshot's summary.
	Summary map[string]string
}

// A Pending is a snapshot that is written but not committed.
type Pending struct {
	ID       int64
	Snapshot *table.Snapshot
	// SameFiles says that the snapshot has exactly the data files and delete files of its parent.
	SameFiles bool
	// Updates add the snapshot to the table's metadata, and move its branch to it.
	Updates []table.Update
	// Files are the locations of the new files that the snapshot needs.
	Files []string
	// Moved counts the deletion vectors that left their Puffin file only because the edit
	// removed another vector from it.
	Moved int
}

// Append writes the snapshot that adds files to a branch. It needs no loaded view.
func Append(ctx context.Context, fs fileio.FS, m table.Metadata, branch string, add []*File) (Pending, error) {
	v, err := NewReader(fs).Unread(ctx, m, branch)
	if err != nil {
		return Pending{}, err
	}
	return v.Write(ctx, fs, Edit{Operation: table.OpAppend, Add: add})
}

// Write writes the manifests and manifest list of the snapshot that follows v, which need not have
// all files. It reads only the manifests that lose a file, those that it merges or drops as empty,
// and those that have no row ids yet. See also [Attempts].
func (v *View) Write(ctx context.Context, fs fileio.FS, edit Edit) (Pending, error) {
	if v.selection.Purpose != Writing && len(edit.Remove) > 0 {
		return Pending{}, errors.New("the view was not loaded for writing, so it cannot tell which files may go")
	}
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
	manifests, err := w.writeManifests(ctx, edit)
	if err != nil {
		return Pending{}, err
	}
	s := w.newSnapshot(summarize(v.Snapshot, edit, manifests))
	list, err := manifest.WriteList(v.Metadata.Version(), s, slices.Concat(manifests.created, manifests.kept))
	if err != nil {
		return Pending{}, err
	}
	if err := fileio.WriteFile(ctx, fs, s.ManifestList, list); err != nil {
		return Pending{}, err
	}

	files := []string{s.ManifestList}
	for _, m := range manifests.created {
		files = append(files, m.Path)
	}
	for _, f := range edit.Add {
		files = append(files, f.Path)
	}
	return Pending{
		ID:        w.snapshotID,
		Snapshot:  s,
		SameFiles: len(edit.Add) == 0 && len(edit.Remove) == 0 && !edit.RemoveAll,
		Updates:   []table.Update{table.NewAddSnapshotUpdate(s), MoveBranch(v.Metadata, v.Branch, w.snapshotID)},
		Files:     files,
		Moved:     len(edit.Remove) - requestedRemovals,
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
