package write

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/iceberg-go"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// Update carries out UPDATE. It reports the rows that it changed as affected or, if the client
// asked for foundRows, all those that it matched.
func Update(env *exec.Env, tx *txn.Manager, stmt *ast.Update, foundRows bool) (exec.OKPacket, error) {
	if err := refuseClauses(stmt.Ignore, nil, stmt.Returning); err != nil {
		return exec.OKPacket{}, err
	}
	if err := tx.CheckReadWrite(); err != nil {
		return exec.OKPacket{}, err
	}

	u := &update{change: change{
		env:   env,
		needs: accounts.Update,
		rows: ast.Select{
			With:    stmt.With,
			From:    stmt.TableExprs,
			Where:   stmt.Where,
			OrderBy: stmt.OrderBy,
			Limit:   stmt.Limit,
		},
	}}
	var assigned []ast.ColName
	for _, set := range stmt.Exprs {
		assigned = append(assigned, *set.Name)
		u.names = append(u.names, set.Name.Name)
		u.exprs = append(u.exprs, set.Expr)
	}
	if err := u.markTarget(assigned, tables.ForUpdate); err != nil {
		return exec.OKPacket{}, err
	}

	err := u.commit(tx, u.fill)
	answer := exec.OKPacket{
		Affected: u.changed,
		Info: fmt.Sprintf("Rows matched: %d  Changed: %d  Warnings: %d",
			u.matched, u.changed, env.State.WarningCount()),
	}
	if foundRows {
		answer.Affected = u.matched
	}
	return answer, err
}

// An update is a change that gives columns new values.
type update struct {
	change

	names []ast.ColIdent // the columns of SET
	exprs []ast.Expr     // their new values

	// These count the rows of the latest attempt.
	matched uint64
	changed uint64
}

func (u *update) fill(table *storage.Table, batch *storage.Batch) error {
	columns, err := findColumns(table, u.names)
	if err != nil {
		return err
	}
	fields := table.Schema().Fields()
	exprs, defaults := withoutDefaults(u.exprs)
	spellDates(exprs, fields, columns)
	u.matched = 0
	u.changed = 0

	return u.eachRecord(exprs, nil, func(old *storage.Record, values []any) error {
		u.matched++
		defaults.restore(values)
		row := slices.Clone(old.Row)
		same := true
		for i, column := range columns {
			stored, err := u.storedValue(fields[column], values[i], old.Row[column])
			if err != nil {
				return err
			}
			row[column] = stored
			same = same && reflect.DeepEqual(stored, old.Row[column])
		}
		if same {
			return nil
		}
		u.changed++
		return batch.Update(u.env.Ctx, old.ID, row)
	})
}

// storedValue converts the new value of a column that has held old.
func (u *update) storedValue(field iceberg.NestedField, v, old any) (any, error) {
	stored, err := storedValue(u.env, field, v)
	if err != nil || !value.IsMadeJSON(v) {
		return stored, err
	}
	return value.KeepVariantTypes(field.Type, stored, old, u.env.Zone)
}
