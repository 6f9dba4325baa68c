package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
)

// Global is the scope of an equality delete that applies to every partition.
const Global = "*"

// Scope returns the key of the partition that a delete file applies to. It returns Global for
// an equality delete that was written without a partition, which applies to the whole table.
func (f *File) Scope() string {
	if f.Kind == Equality && f.Partition.Spec.Unpartitioned() {
		return Global
	}
	return f.Partition.Key
}

// index lists the files of the view's manifests, and matches delete files to data files
// by the rules of the Iceberg spec.
func (v *View) index() error {
	v.byPath = map[string][]*File{}
	v.deleteFiles = map[*File][]*File{}
	v.users = map[*File]int{}
	v.hasVector = map[string]bool{}

	// A delete file applies either to the one data file that it names, or within a scope.
	byTarget := map[string][]*File{}
	byScope := map[string][]*File{}
	for _, m := range v.Manifests {
		for _, f := range m.Live {
			if f.Kind == Data {
				v.DataFiles = append(v.DataFiles, f)
				v.byPath[f.Path] = append(v.byPath[f.Path], f)
				continue
			}
			v.Deletes = append(v.Deletes, f)
			switch {
			case f.Target != "":
				byTarget[f.Target] = append(byTarget[f.Target], f)
				if f.Kind == Vector {
					v.hasVector[f.Target] = true
				}
			case f.Kind == Vector:
				return fault.Errorf(fault.ErrDamaged, "the deletion vector in %s names no data file", f.Path)
			default:
				byScope[f.Scope()] = append(byScope[f.Scope()], f)
			}
		}
	}

	keys := keyFilter{view: v, types: map[int]iceberg.Type{}, ofDeleteFiles: map[*File][]keyRange{}}
	for _, dataFile := range v.DataFiles {
		candidates := slices.Concat(byTarget[dataFile.Path], byScope[dataFile.Partition.Key], byScope[Global])
		deleteFiles, err := applicable(dataFile, candidates, &keys)
		if err != nil {
			return err
		}
		if len(deleteFiles) > 0 {
			v.deleteFiles[dataFile] = deleteFiles
		}
		for _, d := range deleteFiles {
			v.users[d]++
		}
	}
	return nil
}

// applicable returns the delete files among candidates that apply to a data file.
// The candidates are those that name the file or have its partition in their scope.
func applicable(dataFile *File, candidates []*File, keys *keyFilter) ([]*File, error) {
	vector, err := vectorOf(dataFile, candidates)
	if err != nil {
		return nil, err
	}

	keys.setDataFile(dataFile)
	var deleteFiles []*File
	for _, d := range candidates {
		var applies bool
		switch d.Kind {
		case Vector:
			applies = true
		case Position:
			// A vector holds all of its data file's position deletes, and supersedes the files.
			applies = vector == nil && d.Sequence >= dataFile.Sequence
		case Equality:
			// An equality delete spares the rows of its own commit, which is how an upsert works.
			applies = d.Sequence > dataFile.Sequence && keys.mayMatch(d)
		}
		if applies {
			deleteFiles = append(deleteFiles, d)
		}
	}
	return deleteFiles, nil
}

// vectorOf returns the deletion vector among a data file's candidates, or nil.
// The spec allows one at most, and it must not be older than the data file.
func vectorOf(dataFile *File, candidates []*File) (*File, error) {
	var vector *File
	for _, d := range candidates {
		if d.Kind != Vector {
			continue
		}
		if vector != nil {
			return nil, fault.Errorf(fault.ErrDamaged,
				"%s has two deletion vectors, in %s and %s; roll the table back to before the second",
				dataFile.Path, vector.Path, d.Path)
		}
		if d.Sequence < dataFile.Sequence {
			return nil, fault.Errorf(fault.ErrDamaged,
				"the deletion vector of %s is older than the file", dataFile.Path)
		}
		vector = d
	}
	return vector, nil
}

// dropFalseMatches detaches position-delete files from the data files that they do not name.
//
// By its metadata, a position-delete file that names several data files applies to every
// data file of its partition whose sequence number is not higher. The outputs of a rewrite
// keep an old number, so metadata alone would attach the partition's old deletes to them for
// ever. A delete file that seems to apply to a data file added after it is therefore read.
func (r *Reader) dropFalseMatches(ctx context.Context, v *View) error {
	doubtful := map[*File]bool{}
	for dataFile, deleteFiles := range v.deleteFiles {
		for _, d := range deleteFiles {
			if d.Kind == Position && d.Target == "" && d.Entry.FileSequence < dataFile.Entry.FileSequence {
				doubtful[d] = true
			}
		}
	}
	if len(doubtful) == 0 {
		return nil
	}

	named := map[*File]map[string]bool{}
	for d := range doubtful {
		// A delete file that cannot be read goes on applying to every data file that it might name.
		if paths, err := r.pathsNamedBy(ctx, v, d); err == nil {
			named[d] = paths
		}
	}

	for dataFile, deleteFiles := range v.deleteFiles {
		v.deleteFiles[dataFile] = slices.DeleteFunc(deleteFiles, func(d *File) bool {
			paths, known := named[d]
			if !known || paths[dataFile.Path] {
				return false
			}
			v.users[d]--
			return true
		})
	}
	return ctx.Err()
}

// pathsNamedBy returns the paths of the data files that a position-delete file deletes from.
func (r *Reader) pathsNamedBy(ctx context.Context, v *View, d *File) (map[string]bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if paths, ok := r.namedPaths[d.ID]; ok {
		return paths, nil
	}

	src, err := v.Source(d)
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	err = kernel.ReadPositions(ctx, src, func(path []byte, _ int64) {
		// A lookup does not copy the path, and an assignment does.
		if !paths[string(path)] {
			paths[string(path)] = true
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read position deletes: %w", err)
	}
	r.namedPaths[d.ID] = paths
	return paths, nil
}
