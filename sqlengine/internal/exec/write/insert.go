package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

func (x *execution) insert(stmt *ast.Insert) (Outcome, error) {
	if stmt.Action == ast.ReplaceStr || len(stmt.OnDup) > 0 {
		return Outcome{}, unsupported("REPLACE and ON DUPLICATE KEY UPDATE are not supported: Iceberg tables have no keys")
	}
	if err := x.checkWrite(stmt.Ignore, stmt.Partitions, stmt.Returning); err != nil {
		return Outcome{}, err
	}
	table, err := x.writableTable(stmt.Table)
	if err != nil {
		return Outcome{}, err
	}
	in := &inserter{execution: x, fields: table.Schema().Fields()}
	if in.columns, err = findColumns(table, stmt.Columns); err != nil {
		return Outcome{}, err
	}
	err = x.write(table, func(batch *storage.Batch) error {
		in.batch = batch
		return in.addAll(stmt)
	})
	return Outcome{Affected: in.count}, err
}

// checkWrite refuses the clauses that INSERT, UPDATE and DELETE do not have here.
func (x *execution) checkWrite(ignore string, partitions ast.Partitions, returning ast.SelectExprs) error {
	switch {
	case ignore != "":
		return unsupported("IGNORE is not supported: a statement writes all of its rows or none")
	case len(partitions) > 0:
		return unsupported("PARTITION is not supported here: a row's values decide its partition")
	case len(returning) > 0:
		return unsupported("RETURNING is not supported")
	}
	return x.checkReadWrite()
}

func (x *execution) writableTable(name ast.TableName) (*storage.Table, error) {
	if err := x.authorizeWrite(grammar.TableName{Database: name.DbQualifier.String(), Table: name.Name.String()}); err != nil {
		return nil, err
	}
	full, err := x.resolve(grammar.TableName{Database: name.DbQualifier.String(), Table: name.Name.String()})
	if err != nil {
		return nil, err
	}
	table, err := x.scope.Table(x.ctx, full)
	if errors.Is(err, fault.ErrNoTable) && strings.Contains(name.Name.String(), "$") {
		return nil, unsupported("%s cannot be written: metadata tables, tags and past snapshots are read-only; write to a table or to one of its branches", name.Name)
	}
	return table, err
}

func columnIndex(table *storage.Table, name string) int {
	return slices.IndexFunc(table.Schema().Fields(), func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, name) })
}

// findColumns returns the positions of the named columns, or of all if none is named.
func findColumns(table *storage.Table, names []ast.ColIdent) ([]int, error) {
	var all, columns []int
	var valid []string
	for i, f := range table.Schema().Fields() {
		all = append(all, i)
		valid = append(valid, f.Name)
	}
	for _, name := range names {
		i := columnIndex(table, name.String())
		if i < 0 {
			return nil, fault.Errorf(fault.ErrNoColumn, "table %s has no column %q; it has %s", table.Name(), name.String(), strings.Join(valid, ", "))
		}
		if slices.Contains(columns, i) {
			return nil, sql.ErrColumnSpecifiedTwice.New(name.String())
		}
		columns = append(columns, i)
	}
	if columns == nil {
		return all, nil
	}
	return columns, nil
}

// useDefault stands for a value that a statement left out or gave as DEFAULT.
type useDefault struct{}

// store converts a SQL value to the value that a column will hold.
func (x *execution) store(field iceberg.NestedField, v any) (stored any, err error) {
	if _, ok := v.(useDefault); ok {
		stored, err = value.FromJSON(field.Type, field.WriteDefault, x.zone)
	} else {
		stored, err = value.FromSQL(x.ctx, field.Type, v, x.zone)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("column %s: %w", field.Name, err)
	case stored == nil && field.Required:
		return nil, fault.Errorf(value.ErrNull, "column %s cannot be NULL", field.Name)
	}
	return stored, nil
}

// withoutDefaults replaces each DEFAULT, which a query cannot select, by NULL.
// The function that it returns marks those places in the query's row.
func withoutDefaults(exprs []ast.Expr) ([]ast.Expr, func(row []any)) {
	exprs = slices.Clone(exprs)
	var places []int
	for i, e := range exprs {
		if d, ok := e.(*ast.Default); ok && d.ColName == "" {
			exprs[i] = &ast.NullVal{}
			places = append(places, i)
		}
	}
	return exprs, func(row []any) {
		for _, i := range places {
			row[i] = useDefault{}
		}
	}
}

type inserter struct {
	*execution
	fields  []iceberg.NestedField
	columns []int // the field that each of a row's values goes to
	batch   *storage.Batch
	count   uint64
}

func (in *inserter) addAll(stmt *ast.Insert) error {
	switch source := stmt.Rows.(type) {
	case *ast.AliasedValues:
		for _, tuple := range source.Values {
			if len(tuple) == 0 && len(stmt.Columns) == 0 {
				tuple = slices.Repeat(ast.ValTuple{&ast.Default{}}, len(in.columns))
			}
			exprs, markDefaults := withoutDefaults(tuple)
			values, err := in.values(exprs)
			if err != nil {
				return err
			}
			markDefaults(values)
			if err := in.add(values); err != nil {
				return err
			}
		}
		return nil
	case ast.SelectStatement:
		if source.GetInto() != nil {
			return unsupported("INTO within INSERT is not supported")
		}
		if stmt.With != nil && !addWith(source, stmt.With) {
			return unsupported("WITH is not supported both before INSERT and within it; write INSERT INTO t WITH ... SELECT ...")
		}
		return in.streamAll(source, func(s sql.Schema) error { return in.checkWidth(len(s)) }, in.add)
	default:
		return unsupported("this form of INSERT is not supported; use VALUES or SELECT")
	}
}

// addWith gives a query a WITH clause, unless it has one.
func addWith(query ast.SelectStatement, with *ast.With) bool {
	switch q := query.(type) {
	case *ast.Select:
		q.With = cmp.Or(q.With, with)
		return q.With == with
	case *ast.SetOp:
		q.With = cmp.Or(q.With, with)
		return q.With == with
	case *ast.ParenSelect:
		return addWith(q.Select, with)
	default:
		return false
	}
}

func (in *inserter) checkWidth(n int) error {
	if n != len(in.columns) {
		return fault.Errorf(errValueCount, "row %d has %d values for %d columns", in.count+1, n, len(in.columns))
	}
	return nil
}

func (in *inserter) add(values sql.Row) error {
	if err := in.checkWidth(len(values)); err != nil {
		return err
	}
	row, err := in.row(values)
	if err != nil {
		return fmt.Errorf("row %d: %w", in.count, err)
	}
	return in.batch.Insert(in.ctx, row)
}

// row makes the next row, of a value for each of the statement's columns.
func (in *inserter) row(values sql.Row) (_ storage.Row, err error) {
	row := slices.Repeat(storage.Row{useDefault{}}, len(in.fields))
	for i, column := range in.columns {
		row[column] = values[i]
	}
	in.count++
	for i, field := range in.fields {
		if row[i], err = in.store(field, row[i]); err != nil {
			return nil, err
		}
	}
	return row, nil
}
