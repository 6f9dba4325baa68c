package session

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// An UPDATE or DELETE that lost a race with another writer runs again, after a pause.
const maxAttempts = 20

var backoff = retry.Backoff{First: 10 * time.Millisecond, Max: time.Second, Jitter: retry.FullJitter}

// A change is an UPDATE or DELETE, as a query for the rows that it applies to.
type change struct {
	query  *ast.Select // without its list of columns
	target *ast.AliasedTableExpr
	joined bool
}

func (x *execution) update(stmt *ast.Update) (Outcome, error) {
	if err := x.checkWrite(stmt.Ignore, nil, stmt.Returning); err != nil {
		return Outcome{}, err
	}
	query := &ast.Select{With: stmt.With, From: stmt.TableExprs, Where: stmt.Where, OrderBy: stmt.OrderBy, Limit: stmt.Limit}
	var names []ast.ColIdent
	var exprs []ast.Expr
	var owners []ast.ColName
	for _, set := range stmt.Exprs {
		names = append(names, set.Name.Name)
		exprs = append(exprs, set.Expr)
		owners = append(owners, *set.Name)
	}
	c, err := x.newChange(query, owners, tables.ForUpdate)
	if err != nil {
		return Outcome{}, err
	}
	exprs, markDefaults := withoutDefaults(exprs)
	var matched, changed uint64
	err = x.commitChange(c, func(table *storage.Table, batch *storage.Batch) error {
		columns, err := findColumns(table, names)
		if err != nil {
			return err
		}
		matched = 0
		changed = 0
		fields := table.Schema().Fields()
		return x.eachRecord(c, exprs, func(old *storage.Record, values []any) error {
			matched++
			markDefaults(values)
			row := slices.Clone(old.Row)
			same := true
			for i, column := range columns {
				if row[column], err = x.store(fields[column], values[i]); err != nil {
					return err
				}
				same = same && reflect.DeepEqual(row[column], old.Row[column])
			}
			if same {
				return nil
			}
			changed++
			return batch.Update(x.ctx, old.ID, row)
		})
	})
	info := fmt.Sprintf("Rows matched: %d  Changed: %d  Warnings: %d", matched, changed, x.WarningCount())
	if x.FoundRows {
		return Outcome{Affected: matched, Info: info}, err
	}
	return Outcome{Affected: changed, Info: info}, err
}

func (x *execution) delete(stmt *ast.Delete) (Outcome, error) {
	if err := x.checkWrite("", stmt.Partitions, stmt.Returning); err != nil {
		return Outcome{}, err
	}
	query := &ast.Select{With: stmt.With, From: stmt.TableExprs, Where: stmt.Where, OrderBy: stmt.OrderBy, Limit: stmt.Limit}
	var owners []ast.ColName
	for _, name := range stmt.Targets {
		owners = append(owners, ast.ColName{Qualifier: name})
	}
	if owners == nil {
		owners = []ast.ColName{{}}
	}
	c, err := x.newChange(query, owners, tables.ForDelete)
	if err != nil {
		return Outcome{}, err
	}
	var deleted uint64
	err = x.commitChange(c, func(_ *storage.Table, batch *storage.Batch) error {
		deleted = 0
		deleteFiles := func(ctx *sql.Context, query sql.Node) (sql.Node, error) {
			rest, rows, err := tables.DeleteFiles(ctx, query, batch)
			deleted += uint64(rows)
			return rest, err
		}
		deleteRow := func(old *storage.Record, _ []any) error {
			deleted++
			return batch.Delete(old.ID)
		}
		return x.eachRecord(c, nil, deleteRow, deleteFiles)
	})
	return Outcome{Affected: deleted}, err
}

