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

// Scope returns the key of the partition that a delete file applies to, or Global.
func (f *File) Scope() string {
	if f.Kind == Equality && f.Partition.Spec.Unpartitioned() {
		return Global
	}
	return f.Partition.Key
}

// index matches deletes to bases by the rules of the Iceberg spec.
func (v *View) index() error {
	v.byPath = map[string][]*File{}
	v.deleteFiles = map[*File][]*File{}
	v.users = map[*File]int{}
	v.vectors = map[string]bool{}
	byTarget := map[string][]*File{}
	byScope := map[string][]*File{}
	for _, m := range v.Manifests {
		for _, f := range m.Live {
			switch {
			case f.Kind == Data:
				v.DataFiles = append(v.DataFiles, f)
				v.byPath[f.Path] = append(v.byPath[f.Path], f)
				continue
			case f.Target != "":
				byTarget[f.Target] = append(byTarget[f.Target], f)
				v.vectors[f.Target] = v.vectors[f.Target] || f.Kind == Vector
			case f.Kind == Vector:
				return fault.Errorf(fault.ErrDamaged, "the deletion vector in %s names no data file", f.Path)
			default:
				byScope[f.Scope()] = append(byScope[f.Scope()], f)
			}
			v.Deletes = append(v.Deletes, f)
		}
	}
	keys := keyRanges{view: v, types: map[int]iceberg.Type{}, deletes: map[*File][]keyRange{}}
	for _, dataFile := range v.DataFiles {
		deleteFiles, err := applicable(dataFile, slices.Concat(byTarget[dataFile.Path], byScope[dataFile.Partition.Key], byScope[Global]), &keys)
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

// applicable returns those of the candidates that apply to base.
func applicable(dataFile *File, candidates []*File, keys *keyRanges) ([]*File, error) {
	var vector *File
	for _, d := range candidates {
		switch {
		case d.Kind != Vector:
		case vector != nil:
			return nil, fault.Errorf(fault.ErrDamaged, "%s has two deletion vectors, in %s and %s; roll the table back to before the second", dataFile.Path, vector.Path, d.Path)
		case d.Sequence < dataFile.Sequence:
			return nil, fault.Errorf(fault.ErrDamaged, "the deletion vector of %s is older than the file", dataFile.Path)
		default:
			vector = d
		}
	}
	keys.start(dataFile)
	var deleteFiles []*File
	for _, d := range candidates {
		switch {
		case d == vector,
			// A vector holds all of a file's position deletes, and supersedes the rest.
			d.Kind == Position && vector == nil && d.Sequence >= dataFile.Sequence,
			d.Kind == Equality && d.Sequence > dataFile.Sequence && keys.mayMatch(d):
			deleteFiles = append(deleteFiles, d)
		}
	}
	return deleteFiles, nil
}

// A keyRange is what a file's metrics say of one equality field.
type keyRange struct {
	id             int
	lower, upper   any // nil if unknown
	noNull, noElse bool
}

// keyRanges rules out equality deletes whose keys a base cannot hold.
type keyRanges struct {
	view       *View
	types      map[int]iceberg.Type
	deletes    map[*File][]keyRange
	dataFile   *File
	ofDataFile map[int]keyRange
}

func (k *keyRanges) start(dataFile *File) {
	k.dataFile = dataFile
	k.ofDataFile = nil
}

func (k *keyRanges) mayMatch(d *File) bool {
	ranges, ok := k.deletes[d]
	if !ok {
		for _, id := range d.Entry.EqualityIDs {
			ranges = append(ranges, k.rangeOf(d, id))
		}
		k.deletes[d] = ranges
	}
	if k.ofDataFile == nil {
		k.ofDataFile = map[int]keyRange{}
	}
	for _, theirs := range ranges {
		ours, ok := k.ofDataFile[theirs.id]
		if !ok {
			ours = k.rangeOf(k.dataFile, theirs.id)
			k.ofDataFile[theirs.id] = ours
		}
		if disjoint(ours, theirs) {
			return false
		}
	}
	return true
}

func (k *keyRanges) rangeOf(f *File, id int) keyRange {
	typ, ok := k.types[id]
	if !ok {
		if schema := partition.SchemaWith(k.view.Metadata, id); schema != nil {
			typ, _ = schema.FindTypeByID(id)
		}
		k.types[id] = typ
	}
	r := keyRange{id: id}
	switch typ.(type) {
	case nil, iceberg.Float32Type, iceberg.Float64Type, iceberg.NestedType:
		return r // Bounds leave out NaN, and nested fields have none.
	}
	m := f.Metrics()
	r.lower = primitive.FromBound(typ, m.Lower[id])
	r.upper = primitive.FromBound(typ, m.Upper[id])
	if nulls, ok := m.NullCounts[id]; ok {
		r.noNull = nulls == 0
		// Java goes by the count of values, and a wrong record count must not hide a delete.
		r.noElse = nulls > 0 && nulls == f.Rows && nulls == m.ValueCounts[id]
	}
	return r
}

func disjoint(a, b keyRange) bool {
	if !a.noNull && !b.noNull {
		return false // NULL deletes NULL.
	}
	return a.noElse || b.noElse || below(a.upper, b.lower) || below(b.upper, a.lower)
}

func below(a, b any) bool { return a != nil && b != nil && primitive.Compare(a, b) < 0 }
