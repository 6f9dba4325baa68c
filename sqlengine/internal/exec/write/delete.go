package write

import (
	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// Delete carries out DELETE. A data file of which every row must match is dropped without being read.
func Delete(env *exec.Env, tx *txn.Manager, stmt *ast.Delete) (exec.OKPacket, error) {
	if err := refuseClauses("", stmt.Partitions, stmt.Returning); err != nil {
		return exec.OKPacket{}, err
	}
	if err := tx.CheckReadWrite(); err != nil {
		return exec.OKPacket{}, err
	}

	c := &change{
		env:   env,
		needs: accounts.Delete,
		rows: ast.Select{
			With:    stmt.With,
			From:    stmt.TableExprs,
			Where:   stmt.Where,
			OrderBy: stmt.OrderBy,
			Limit:   stmt.Limit,
		},
	}
	if err := c.markTarget(deleteTargets(stmt), tables.ForDelete); err != nil {
		return exec.OKPacket{}, err
	}

	var deleted uint64
	err := c.commit(tx, func(_ *storage.Table, batch *storage.Batch) error {
		deleted = 0
		dropWholeFiles := func(ctx *sql.Context, node sql.Node) (sql.Node, error) {
			rest, rows, err := tables.DeleteFiles(ctx, node, batch)
			deleted += uint64(rows)
			return rest, err
		}
		deleteRow := func(old *storage.Record, _ []any) error {
			deleted++
			return batch.Delete(old.ID)
		}
		return c.eachRecord(nil, dropWholeFiles, deleteRow)
	})
	return exec.OKPacket{Affected: deleted}, err
}

// deleteTargets returns the tables that DELETE t FROM ... names, each as the qualifier of a column
// without a name. A plain DELETE FROM has one such column, without a qualifier.
func deleteTargets(stmt *ast.Delete) []ast.ColName {
	if len(stmt.Targets) == 0 {
		return []ast.ColName{{}}
	}
	var targets []ast.ColName
	for _, name := range stmt.Targets {
		targets = append(targets, ast.ColName{Qualifier: name})
	}
	return targets
}
