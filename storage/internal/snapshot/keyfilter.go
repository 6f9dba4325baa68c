package snapshot

import (
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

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
