package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

func (x *execution) alterTable(n *grammar.AlterTable) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	err = table.Alter(x.ctx, func(a *storage.Alteration) error {
		x.state.ClearWarnings() // those of an attempt that lost a race
		e := evolution{execution: x, table: a, defaults: n.Defaults, version: table.Metadata().Version()}
		for _, change := range n.Changes {
			if err := e.apply(change); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		x.warnAll(n.Warnings)
	}
	return err
}

// An evolution applies the changes of one ALTER TABLE.
type evolution struct {
	*execution
	table    *storage.Alteration
	defaults map[int]grammar.Expr
	version  int
}

func (e evolution) apply(change grammar.Change) error {
	switch c := change.(type) {
	case grammar.AddColumn:
		return e.addColumn(c)
	case grammar.DropColumn:
		return e.tolerate(c.IfExists, e.table.DropColumn(c.Path), fault.ErrNoColumn)
	case grammar.RenameColumn:
		return e.table.RenameColumn(c.Path, c.Name)
	case grammar.MoveColumn:
		return e.table.MoveColumn(c.Path, c.After)
	case grammar.UpdateColumn:
		return e.table.UpdateColumn(c.Path, func(f *iceberg.NestedField) error { return e.update(f, c) })
	case grammar.AddPartitionField:
		return e.table.AddPartitionField(storage.PartitionField(c))
	case grammar.DropPartitionField:
		return e.table.DropPartitionField(storage.PartitionField(c))
	case grammar.SetIdentifier:
		return e.setIdentifier(c)
	case grammar.SetPrimaryKey:
		ids, err := e.primaryKey(e.table.Schema(), c)
		if ids != nil || c == nil {
			e.table.SetIdentifier(ids)
		}
		return err
	case grammar.SetComment:
		e.table.SetComment(string(c))
		return nil
	}
	return fmt.Errorf("internal error: nothing applies a %T", change)
}

func (e evolution) checkDefault(f iceberg.NestedField) error {
	if f.WriteDefault != nil && e.version < 3 {
		return unsupported("column %s: a DEFAULT needs format-version 3; SET TBLPROPERTIES ('format-version' = '3') first, if all readers of the table support it", f.Name)
	}
	return nil
}

func (e evolution) addColumn(c grammar.AddColumn) error {
	name := strings.Join(append(slices.Clip(c.Parent), c.Field.Name), ".")
	if _, exists := e.table.Schema().FindFieldByNameCaseInsensitive(name); exists && c.IfNotExists {
		e.warn(levelNote, "there is already a column %s", name)
		return nil
	}
	fields, err := e.withDefaults([]iceberg.NestedField{c.Field}, e.defaults)
	if err != nil {
		return err
	}
	f := fields[0]
	if err := e.checkDefault(f); err != nil {
		return err
	}
	f.InitialDefault = f.WriteDefault
	return e.table.AddColumn(c.Parent, f)
}

func (e evolution) update(f *iceberg.NestedField, c grammar.UpdateColumn) (err error) {
	if c.Type != nil {
		f.Type = c.Type
	}
	if c.Required != nil {
		// MODIFY, which gives a type too, leaves a key's columns NOT NULL, as in MySQL.
		f.Required = *c.Required || c.Type != nil && slices.Contains(e.table.Schema().IdentifierFieldIDs, f.ID)
	}
	if c.Doc != nil {
		f.Doc = *c.Doc
	}
	if c.Default != nil {
		f.WriteDefault, err = e.defaultValue(*f, *c.Default)
	}
	return cmp.Or(err, e.checkDefault(*f))
}

func (e evolution) setIdentifier(c grammar.SetIdentifier) error {
	schema := e.table.Schema()
	ids, err := fieldIDs(schema, c.Columns)
	if err != nil {
		return err
	}
	if c.Drop {
		kept := slices.DeleteFunc(slices.Clone(schema.IdentifierFieldIDs), func(id int) bool { return slices.Contains(ids, id) })
		if len(kept)+len(ids) != len(schema.IdentifierFieldIDs) {
			return fault.Errorf(fault.ErrInvalid, "not all of %s are identifier fields", strings.Join(c.Columns, ", "))
		}
		ids = kept
	}
	e.table.SetIdentifier(ids)
	return nil
}
