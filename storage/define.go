package storage

import (
	"context"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/definition"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/warehouse"
)

// A Definition describes a new table.
type Definition struct {
	// Schema has the columns. Their field ids need only be distinct, and their defaults
	// are values as encoding/json decodes them from a metadata file.
	Schema      *iceberg.Schema
	PartitionBy []PartitionField
	OrderBy     []table.SortField
	// Properties may include format-version, which defaults to 2.
	Properties map[string]string
	// Location is an empty directory. The default is one in the warehouse.
	Location string
	// Fill, if not nil, inserts the first rows. The table appears with all of them, or not at all.
	Fill func(*Batch) error
}

// A PartitionField partitions a table by a transform of a column, such as the day of a timestamp.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
	// Name defaults to the name that Spark would give the field.
	Name string
}

// CreateTable creates a table.
func (c *Catalog) CreateTable(ctx context.Context, name Name, def Definition) error {
	return c.warehouse.Create(ctx, catalog.Name(name), def.unwrap(), def.filler(c))
}

// Replace gives the table a new definition and new rows in one commit. As in Spark,
// the table keeps its location, history and other properties. Replace fails with
// ErrConflict if the table has changed since t was loaded.
func (t *Table) Replace(ctx context.Context, def Definition) error {
	return t.catalog.warehouse.Replace(ctx, t.loaded, def.unwrap(), def.filler(t.catalog))
}

func (d Definition) unwrap() definition.Table {
	def := definition.Table{Schema: d.Schema, OrderBy: d.OrderBy, Properties: d.Properties, Location: d.Location}
	for _, p := range d.PartitionBy {
		def.PartitionBy = append(def.PartitionBy, definition.PartitionField(p))
	}
	return def
}

func (d Definition) filler(c *Catalog) warehouse.Filler {
	if d.Fill == nil {
		return nil
	}
	return func(b *dml.Batch) error {
		return d.Fill(&Batch{catalog: c, batch: b})
	}
}

// Definition describes an empty table like t. It leaves out what belongs to t's own
// files: the location, the write paths, the name mapping and the mark of Nessie.
func (t *Table) Definition() Definition {
	like := definition.Like(t.Metadata(), t.Schema())
	def := Definition{Schema: like.Schema, OrderBy: like.OrderBy, Properties: like.Properties}
	for _, p := range like.PartitionBy {
		def.PartitionBy = append(def.PartitionBy, PartitionField(p))
	}
	return def
}

// SetProperties sets and removes properties in one commit. It refuses values with which
// Sinter or Spark could not use the table. Setting format-version upgrades the table.
func (t *Table) SetProperties(ctx context.Context, set map[string]string, unset []string) error {
	return definition.SetProperties(ctx, t.loaded, set, unset)
}

// SortOrder returns the order in which the table asks writers to put its rows. It ends before
// the first field with an unknown transform, so that such a table can still be compacted.
func (t *Table) SortOrder() Order {
	fields := definition.SortFields(t.Metadata())
	for i, f := range fields {
		if _, unknown := f.Transform.(iceberg.UnknownTransform); unknown {
			return Order{Fields: fields[:i]}
		}
	}
	return Order{Fields: fields}
}

// SetSortOrder makes fields the table's sort order, and sets properties in the
// same commit. With no fields the table is unsorted.
func (t *Table) SetSortOrder(ctx context.Context, fields []table.SortField, set map[string]string) error {
	return definition.SetSortOrder(ctx, t.loaded, fields, set)
}

// Alter commits what edit changes in the table's definition. It writes no data file.
// If another writer commits first, edit runs again on a new Alteration.
func (t *Table) Alter(ctx context.Context, edit func(*Alteration) error) error {
	return definition.Alter(ctx, t.loaded, func(e *definition.Editor) error {
		return edit(&Alteration{editor: e})
	})
}

// An Alteration is a table's definition while it is being changed. Each change sees
// those before it. A path names a column and then fields inside it, in any letter case.
type Alteration struct {
	editor *definition.Editor
}

// Schema returns the schema with the changes so far.
func (a *Alteration) Schema() *iceberg.Schema { return a.editor.Schema() }

// AddColumn appends a field to the struct at parent or, if parent is empty, to the table.
// The field gets fresh ids. Rows that exist already read its InitialDefault.
func (a *Alteration) AddColumn(parent []string, field iceberg.NestedField) error {
	return a.editor.AddColumn(parent, field)
}

// DropColumn removes a field. Data files keep its values until they are rewritten.
func (a *Alteration) DropColumn(path []string) error { return a.editor.DropColumn(path) }

// RenameColumn renames a field.
func (a *Alteration) RenameColumn(path []string, name string) error {
	return a.editor.RenameColumn(path, name)
}

// MoveColumn puts a field after another field of its struct or, if after is "", first.
func (a *Alteration) MoveColumn(path []string, after string) error {
	return a.editor.MoveColumn(path, after)
}

// UpdateColumn lets update change the Type, Required, Doc and WriteDefault of a field,
// a list's element or a map's value, as far as the existing data files allow.
func (a *Alteration) UpdateColumn(path []string, update func(*iceberg.NestedField) error) error {
	return a.editor.UpdateColumn(path, update)
}

// SetIdentifier makes the fields with the given ids those that identify a row.
func (a *Alteration) SetIdentifier(ids []int) { a.editor.SetIdentifier(ids) }

// SetComment sets the table's comment.
func (a *Alteration) SetComment(comment string) { a.editor.SetComment(comment) }

// AddPartitionField partitions the files that are written from now on by one more field.
func (a *Alteration) AddPartitionField(p PartitionField) error {
	return a.editor.AddPartitionField(definition.PartitionField(p))
}

// DropPartitionField undoes AddPartitionField. With the identity transform,
// p.Column may also be the name of any partition field.
func (a *Alteration) DropPartitionField(p PartitionField) error {
	return a.editor.DropPartitionField(definition.PartitionField(p))
}
