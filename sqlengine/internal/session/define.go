package session

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// define runs the statements that create, change and drop databases and tables.
func (x *execution) define(node grammar.Node) (Outcome, error) {
	err := x.checkWritable()
	if err != nil {
		return Outcome{}, err
	}
	switch n := node.(type) {
	case *grammar.CreateDatabase:
		err = x.tolerate(n.IfNotExists, x.createDatabase(n), fault.ErrNamespaceExists)
	case *grammar.DropDatabase:
		err = x.tolerate(n.IfExists, x.dropDatabase(n), fault.ErrNoNamespace)
	case *grammar.CreateTable:
		err = x.tolerate(n.IfNotExists, x.createTable(n), fault.ErrTableExists)
	case *grammar.DropTable:
		err = x.tolerate(n.IfExists, x.dropTable(n), fault.ErrNoTable, fault.ErrNoNamespace)
	case *grammar.Ref:
		return x.changeRef(n)
	case *grammar.WriteOrder:
		err = x.setWriteOrder(n)
	case *grammar.SetProperties:
		err = x.setProperties(n)
	case *grammar.UnsetProperties:
		err = x.unsetProperties(n)
	default:
		err = fmt.Errorf("internal error: nothing runs a %T", n)
	}
	return Outcome{}, err
}

// tolerate carries out IF EXISTS and IF NOT EXISTS.
func (x *execution) tolerate(asked bool, err error, kinds ...error) error {
	if asked && slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		x.warn(levelNote, "%v", err)
		return nil
	}
	return err
}

func (x *execution) createDatabase(n *grammar.CreateDatabase) error {
	if strings.EqualFold(n.Name, sql.InformationSchemaDatabaseName) {
		return fault.Errorf(fault.ErrNamespaceExists, "database %s already exists", n.Name)
	}
	return x.engine.catalog.CreateNamespace(x.ctx, n.Name)
}

func (x *execution) dropDatabase(n *grammar.DropDatabase) error {
	catalog := x.engine.catalog
	names, err := catalog.Tables(x.ctx, n.Name)
	if err != nil {
		return err
	}
	if len(names) > 0 && !n.Cascade {
		return fault.Errorf(fault.ErrNotEmpty, "database %s is not empty; drop its tables first, or add CASCADE", n.Name)
	}
	for _, name := range names {
		if err := catalog.DropTable(x.ctx, storage.Name{Namespace: n.Name, Table: name}); err != nil {
			return err
		}
	}
	if err := catalog.DropNamespace(x.ctx, n.Name); err != nil {
		return err
	}
	if x.state.GetCurrentDatabase() == n.Name {
		x.state.SetCurrentDatabase("")
	}
	return nil
}

func (x *execution) createTable(n *grammar.CreateTable) error {
	name, err := x.resolve(n.Table)
	if err != nil {
		return err
	}
	if err := x.checkProperties(n.Properties); err != nil {
		return err
	}
	def := storage.Definition{Schema: iceberg.NewSchema(0, n.Columns...), Properties: maps.Clone(n.Properties)}
	for _, f := range n.PartitionBy {
		// Columns are named in any letter case. Storage reports one that is missing.
		if column, ok := def.Schema.FindFieldByNameCaseInsensitive(f.Column); ok {
			f.Column, _ = def.Schema.FindColumnName(column.ID)
		}
		def.PartitionBy = append(def.PartitionBy, storage.PartitionField(f))
	}
	if err := x.engine.catalog.CreateTable(x.ctx, name, def); err != nil {
		return err
	}
	for _, warning := range n.Warnings {
		x.warn(levelWarning, "%s", warning)
	}
	return nil
}

func (x *execution) dropTable(n *grammar.DropTable) error {
	name, err := x.resolve(n.Table)
	if err != nil {
		return err
	}
	return x.engine.catalog.DropTable(x.ctx, name)
}

func (x *execution) checkProperties(props map[string]string) error {
	warnings, err := procedures.CheckProperties(props)
	for _, warning := range warnings {
		x.warn(levelWarning, "%s", warning)
	}
	return err
}

func (x *execution) setProperties(n *grammar.SetProperties) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	if err := x.checkProperties(n.Properties); err != nil {
		return err
	}
	return table.SetProperties(x.ctx, maps.Clone(n.Properties), nil)
}

func (x *execution) unsetProperties(n *grammar.UnsetProperties) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	for _, key := range n.Keys {
		if _, ok := table.Metadata().Properties()[key]; !ok && !n.IfExists {
			x.warn(levelWarning, "table %s has no property %q", table.Name(), key)
		}
	}
	return table.SetProperties(x.ctx, nil, n.Keys)
}

var propertiesSchema = sql.Schema{{Name: "key", Type: types.Text}, {Name: "value", Type: types.LongText}}

func (x *execution) showProperties(n *grammar.ShowProperties) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	properties := map[string]string{}
	maps.Copy(properties, table.Metadata().Properties())
	properties["format-version"] = strconv.Itoa(table.Metadata().Version())
	var rows [][]any
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if isSecret(key) {
			properties[key] = "(redacted)"
		}
		if n.Key == "" || n.Key == key {
			rows = append(rows, []any{key, properties[key]})
		}
	}
	if rows == nil {
		x.warn(levelNote, "table %s has no property %q", table.Name(), n.Key)
	}
	return x.sendRows(propertiesSchema, rows)
}

func isSecret(key string) bool {
	words := []string{"secret", "password", "token", "credential", "access-key", "access.key", "account-key", "account.key"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}
