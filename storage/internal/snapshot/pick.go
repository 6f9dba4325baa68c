package snapshot

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// sourceKey is the summary key under which a cherry-pick records the snapshot that it copied.
// Java looks for the same key, so neither of us picks a snapshot twice.
const sourceKey = "source-snapshot-id"

// Pick plans a cherry-pick, which applies the changes of one snapshot to the main branch. It
// returns the view of main and the edit to write to it. The view is nil if the snapshot directly
// follows the head of main, so that main can simply move to it.
func (r *Reader) Pick(ctx context.Context, m table.Metadata, id int64) (*View, Edit, error) {
	source := m.SnapshotByID(id)
	if source == nil {
		return nil, Edit{}, fault.Errorf(fault.ErrInvalid, "there is no snapshot %d; see the table's snapshots", id)
	}
	if err := checkNotPicked(m, source); err != nil {
		return nil, Edit{}, err
	}
	if isChildOf(source, m.CurrentSnapshot()) {
		return nil, Edit{}, nil
	}
	if !isAppend(source) && !isDynamicOverwrite(source) {
		return nil, Edit{}, fault.Errorf(fault.ErrRefused, "snapshot %d is not an append or a dynamic overwrite, "+
			"and its parent is not the current snapshot, so it cannot be cherry-picked", id)
	}

	changes, err := r.changesOf(ctx, m, source)
	if err != nil {
		return nil, Edit{}, err
	}
	current, err := r.Branch(ctx, m, table.MainBranch, changes.selection())
	if err != nil {
		return nil, Edit{}, err
	}

	edit := Edit{
		Operation: source.Summary.Operation,
		Summary:   map[string]string{sourceKey: strconv.FormatInt(id, 10)},
	}
	if wap := history.Summary(source, history.WAPKey); wap != "" {
		edit.Summary[history.PublishedWAPKey] = wap
	}
	edit.Add, err = asNewFiles(changes.added, current)
	if err != nil {
		return nil, Edit{}, err
	}
	if isDynamicOverwrite(source) {
		edit.Remove, err = r.overwritten(ctx, changes, current)
		if err != nil {
			return nil, Edit{}, err
		}
	}
	return current, edit, nil
}

// isChildOf reports whether s directly follows parent, which is nil for an empty table.
func isChildOf(s, parent *table.Snapshot) bool {
	if parent == nil {
		return s.ParentSnapshotID == nil
	}
	return s.ParentSnapshotID != nil && *s.ParentSnapshotID == parent.SnapshotID
}

func isAppend(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Operation == table.OpAppend
}

// isDynamicOverwrite reports whether s replaced just the partitions to which it added files.
func isDynamicOverwrite(s *table.Snapshot) bool {
	return history.Summary(s, "replace-partitions") == "true" && s.Summary.Operation == table.OpOverwrite
}

// checkNotPicked fails if the history of main already has the changes of source. A snapshot that was
// staged for write-audit-publish (WAP) has an id of the user's, which may be published only once.
func checkNotPicked(m table.Metadata, source *table.Snapshot) error {
	wap := history.Summary(source, history.WAPKey)
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		switch {
		case s.SnapshotID == source.SnapshotID:
			return fault.Errorf(fault.ErrRefused, "snapshot %d is already an ancestor of the current one", s.SnapshotID)
		case history.Summary(s, sourceKey) == strconv.FormatInt(source.SnapshotID, 10):
			return fault.Errorf(fault.ErrRefused,
				"snapshot %d was already picked, as snapshot %d", source.SnapshotID, s.SnapshotID)
		case wap != "" && hasWAPID(s, wap):
			return fault.Errorf(fault.ErrRefused,
				"the WAP id %q was already published, in snapshot %d", wap, s.SnapshotID)
		}
	}
	return nil
}

func hasWAPID(s *table.Snapshot, id string) bool {
	return history.Summary(s, history.WAPKey) == id || history.Summary(s, history.PublishedWAPKey) == id
}

// changes are what a snapshot did to the data files of its parent.
type changes struct {
	snapshot *table.Snapshot
	added    []*File

	// The rest is set only for a dynamic overwrite.
	parent  *table.Snapshot
	removed []*File
	// replaced has the keys of the partitions of the added files.
	replaced map[string]bool
}

