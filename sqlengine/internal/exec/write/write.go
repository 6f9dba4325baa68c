// Package write carries out the statements that change rows: INSERT, UPDATE, DELETE and LOAD DATA.
//
// Each fills one storage.Batch, which is committed only after the last row has been read without an
// error. go-mysql-server's own way of writing is not used, because it can commit part of a
// statement that was killed. An UPDATE, for example, becomes a query for the matching rows and their
// new values (change.go), and each row of that query goes into the batch.
package write

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/authorize"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// refuseClauses refuses the clauses that INSERT, UPDATE and DELETE have in MySQL, but not here.
func refuseClauses(ignore string, partitions ast.Partitions, returning ast.SelectExprs) error {
	switch {
	case ignore != "":
		return exec.Unsupported("IGNORE is not supported: a statement writes all of its rows or none")
	case len(partitions) > 0:
		return exec.Unsupported("PARTITION is not supported here: a row's values decide its partition")
	case len(returning) > 0:
		return exec.Unsupported("RETURNING is not supported")
	}
	return nil
}

func tableName(name ast.TableName) grammar.TableName {
	return grammar.TableName{Database: name.DbQualifier.String(), Table: name.Name.String()}
}

// openTable loads the table or branch whose rows are to change, if the user has the privileges.
func openTable(env *exec.Env, needs accounts.Privileges, name grammar.TableName) (*storage.Table, error) {
	if err := authorize.Write(env, needs, name); err != nil {
		return nil, err
	}
	full, err := env.Resolve(name)
	if err != nil {
		return nil, err
	}
	table, err := env.Scope.Table(env.Ctx, full)
	if errors.Is(err, fault.ErrNoTable) && strings.Contains(name.Table, "$") {
		return nil, exec.Unsupported("%s cannot be written: metadata tables, tags and past snapshots are read-only; "+
			"write to a table or to one of its branches", name.Table)
	}
	return table, err
}

// columnIndex returns the position of a column in a table, or -1.
func columnIndex(table *storage.Table, name string) int {
	return slices.IndexFunc(table.Schema().Fields(), func(f iceberg.NestedField) bool {
		return strings.EqualFold(f.Name, name)
	})
}

// findColumns returns the positions of the named columns, or of all columns if none is named.
func findColumns(table *storage.Table, names []ast.ColIdent) ([]int, error) {
	var columns []int
	if len(names) == 0 {
		for i := range table.Schema().NumFields() {
			columns = append(columns, i)
		}
		return columns, nil
	}

	for _, name := range names {
		i := columnIndex(table, name.String())
		if i < 0 {
			return nil, fault.Errorf(fault.ErrNoColumn, "table %s has no column %q; it has %s",
				table.Name(), name.String(), strings.Join(columnNames(table), ", "))
		}
		if slices.Contains(columns, i) {
			return nil, sql.ErrColumnSpecifiedTwice.New(name.String())
		}
		columns = append(columns, i)
	}
	return columns, nil
}

func columnNames(table *storage.Table) []string {
	var names []string
	for _, f := range table.Schema().Fields() {
		names = append(names, f.Name)
	}
	return names
}

// useDefault stands for a value that a statement left out or gave as DEFAULT.
type useDefault struct{}

// storedValue converts a SQL value, or useDefault, to the value that a column will hold.
func storedValue(env *exec.Env, field iceberg.NestedField, v any) (any, error) {
	var stored any
	var err error
	if _, ok := v.(useDefault); ok {
		stored, err = value.FromJSON(field.Type, field.WriteDefault, env.Zone)
	} else {
		stored, err = value.FromSQL(env.Ctx, field.Type, v, env.Zone)
	}
	if err != nil {
		return nil, fmt.Errorf("column %s: %w", field.Name, err)
	}
	if stored == nil && field.Required {
		return nil, fault.Errorf(value.ErrNull, "column %s cannot be NULL", field.Name)
	}
	return stored, nil
}

// defaultPositions are the positions in a list of values at which a statement wrote DEFAULT.
type defaultPositions []int

// withoutDefaults returns a copy of exprs with NULL in place of each DEFAULT, which a query cannot select.
func withoutDefaults(exprs []ast.Expr) ([]ast.Expr, defaultPositions) {
	exprs = slices.Clone(exprs)
	var positions defaultPositions
	for i, e := range exprs {
		if d, ok := e.(*ast.Default); ok && d.ColName == "" {
			exprs[i] = &ast.NullVal{}
			positions = append(positions, i)
		}
	}
	return exprs, positions
}

// restore puts useDefault where withoutDefaults had put NULL.
func (p defaultPositions) restore(values []any) {
	for _, i := range p {
		values[i] = useDefault{}
	}
}
