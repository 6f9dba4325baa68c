package write

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// ErrValueCount is the kind of error for a row with too many or too few values.
var ErrValueCount = errors.New("wrong number of values")

// Insert carries out INSERT.
func Insert(env *exec.Env, tx *txn.Manager, stmt *ast.Insert) (exec.OKPacket, error) {
	if stmt.Action == ast.ReplaceStr || len(stmt.OnDup) > 0 {
		return exec.OKPacket{}, exec.Unsupported(
			"REPLACE and ON DUPLICATE KEY UPDATE are not supported: Iceberg tables have no keys")
	}
	if err := refuseClauses(stmt.Ignore, stmt.Partitions, stmt.Returning); err != nil {
		return exec.OKPacket{}, err
	}
	if err := tx.CheckReadWrite(); err != nil {
		return exec.OKPacket{}, err
	}
	table, err := openTable(env, accounts.Insert, tableName(stmt.Table))
	if err != nil {
		return exec.OKPacket{}, err
	}
	columns, err := findColumns(table, stmt.Columns)
	if err != nil {
		return exec.OKPacket{}, err
	}

	env.Ctx = dates.ForWriting(env.Ctx)
	in := &Inserter{Env: env, Fields: table.Schema().Fields(), Columns: columns}
	err = tx.Write(env.Ctx, table, func(batch *storage.Batch) error {
		in.Batch = batch
		return in.addRowsOf(stmt)
	})
	return exec.OKPacket{Affected: in.count}, err
}

// An Inserter converts rows of SQL values to a table's types, and adds them to a batch.
type Inserter struct {
	Env     *exec.Env
	Batch   *storage.Batch
	Fields  []iceberg.NestedField // all the columns of the table
	Columns []int                 // the index in Fields that each of a row's values goes to

	count uint64
	// mayLoseTypes says that the rows come from a query, and that warnOfJSON has not warned yet.
	mayLoseTypes bool
}

// Count returns the number of rows that have been added.
func (in *Inserter) Count() uint64 { return in.count }

func (in *Inserter) addRowsOf(stmt *ast.Insert) error {
	switch source := stmt.Rows.(type) {
	case *ast.AliasedValues:
		for _, tuple := range source.Values {
			if len(tuple) == 0 && len(stmt.Columns) == 0 { // VALUES () is a row of defaults.
				tuple = slices.Repeat(ast.ValTuple{&ast.Default{}}, len(in.Columns))
			}
			exprs, defaults := withoutDefaults(tuple)
			spellDates(exprs, in.Fields, in.Columns)
			values, err := query.Values(in.Env, exprs)
			if err != nil {
				return err
			}
			defaults.restore(values)
			if err := in.Add(values); err != nil {
				return err
			}
		}
		return nil

	case ast.SelectStatement:
		if source.GetInto() != nil {
			return exec.Unsupported("INTO within INSERT is not supported")
		}
		if stmt.With != nil && !addWith(source, stmt.With) {
			return exec.Unsupported("WITH is not supported both before INSERT and within it; " +
				"write INSERT INTO t WITH ... SELECT ...")
		}
		return in.addQuery(source)

	default:
		return exec.Unsupported("this form of INSERT is not supported; use VALUES or SELECT")
	}
}

func (in *Inserter) addQuery(stmt ast.SelectStatement) error {
	var schema sql.Schema
	return query.Each(in.Env, stmt, query.Visitor{
		Schema: func(s sql.Schema) error {
			schema = s
			return in.CheckSchema(s)
		},
		Row: func(row sql.Row) error { return in.Add(spellDatesInRow(row, schema, in.Fields, in.Columns)) },
	})
}

// addWith gives a query a WITH clause. It reports false if the query has one already.
func addWith(stmt ast.SelectStatement, with *ast.With) bool {
	var clause **ast.With
	switch stmt := stmt.(type) {
	case *ast.Select:
		clause = &stmt.With
	case *ast.SetOp:
		clause = &stmt.With
	case *ast.ParenSelect:
		return addWith(stmt.Select, with)
	default:
		return false
	}
	if *clause != nil {
		return false
	}
	*clause = with
	return true
}

// CheckSchema refuses a query that has the wrong number of columns, even if it has no rows.
func (in *Inserter) CheckSchema(schema sql.Schema) error {
	in.mayLoseTypes = true
	return in.checkWidth(len(schema))
}

// warnOfJSON warns if a variant is about to get the result of a JSON function, which may have been given variants.
func (in *Inserter) warnOfJSON(field iceberg.NestedField, v any) {
	if in.mayLoseTypes && value.IsMadeJSON(v) && value.HasVariant(field.Type) {
		in.mayLoseTypes = false
		in.Env.Warn("column %s gets JSON that a function has made, so any dates, timestamps and binaries in that "+
			"are stored as strings", field.Name)
	}
}

func (in *Inserter) checkWidth(n int) error {
	if n != len(in.Columns) {
		return fault.Errorf(ErrValueCount, "row %d has %d values for %d columns", in.count+1, n, len(in.Columns))
	}
	return nil
}

// Add inserts a row that has a value for each of Columns. The other columns get their defaults.
func (in *Inserter) Add(values sql.Row) error {
	if err := in.checkWidth(len(values)); err != nil {
		return err
	}
	row, err := in.nextRow(values)
	if err != nil {
		return fmt.Errorf("row %d: %w", in.count, err)
	}
	return in.Batch.Insert(in.Env.Ctx, row)
}

// nextRow counts a row, and returns it as the table will store it.
func (in *Inserter) nextRow(values sql.Row) (storage.Row, error) {
	in.count++
	row := slices.Repeat(storage.Row{useDefault{}}, len(in.Fields))
	for i, column := range in.Columns {
		row[column] = values[i]
	}
	for i, field := range in.Fields {
		in.warnOfJSON(field, row[i])
		stored, err := storedValue(in.Env, field, row[i])
		if err != nil {
			return nil, err
		}
		row[i] = stored
	}
	return row, nil
}
