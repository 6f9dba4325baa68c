package snapshot

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
)

// DeleteSet returns the delete files that apply to a data file, as positions in Deletes.
// The caller must not change it.
func (v *View) DeleteSet(dataFile *File) runs.Set { return v.deleteSets[dataFile] }

// EqualityDeletes returns the part of a data file's DeleteSet that are equality deletes.
func (v *View) EqualityDeletes(dataFile *File) runs.Set {
	return v.DeleteSet(dataFile).Intersect(v.equality)
}

// PositionDeletes returns the deletion vector and the position-delete files that apply to a data file.
func (v *View) PositionDeletes(dataFile *File) []*File {
	return runs.Pick(v.Deletes, v.DeleteSet(dataFile).Without(v.equality))
}

// Users counts the view's data files that a delete file applies to.
func (v *View) Users(deleteFile *File) int {
	for _, i := range v.byID[deleteFile.ID] {
		if v.Deletes[i] == deleteFile {
			return v.users[i]
		}
	}
	return 0
}

// DeleteFiles returns the live delete files with an id. A damaged snapshot may have more than one.
func (v *View) DeleteFiles(id ID) []*File {
	var files []*File
	for _, i := range v.byID[id] {
		files = append(files, v.Deletes[i])
	}
	return files
}

// index lists the files of the view's manifests, and works out which delete files apply to each data file.
func (v *View) index(ctx context.Context) (*matcher, error) {
	v.byPath = map[string][]*File{}
	var deleteFiles []*File
	for _, m := range v.Manifests {
		for _, f := range m.Live {
			switch {
			case f.Kind == Data:
				v.DataFiles = append(v.DataFiles, f)
				v.byPath[f.Path] = append(v.byPath[f.Path], f)
			case f.Kind == Vector && f.Target == "":
				return nil, fault.Errorf(fault.ErrDamaged, "the deletion vector in %s names no data file", f.Path)
			default:
				deleteFiles = append(deleteFiles, f)
			}
		}
	}

	named, err := v.readNames(ctx, deleteFiles)
	if err != nil {
		return nil, err
	}
	m := newMatcher(v.Metadata, deleteFiles, named)
	v.Deletes = m.deleteFiles
	v.equality = runs.Of(m.equality)
	v.byID = make(map[ID][]int, len(v.Deletes))
	for i, d := range v.Deletes {
		v.byID[d.ID] = append(v.byID[d.ID], i)
	}

	v.deleteSets = map[*File]runs.Set{}
	var sets []runs.Set
	for _, dataFile := range v.DataFiles {
		if err := m.checkVectors(dataFile); err != nil {
			return nil, err
		}
		if set := m.match(dataFile); len(set) > 0 {
			v.deleteSets[dataFile] = set
			sets = append(sets, set)
		}
	}
	v.users = runs.Count(len(v.Deletes), sets)
	return m, nil
}
