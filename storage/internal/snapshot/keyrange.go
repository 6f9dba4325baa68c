package snapshot

import (
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A keyColumn is a key column of an equality delete whose statistics can rule out a match.
type keyColumn struct {
	id  int
	typ iceberg.Type
}

// keyTypes finds the types of key columns, also of those that have been dropped.
type keyTypes struct {
	metadata table.Metadata
	byID     map[int]iceberg.Type
}

// of returns those of some columns whose statistics are of use.
func (k *keyTypes) of(ids []int) []keyColumn {
	var columns []keyColumn
	for _, id := range ids {
		switch typ := k.find(id); typ.(type) {
		case nil, iceberg.Float32Type, iceberg.Float64Type, iceberg.NestedType:
			// The bounds of floats leave out NaN, and nested fields have no bounds.
		default:
			columns = append(columns, keyColumn{id: id, typ: typ})
		}
	}
	return columns
}

func (k *keyTypes) find(id int) iceberg.Type {
	typ, ok := k.byID[id]
	if ok {
		return typ
	}
	if schema := partition.SchemaWith(k.metadata, id); schema != nil {
		typ, _ = schema.FindTypeByID(id)
	}
	if k.byID == nil {
		k.byID = map[int]iceberg.Type{}
	}
	k.byID[id] = typ
	return typ
}

// A keyRange is what a file's column statistics say about one key column.
type keyRange struct {
	lower, upper any  // nil if unknown
	noNulls      bool // no value is NULL
	onlyNulls    bool // every value is NULL
}

func rangesOf(f *File, columns []keyColumn) []keyRange {
	ranges := make([]keyRange, len(columns))
	for i, key := range columns {
		c := f.Column(key.id)
		r := keyRange{lower: primitive.FromBound(key.typ, c.Lower), upper: primitive.FromBound(key.typ, c.Upper)}
		if c.Nulls.Known {
			nulls := c.Nulls.N
			r.noNulls = nulls == 0
			// Java compares the NULLs with the count of values. We require both counts to agree,
			// so that a wrong record count cannot hide a delete.
			r.onlyNulls = nulls > 0 && nulls == f.Rows && nulls == c.Values.N
		}
		ranges[i] = r
	}
	return ranges
}

// mayShareKey reports whether two files with these ranges of the same columns may have a key in common.
func mayShareKey(a, b []keyRange) bool {
	for i := range a {
		if disjoint(a[i], b[i]) {
			return false
		}
	}
	return true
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
