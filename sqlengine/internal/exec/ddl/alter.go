package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// alterTable changes a table's columns, partitioning, key or comment, all in one commit.
func alterTable(env *exec.Env, n *grammar.AlterTable) error {
	table, err := env.Table(n.Table)
	if err != nil {
		return err
	}
	err = table.Alter(env.Ctx, func(draft *storage.Alteration) error {
		env.State.ClearWarnings() // An earlier attempt, which lost a race, may have left some.
		e := editor{env: env, draft: draft, defaults: n.Defaults, version: table.Metadata().Version()}
		for _, change := range n.Changes {
			if err := e.apply(change); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	env.WarnAll(n.Warnings)
	return nil
}

// An editor applies the changes of one ALTER TABLE to the draft of the table's next version.
type editor struct {
	env      *exec.Env
	draft    *storage.Alteration
	defaults map[int]grammar.Expr // of the new columns, by the ids that the grammar gave them
	version  int                  // the table's format version
}

func (e editor) apply(change grammar.Change) error {
	switch c := change.(type) {
	case grammar.AddColumn:
		return e.addColumn(c)
	case grammar.DropColumn:
		err := e.draft.DropColumn(c.Path)
		return e.env.Tolerate(c.IfExists, err, fault.ErrNoColumn)
	case grammar.RenameColumn:
		return e.draft.RenameColumn(c.Path, c.Name)
	case grammar.MoveColumn:
		return e.draft.MoveColumn(c.Path, c.After)
	case grammar.UpdateColumn:
		return e.draft.UpdateColumn(c.Path, func(f *iceberg.NestedField) error { return e.updateColumn(f, c) })
	case grammar.AddPartitionField:
		return e.draft.AddPartitionField(storage.PartitionField(c))
	case grammar.DropPartitionField:
		return e.draft.DropPartitionField(storage.PartitionField(c))
	case grammar.SetIdentifier:
		return e.setIdentifier(c)
	case grammar.SetPrimaryKey:
		return e.setPrimaryKey(c)
	case grammar.SetComment:
		e.draft.SetComment(string(c))
		return nil
	default:
		return fmt.Errorf("internal error: nothing applies a %T", change)
	}
}

func (e editor) addColumn(c grammar.AddColumn) error {
	name := strings.Join(append(slices.Clip(c.Parent), c.Field.Name), ".")
	if _, exists := e.draft.Schema().FindFieldByNameCaseInsensitive(name); exists && c.IfNotExists {
		e.env.Note("there is already a column %s", name)
		return nil
	}
	fields, err := withDefaults(e.env, []iceberg.NestedField{c.Field}, e.defaults)
	if err != nil {
		return err
	}
	f := fields[0]
	if err := e.checkDefault(f); err != nil {
		return err
	}

	// The initial default is the value that the rows which exist already get for the column.
	f.InitialDefault = f.WriteDefault
	return e.draft.AddColumn(c.Parent, f)
}

func (e editor) updateColumn(f *iceberg.NestedField, c grammar.UpdateColumn) error {
	if c.Type != nil {
		f.Type = c.Type
	}
	if c.Required != nil {
		// As in MySQL, MODIFY leaves the columns of a key NOT NULL. It is the form that has a type too.
		modifiesKey := c.Type != nil && slices.Contains(e.draft.Schema().IdentifierFieldIDs, f.ID)
		f.Required = *c.Required || modifiesKey
	}
	if c.Doc != nil {
		f.Doc = *c.Doc
	}
	if c.Default != nil {
		v, err := defaultValue(e.env, *f, *c.Default)
		if err != nil {
			return err
		}
		f.WriteDefault = v
	}
	return e.checkDefault(*f)
}

func (e editor) checkDefault(f iceberg.NestedField) error {
	if f.WriteDefault != nil && e.version < 3 {
		return exec.Unsupported("column %s: a DEFAULT needs format-version 3; "+
			"SET TBLPROPERTIES ('format-version' = '3') first, if all readers of the table support it", f.Name)
	}
	return nil
}

// setPrimaryKey adds a key, or drops it if there are no columns. A key that Iceberg cannot record
// leaves the old one in place.
func (e editor) setPrimaryKey(columns []string) error {
	ids, err := identifierFields(e.env, e.draft.Schema(), columns)
	if err != nil {
		return err
	}
	if ids != nil || columns == nil {
		e.draft.SetIdentifier(ids)
	}
	return nil
}

// setIdentifier carries out SET and DROP IDENTIFIER FIELDS, which are Spark's words for a key.
func (e editor) setIdentifier(c grammar.SetIdentifier) error {
	schema := e.draft.Schema()
	named, err := fieldIDs(schema, c.Columns)
	if err != nil {
		return err
	}
	if !c.Drop {
		e.draft.SetIdentifier(named)
		return nil
	}

	current := schema.IdentifierFieldIDs
	kept := slices.DeleteFunc(slices.Clone(current), func(id int) bool { return slices.Contains(named, id) })
	if len(kept)+len(named) != len(current) {
		return fault.Errorf(fault.ErrInvalid, "not all of %s are identifier fields", strings.Join(c.Columns, ", "))
	}
	e.draft.SetIdentifier(kept)
	return nil
}
