package grammar

import "github.com/apache/iceberg-go"

// AlterTable is ALTER TABLE with changes of columns, partition fields or keys.
// One that is only about an index has no changes.
type AlterTable struct {
	Table    TableName
	Changes  []Change
	Defaults map[int]Expr // by the ids of the fields that Changes define
	Warnings []string     // what the table will not enforce
}

func (*AlterTable) node() {}

// A Change is one step of an AlterTable. A path names a column, and then fields inside it.
type Change interface{ change() }

// AddColumn adds a field to the struct at Parent, which is empty for the table.
type AddColumn struct {
	Parent      []string
	Field       iceberg.NestedField
	IfNotExists bool
}

// DropColumn drops a field.
type DropColumn struct {
	Path     []string
	IfExists bool
}

// RenameColumn renames a field.
type RenameColumn struct {
	Path []string
	Name string
}

// MoveColumn puts a field after another, or, if After is empty, first.
type MoveColumn struct {
	Path  []string
	After string
}

// UpdateColumn changes those attributes of a field that are not nil.
type UpdateColumn struct {
	Path     []string
	Type     iceberg.Type
	Required *bool
	Doc      *string
	Default  *Expr // empty for none
}

// AddPartitionField adds a partition field.
type AddPartitionField PartitionField

// DropPartitionField drops a partition field.
type DropPartitionField PartitionField

// SetIdentifier is SET or DROP IDENTIFIER FIELDS. These are the columns that identify a row, for engines that upsert.
type SetIdentifier struct {
	Columns []string
	Drop    bool
}

// SetPrimaryKey is ADD PRIMARY KEY, or, without columns, DROP PRIMARY KEY.
type SetPrimaryKey []string

// SetComment sets the table's comment.
type SetComment string

func (AddColumn) change()          {}
func (DropColumn) change()         {}
func (RenameColumn) change()       {}
func (MoveColumn) change()         {}
func (UpdateColumn) change()       {}
func (AddPartitionField) change()  {}
func (DropPartitionField) change() {}
func (SetIdentifier) change()      {}
func (SetPrimaryKey) change()      {}
func (SetComment) change()         {}

func (n *AlterTable) add(c Change) { n.Changes = append(n.Changes, c) }
