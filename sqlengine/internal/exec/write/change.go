package write

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// An UPDATE or DELETE that lost a race with another writer runs again, after a pause.
const maxAttempts = 20

var backoff = retry.Backoff{First: 10 * time.Millisecond, Max: time.Second, Jitter: retry.FullJitter}

// A change is what UPDATE and DELETE share: a query for the rows that the statement applies to.
type change struct {
	env   *exec.Env
	needs accounts.Privileges // on the target
	rows  ast.Select          // the query, without its list of columns

	// markTarget sets these.
	target *ast.AliasedTableExpr // the table in the query whose rows change
	joined bool                  // the query has other tables, so it may return a row twice
}

// markTarget finds the one table of the query that all the given columns belong to. It adds
// AS OF mark to that table, which makes it return the stored record with each row.
func (c *change) markTarget(columns []ast.ColName, mark string) error {
	sources := sourcesOf(c.rows.From...)
	c.joined = len(sources) > 1
	for _, column := range columns {
		owner, err := c.ownerOf(column, sources)
		if err != nil {
			return err
		}
		if c.target != nil && c.target != owner {
			return exec.Unsupported("changing several tables in one statement is not supported")
		}
		c.target = owner
	}

	if c.target.AsOf != nil || len(c.target.Partitions) > 0 {
		return exec.Unsupported("AS OF and PARTITION are not supported on the table that is changed; use WHERE")
	}
	c.target.AsOf = &ast.AsOf{Time: ast.NewStrVal([]byte(mark))}
	return nil
}

// sourcesOf lists what a FROM clause joins, with nil for whatever is not a plain table.
func sourcesOf(from ...ast.TableExpr) []*ast.AliasedTableExpr {
	var sources []*ast.AliasedTableExpr
	for _, e := range from {
		switch e := e.(type) {
		case *ast.JoinTableExpr:
			sources = append(sources, sourcesOf(e.LeftExpr, e.RightExpr)...)
		case *ast.ParenTableExpr:
			sources = append(sources, sourcesOf(e.Exprs...)...)
		case *ast.AliasedTableExpr:
			if _, ok := e.Expr.(ast.TableName); !ok {
				e = nil
			}
			sources = append(sources, e)
		default:
			sources = append(sources, nil)
		}
	}
	return sources
}

// ownerOf returns the one source that a column belongs to.
func (c *change) ownerOf(column ast.ColName, sources []*ast.AliasedTableExpr) (*ast.AliasedTableExpr, error) {
	var owners []*ast.AliasedTableExpr
	for _, source := range sources {
		if source != nil && c.owns(source, column) {
			owners = append(owners, source)
		}
	}
	if len(owners) != 1 {
		name := strings.Trim(column.Qualifier.String()+"."+column.Name.String(), ".")
		return nil, fault.Errorf(fault.ErrNoColumn,
			"cannot tell which table %q is to change; qualify it with a table of the statement", name)
	}
	return owners[0], nil
}

// owns reports whether a column can belong to a source, by its qualifier or, in a join, by its name.
func (c *change) owns(source *ast.AliasedTableExpr, column ast.ColName) bool {
	name := source.Expr.(ast.TableName)
	qualifier := column.Qualifier
	switch {
	case qualifier.IsEmpty() && !c.joined:
		return true
	case qualifier.IsEmpty():
		table, err := openTable(c.env, c.needs, tableName(name))
		return err == nil && columnIndex(table, column.Name.String()) >= 0
	case !source.As.IsEmpty():
		return strings.EqualFold(source.As.String(), qualifier.Name.String())
	default:
		database := cmp.Or(name.DbQualifier.String(), c.env.State.GetCurrentDatabase())
		sameDatabase := qualifier.DbQualifier.IsEmpty() || qualifier.DbQualifier.String() == database
		return sameDatabase && name.Name == qualifier.Name
	}
}

// A recordFunc gets a stored row, and the values that some expressions have for it.
type recordFunc func(old *storage.Record, values []any) error

// eachRecord visits each row that the change applies to, once. revise may be nil.
func (c *change) eachRecord(exprs []ast.Expr, revise query.ReviseFunc, visit recordFunc) error {
	stmt := c.rows
	stmt.SelectExprs = query.SelectList(append(slices.Clip(exprs), ast.NewColName(tables.RecordColumn)))
	last := len(exprs)

	seen := map[storage.RowPlace]bool{}
	visitRow := func(row sql.Row) error {
		if row[last] == nil { // An outer join found no row of the target.
			return nil
		}
		record := row[last].(*storage.Record)
		if seen[record.ID.Place()] {
			return nil
		}
		if c.joined {
			seen[record.ID.Place()] = true
		}
		return visit(record, row[:last])
	}
	return query.Each(c.env, &stmt, query.Visitor{Revise: revise, Row: visitRow})
}

// A fillFunc puts a statement's changes to a table into a batch. It is called once for each attempt.
type fillFunc func(*storage.Table, *storage.Batch) error

// commit commits the batch that fill makes. After a conflict with another writer it starts again,
// on the table's new version. In a transaction, retrying is left to the client.
func (c *change) commit(tx *txn.Manager, fill fillFunc) error {
	c.env.Ctx = dates.ForWriting(c.env.Ctx)
	for attempt := 1; ; attempt++ {
		err := c.attempt(tx, fill)
		lostRace := errors.Is(err, fault.ErrConflict) && !errors.Is(err, fault.ErrUnknownOutcome)
		if !lostRace || tx.DefersWrites() {
			return err
		}
		if attempt == maxAttempts {
			return fmt.Errorf("nothing was changed in %d attempts: %w", attempt, err)
		}

		if err := retry.Sleep(c.env.Ctx, backoff.Delay(attempt-1)); err != nil {
			return err
		}
		c.env.Scope.Reset()
		c.env.State.ClearWarnings()
	}
}

func (c *change) attempt(tx *txn.Manager, fill fillFunc) error {
	table, err := openTable(c.env, c.needs, tableName(c.target.Expr.(ast.TableName)))
	if err != nil {
		return err
	}
	return tx.Write(c.env.Ctx, table, func(batch *storage.Batch) error { return fill(table, batch) })
}