// changesOf reads the manifests in which an append or a dynamic overwrite differs from its parent.
func (r *Reader) changesOf(ctx context.Context, m table.Metadata, s *table.Snapshot) (changes, error) {
	c := changes{snapshot: s, replaced: map[string]bool{}}
	written, err := r.dataFilesIn(ctx, m, s, func(listed manifest.Manifest) bool {
		// A manifest list of version 1 need not say which snapshot added a manifest.
		return listed.SnapshotID == s.SnapshotID || listed.SnapshotID <= 0
	})
	if err != nil {
		return changes{}, err
	}
	c.added = filter(written, func(f *File) bool {
		return f.Entry.Status == manifest.Added && f.Entry.SnapshotID == s.SnapshotID
	})
	if !isDynamicOverwrite(s) {
		return c, nil
	}

	for _, f := range c.added {
		c.replaced[f.Partition.Key] = true
	}
	if s.ParentSnapshotID != nil {
		if !history.IsAncestor(m, *s.ParentSnapshotID, m.CurrentSnapshot()) {
			return changes{}, fault.Errorf(fault.ErrRefused,
				"the overwrite %d is not based on an ancestor of the current snapshot", s.SnapshotID)
		}
		c.parent = m.SnapshotByID(*s.ParentSnapshotID)
	}

	list, err := r.List(ctx, s)
	if err != nil {
		return changes{}, err
	}
	kept := map[string]bool{}
	for _, listed := range list {
		kept[listed.Path] = true
	}
	before, err := r.dataFilesIn(ctx, m, c.parent, func(listed manifest.Manifest) bool { return !kept[listed.Path] })
	if err != nil {
		return changes{}, err
	}
	listedAgain := Paths(written)
	c.removed = filter(before, func(f *File) bool { return !listedAgain[f.Path] })
	return c, nil
}

// dataFilesIn returns the data files in some manifests of a snapshot.
func (r *Reader) dataFilesIn(
	ctx context.Context, m table.Metadata, s *table.Snapshot, window func(manifest.Manifest) bool,
) ([]*File, error) {
	v, err := r.View(ctx, m, s, Selection{
		Window:  func(listed manifest.Manifest) bool { return !listed.Deletes && window(listed) },
		Files:   func(f *File) bool { return f.Kind == Data },
		Purpose: Reading,
	})
	if err != nil {
		return nil, err
	}
	return v.DataFiles, nil
}

// selection picks the data files that the changes concern, and the deletion vectors that name those.
func (c changes) selection() Selection {
	files := slices.Concat(c.added, c.removed)
	paths := Paths(files)
	sel := Around(files)
	sel.Files = func(f *File) bool {
		if f.Kind == Data {
			return paths[f.Path] || c.replaced[f.Partition.Key]
		}
		return f.Kind == Vector && paths[f.Target]
	}
	return sel
}

// asNewFiles returns the data files that a picked snapshot added, as new files to add to current.
func asNewFiles(picked []*File, current *View) ([]*File, error) {
	var added []*File
	for _, f := range picked {
		// The history in which checkNotPicked would have found an earlier pick may have expired.
		if len(current.byPath[f.Path]) > 0 {
			return nil, fault.Errorf(fault.ErrRefused,
				"the table already has %s, so picking its snapshot would repeat its rows", f.Path)
		}

		e := *f.Entry
		e.Sequence = Inherit
		e.FileSequence = Inherit
		e.FirstRowID = nil
		added = append(added, newFile(&e, f.Partition))
	}
	return added, current.CheckAddable(Paths(picked))
}

// overwritten returns the files of current that a picked dynamic overwrite replaces. It fails
// unless the partitions concerned still have the data files that the overwrite saw.
func (r *Reader) overwritten(ctx context.Context, c changes, current *View) ([]*File, error) {
	id := c.snapshot.SnapshotID
	sel := c.selection()
	sel.Purpose = Reading
	before, err := r.View(ctx, current.Metadata, c.parent, sel)
	if err != nil {
		return nil, err
	}
	picked, err := r.View(ctx, current.Metadata, c.snapshot, sel)
	if err != nil {
		return nil, err
	}

	// touched returns, by path, the data files of v that are in a replaced partition
	// or that the overwrite removed.
	touched := func(v *View) map[string]*File {
		files := map[string]*File{}
		for _, f := range v.DataFiles {
			wasRemoved := before.DataFile(f.Path) != nil && picked.DataFile(f.Path) == nil
			if wasRemoved || c.replaced[f.Partition.Key] {
				files[f.Path] = f
			}
		}
		return files
	}
	now := touched(current)
	if !maps.EqualFunc(touched(before), now, func(a, b *File) bool { return a.ID == b.ID }) {
		return nil, fault.Errorf(fault.ErrRefused,
			"the partitions that snapshot %d overwrites have changed since, so it cannot be cherry-picked", id)
	}

	var removed []*File
	for path, f := range now {
		if current.DataFile(path) == nil {
			return nil, fault.Errorf(fault.ErrRefused,
				"the table lists %s more than once, so an overwrite of it cannot be cherry-picked", path)
		}
		if picked.DataFile(path) != nil {
			continue // The overwrite kept this file.
		}
		removed = append(removed, f)
		// A deletion vector must be removed with its data file.
		for _, d := range current.PositionDeletes(f) {
			if d.Kind == Vector {
				removed = append(removed, d)
			}
		}
	}
	return removed, nil
}
