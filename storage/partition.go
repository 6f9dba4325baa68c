package storage

import "github.com/apache/iceberg-go"

// A Partition identifies one partition of one partition spec. It is comparable.
type Partition struct {
	// Spec is the id of the spec. A table gets a new one whenever its partitioning changes.
	Spec int
	// Name is as in "day=2024-05-01/region=eu". It is empty if the spec has no fields.
	Name string

	key string
}

// A PartitionColumn is a partition field that the table has, or has had.
type PartitionColumn struct {
	ID   int
	Name string
	Type iceberg.Type
	// Column is the column whose value the field holds unchanged, if any.
	Column string
}

// PartitionColumns returns the fields of all of the table's partition specs.
func (t *Table) PartitionColumns() ([]PartitionColumn, error) {
	specs, err := t.loaded.Specs()
	if err != nil {
		return nil, err
	}
	var columns []PartitionColumn
	for _, f := range specs.Union() {
		c := PartitionColumn{ID: f.FieldID, Name: f.Name, Type: f.Type}
		if f.Identity() {
			c.Column, _ = t.Schema().FindColumnName(f.Source.ID)
		}
		columns = append(columns, c)
	}
	return columns, nil
}