// newChange finds the one table of a query that all the given columns belong
// to, and marks it as the one whose records are wanted.
func (x *execution) newChange(query *ast.Select, columns []ast.ColName, mark string) (*change, error) {
	sources := sourcesOf(query.From...)
	c := &change{query: query, joined: len(sources) > 1}
	for _, column := range columns {
		owner, err := x.ownerOf(column, sources)
		if err != nil {
			return nil, err
		}
		if c.target != nil && c.target != owner {
			return nil, unsupported("changing several tables in one statement is not supported")
		}
		c.target = owner
	}
	if c.target.AsOf != nil || len(c.target.Partitions) > 0 {
		return nil, unsupported("AS OF and PARTITION are not supported on the table that is changed; use WHERE")
	}
	c.target.AsOf = &ast.AsOf{Time: ast.NewStrVal([]byte(mark))}
	return c, nil
}

// sourcesOf lists what a FROM clause joins, with nil for what is not a plain table.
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

// ownerOf finds a table by a column's qualifier or, in a join, by its name.
func (x *execution) ownerOf(column ast.ColName, sources []*ast.AliasedTableExpr) (*ast.AliasedTableExpr, error) {
	var owners []*ast.AliasedTableExpr
	for _, source := range sources {
		if source != nil && x.owns(source, column, len(sources) == 1) {
			owners = append(owners, source)
		}
	}
	if len(owners) != 1 {
		name := strings.Trim(column.Qualifier.String()+"."+column.Name.String(), ".")
		return nil, fault.Errorf(fault.ErrNoColumn, "cannot tell which table %q is to change; qualify it with a table of the statement", name)
	}
	return owners[0], nil
}

func (x *execution) owns(source *ast.AliasedTableExpr, column ast.ColName, alone bool) bool {
	name := source.Expr.(ast.TableName)
	qualifier := column.Qualifier
	switch {
	case qualifier.IsEmpty() && alone:
		return true
	case qualifier.IsEmpty():
		table, err := x.writableTable(name)
		return err == nil && columnIndex(table, column.Name.String()) >= 0
	case !source.As.IsEmpty():
		return strings.EqualFold(source.As.String(), qualifier.Name.String())
	default:
		database := cmp.Or(name.DbQualifier.String(), x.state.GetCurrentDatabase())
		return name.Name == qualifier.Name && cmp.Or(qualifier.DbQualifier.String(), database) == database
	}
}

// eachRecord visits each row that a change applies to once, with the values of exprs.
func (x *execution) eachRecord(c *change, exprs []ast.Expr, visit func(*storage.Record, []any) error, revisions ...revision) error {
	query := *c.query
	query.SelectExprs = selectList(append(slices.Clip(exprs), ast.NewColName(tables.RecordColumn)))
	seen := map[storage.RowID]bool{}
	return x.streamAll(&query, anySchema, func(row sql.Row) error {
		if row[len(exprs)] == nil { // An outer join found no row.
			return nil
		}
		record := row[len(exprs)].(*storage.Record)
		if seen[record.ID] {
			return nil
		}
		if c.joined {
			seen[record.ID] = true
		}
		return visit(record, row[:len(exprs)])
	}, revisions...)
}

// commitChange commits the batch that fill makes, from the start again after a
// conflict. In a transaction, conflicts are the client's to retry.
func (x *execution) commitChange(c *change, fill func(*storage.Table, *storage.Batch) error) error {
	for attempt := 1; ; attempt++ {
		err := x.tryChange(c, fill)
		if x.txn != nil || !errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrUnknownOutcome) {
			return err
		}
		if attempt == maxAttempts {
			return fmt.Errorf("nothing was changed in %d attempts: %w", attempt, err)
		}
		if err := retry.Sleep(x.ctx, backoff.Delay(attempt-1)); err != nil {
			return err
		}
		x.scope.Reset()
		x.state.ClearWarnings()
	}
}

func (x *execution) tryChange(c *change, fill func(*storage.Table, *storage.Batch) error) error {
	table, err := x.writableTable(c.target.Expr.(ast.TableName))
	if err != nil {
		return err
	}
	return x.write(table, func(batch *storage.Batch) error { return fill(table, batch) })
}
