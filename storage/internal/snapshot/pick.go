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

// sourceKey is the summary key by which Java knows that a snapshot has been picked.
const sourceKey = "source-snapshot-id"

// Pick returns the current view, and the edit that applies a snapshot's changes
// to it. The view is nil if main can simply move to that snapshot.
func (r *Reader) Pick(ctx context.Context, m table.Metadata, id int64) (*View, Edit, error) {
	source := m.SnapshotByID(id)
	head := m.CurrentSnapshot()
	if source == nil {
		return nil, Edit{}, fault.Errorf(fault.ErrInvalid, "there is no snapshot %d; see the table's snapshots", id)
	}
	if err := checkNotPicked(m, source); err != nil {
		return nil, Edit{}, err
	}
	if parent := source.ParentSnapshotID; (parent == nil) == (head == nil) && (head == nil || *parent == head.SnapshotID) {
		return nil, Edit{}, nil
	}
	overwrite := history.Summary(source, "replace-partitions") == "true" && source.Summary.Operation == table.OpOverwrite
	if !overwrite && (source.Summary == nil || source.Summary.Operation != table.OpAppend) {
		return nil, Edit{}, fault.Errorf(fault.ErrRefused, "snapshot %d is not an append or a dynamic overwrite, and its parent is not the current snapshot, so it cannot be cherry-picked", id)
	}
	picked, err := r.View(ctx, m, source)
	if err != nil {
		return nil, Edit{}, err
	}
	current, err := r.Branch(ctx, m, table.MainBranch)
	if err != nil {
		return nil, Edit{}, err
	}
	edit := Edit{Operation: source.Summary.Operation, Summary: map[string]string{sourceKey: strconv.FormatInt(id, 10)}}
	if wap := history.Summary(source, history.WAPKey); wap != "" {
		edit.Summary[history.PublishedWAPKey] = wap
	}
	if edit.Add, err = addedBy(picked, current); err == nil && overwrite {
		edit.Remove, err = r.overwritten(ctx, picked, current, edit.Add)
	}
	return current, edit, err
}

func checkNotPicked(m table.Metadata, source *table.Snapshot) error {
	wap := history.Summary(source, history.WAPKey)
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		switch {
		case s.SnapshotID == source.SnapshotID:
			return fault.Errorf(fault.ErrRefused, "snapshot %d is already an ancestor of the current one", s.SnapshotID)
		case history.Summary(s, sourceKey) == strconv.FormatInt(source.SnapshotID, 10):
			return fault.Errorf(fault.ErrRefused, "snapshot %d was already picked, as snapshot %d", source.SnapshotID, s.SnapshotID)
		case wap != "" && (history.Summary(s, history.WAPKey) == wap || history.Summary(s, history.PublishedWAPKey) == wap):
			return fault.Errorf(fault.ErrRefused, "the WAP id %q was already published, in snapshot %d", wap, s.SnapshotID)
		}
	}
	return nil
}

// addedBy returns the bases that a snapshot added, as new files for another.
func addedBy(picked, current *View) (added []*File, _ error) {
	for _, f := range picked.DataFiles {
		if f.Entry.Status != manifest.Added || f.Entry.SnapshotID != picked.Snapshot.SnapshotID {
			continue
		}
		// The history that would show an earlier pick may have expired.
		if len(current.byPath[f.Path]) > 0 {
			return nil, fault.Errorf(fault.ErrRefused, "the table already has %s, so picking its snapshot would repeat its rows", f.Path)
		}
		if err := current.CheckAddable(f.Path); err != nil {
			return nil, err
		}
		e := *f.Entry
		e.Sequence = Inherit
		e.FileSequence = Inherit
		e.FirstRowID = nil
		added = append(added, newFile(&e, f.Partition))
	}
	return added, nil
}

// overwritten returns the current files that a dynamic overwrite replaces.
func (r *Reader) overwritten(ctx context.Context, picked, current *View, added []*File) (removed []*File, _ error) {
	m := current.Metadata
	id := picked.Snapshot.SnapshotID
	var parent *table.Snapshot
	if p := picked.Snapshot.ParentSnapshotID; p != nil {
		if !history.IsAncestor(m, *p, current.Snapshot) {
			return nil, fault.Errorf(fault.ErrRefused, "the overwrite %d is not based on an ancestor of the current snapshot", id)
		}
		parent = m.SnapshotByID(*p)
	}
	before, err := r.View(ctx, m, parent)
	if err != nil {
		return nil, err
	}
	replaced := map[string]bool{}
	for _, f := range added {
		replaced[f.Partition.Key] = true
	}
	touched := func(v *View) map[string]*File {
		files := map[string]*File{}
		for _, f := range v.DataFiles {
			if replaced[f.Partition.Key] || before.DataFile(f.Path) != nil && picked.DataFile(f.Path) == nil {
				files[f.Path] = f
			}
		}
		return files
	}
	now := touched(current)
	if !maps.EqualFunc(touched(before), now, func(a, b *File) bool { return a.ID == b.ID }) {
		return nil, fault.Errorf(fault.ErrRefused, "the partitions that snapshot %d overwrites have changed since, so it cannot be cherry-picked", id)
	}
	for path, f := range now {
		if current.DataFile(path) == nil {
			return nil, fault.Errorf(fault.ErrRefused, "the table lists %s more than once, so an overwrite of it cannot be cherry-picked", path)
		}
		if picked.DataFile(path) == nil {
			removed = append(removed, f)
			// A vector must leave with its base.
			removed = append(removed, slices.DeleteFunc(slices.Clone(current.DeleteFiles(f)), func(d *File) bool { return d.Kind != Vector })...)
		}
	}
	return removed, nil
}
