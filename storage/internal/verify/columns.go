package verify

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
)

// A finder matches a table's fields with those of a file.
type finder struct {
	names map[int][]string // what the name mapping calls each field id
}

func newFinder(mapping iceberg.NameMapping) finder {
	f := finder{names: map[int][]string{}}
	f.addNames(mapping)
	return f
}

func (f finder) addNames(mapping []iceberg.MappedField) {
	for _, m := range mapping {
		if m.FieldID != nil {
			f.names[*m.FieldID] = m.Names
		}
		f.addNames(m.Fields)
	}
}

// find returns the index of the stored field that has an id, or else a name that is mapped to it, or else -1.
func (f finder) find(stored []arrow.Field, id int) int {
	if i := slices.IndexFunc(stored, func(s arrow.Field) bool { return storedID(s) == id }); i >= 0 {
		return i
	}
	return slices.IndexFunc(stored, func(s arrow.Field) bool {
		return storedID(s) < 0 && slices.Contains(f.names[id], s.Name)
	})
}

// fieldIDKey is where the metadata of one of Arrow's fields has its id.
const fieldIDKey = "PARQUET:field_id"

// storedID returns the id of a file's field, which is negative if it has none.
func storedID(f arrow.Field) int {
	text, _ := f.Metadata.GetValue(fieldIDKey)
	id, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return id
}

func hasID(f pqarrow.SchemaField) bool {
	return storedID(*f.Field) >= 0 || slices.ContainsFunc(f.Children, hasID)
}

// A projection is the part of a file that a schema reads.
type projection struct {
	// leaves are the file's columns to read.
	leaves []int
	// places has each top-level field's index in a batch of those, or -1 if the file lacks it.
	places []int
	finder finder
}

// project finds the top-level fields of a schema among those of a file.
func project(schema *iceberg.Schema, file []pqarrow.SchemaField, mapping iceberg.NameMapping) projection {
	stored := make([]arrow.Field, len(file))
	for i, f := range file {
		stored[i] = *f.Field
	}
	// With nothing else to go by, Java numbers a file's fields from 1.
	byPosition := mapping == nil && !slices.ContainsFunc(file, hasID)

	p := projection{finder: newFinder(mapping)}
	read := 0
	for _, f := range schema.Fields() {
		at := p.finder.find(stored, f.ID)
		if byPosition && f.ID <= len(file) {
			at = f.ID - 1
		}
		if at < 0 {
			p.places = append(p.places, -1)
			continue
		}
		p.leaves = appendLeaves(p.leaves, file[at])
		p.places = append(p.places, read)
		read++
	}
	return p
}

func appendLeaves(leaves []int, f pqarrow.SchemaField) []int {
	if len(f.Children) == 0 {
		return append(leaves, f.ColIndex)
	}
	for _, child := range f.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

// A batch is some rows of a file.
type batch struct {
	rows int
	// columns has one for each top-level field of the schema, as the file stores it. It is nil if the file lacks that.
	columns []arrow.Array
	// finder finds the fields inside those.
	finder finder
}

// arrange puts the columns that have been read into the order of the schema.
func (p projection) arrange(record arrow.RecordBatch) batch {
	b := batch{rows: int(record.NumRows()), columns: make([]arrow.Array, len(p.places)), finder: p.finder}
	for i, place := range p.places {
		if place >= 0 {
			b.columns[i] = record.Column(place)
		}
	}
	return b
}
