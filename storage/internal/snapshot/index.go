package snapshot

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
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

// A keyRange is what a file's column statistics say about one key column of an equality delete.
type keyRange struct {
	fieldID      int
	lower, upper any  // nil if unknown
	noNulls      bool // no value is NULL
	onlyNulls    bool // every value is NULL
}

// A keyFilter uses column statistics to rule out equality-delete files whose keys a data file
// cannot hold. It looks at one data file at a time, and keeps the ranges that it has decoded.
type keyFilter struct {
	view          *View
	types         map[int]iceberg.Type // by field id
	ofDeleteFiles map[*File][]keyRange
	dataFile      *File
	ofDataFile    map[int]keyRange // by field id
}

func (k *keyFilter) setDataFile(dataFile *File) {
	k.dataFile = dataFile
	k.ofDataFile = nil
}

// mayMatch reports whether the equality-delete file d may delete a row of the data file.
func (k *keyFilter) mayMatch(d *File) bool {
	ranges, ok := k.ofDeleteFiles[d]
	if !ok {
		for _, id := range d.Entry.EqualityIDs {
			ranges = append(ranges, k.rangeOf(d, id))
		}
		k.ofDeleteFiles[d] = ranges
	}

	if k.ofDataFile == nil {
		k.ofDataFile = map[int]keyRange{}
	}
	for _, deleted := range ranges {
		stored, ok := k.ofDataFile[deleted.fieldID]
		if !ok {
			stored = k.rangeOf(k.dataFile, deleted.fieldID)
			k.ofDataFile[deleted.fieldID] = stored
		}
		if disjoint(stored, deleted) {
			return false
		}
	}
	return true
}

func (k *keyFilter) rangeOf(f *File, id int) keyRange {
	typ, ok := k.types[id]
	if !ok {
		if schema := partition.SchemaWith(k.view.Metadata, id); schema != nil {
			typ, _ = schema.FindTypeByID(id)
		}
		k.types[id] = typ
	}

	r := keyRange{fieldID: id}
	switch typ.(type) {
	case nil, iceberg.Float32Type, iceberg.Float64Type, iceberg.NestedType:
		return r // The bounds of floats leave out NaN, and nested fields have no bounds.
	}

	m := f.Metrics()
	r.lower = primitive.FromBound(typ, m.Lower[id])
	r.upper = primitive.FromBound(typ, m.Upper[id])
	if nulls, ok := m.NullCounts[id]; ok {
		r.noNulls = nulls == 0
		// Java compares the NULLs with the count of values. We require both counts to agree,
		// so that a wrong record count cannot hide a delete.
		r.onlyNulls = nulls > 0 && nulls == f.Rows && nulls == m.ValueCounts[id]
	}
	return r
}

// disjoint reports whether two ranges surely have no value in common.
func disjoint(a, b keyRange) bool {
	if !a.noNulls && !b.noNulls {
		return false // Both may hold NULL, and in an equality delete NULL matches NULL.
	}
	if a.onlyNulls || b.onlyNulls {
		return true
	}
	return below(a.upper, b.lower) || below(b.upper, a.lower)
}

// below reports whether both bounds are known, and a is less than b.
func below(a, b any) bool {
	return a != nil && b != nil && primitive.Compare(a, b) < 0
}
