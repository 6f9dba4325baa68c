package infoschema

import (
	"slices"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// narrowRule is an id beyond those of the engine's rules, and of those in packages tables and repair.
const narrowRule analyzer.RuleId = 11000

// nameColumns are the columns of the row on which a table's filters are evaluated.
var nameColumns = []string{"TABLE_SCHEMA", "TABLE_NAME"}

// InstallRule makes every analyzer that is built later tell this package's
// tables which names a query asks for.
var InstallRule = sync.OnceFunc(func() {
	rule := analyzer.Rule{Id: narrowRule, Apply: applyNarrowRule}
	analyzer.OnceAfterAll = slices.Insert(analyzer.OnceAfterAll, 0, rule)
})

func applyNarrowRule(
	ctx *sql.Context, _ *analyzer.Analyzer, n sql.Node, _ *plan.Scope, _ analyzer.RuleSelector, _ *sql.QueryFlags,
) (sql.Node, transform.TreeIdentity, error) {
	if show, ok := n.(*plan.ShowVariables); ok && reads(ctx, show.Filter, "value") {
		// The engine would evaluate a condition on a variable's value with a row that has only its name.
		all := plan.NewShowVariables(expression.NewLiteral(true, types.Boolean), show.Global)
		return plan.NewFilter(ctx, show.Filter, all), transform.NewTree, nil
	}
	return transform.NodeWithOpaque(ctx, n, tables.Inform(narrow))
}

// narrow copies a filter's conditions on names to a table.
func narrow(ctx *sql.Context, t *table, filter sql.Expression, own sql.ColSet) sql.Table {
	narrowed := *t
	narrowed.filters = nil
	for _, condition := range expression.SplitConjunction(ctx, filter) {
		if onNames, ok := bindToNames(ctx, condition, own); ok {
			narrowed.filters = append(narrowed.filters, onNames)
		}
	}
	return &narrowed
}

// bindToNames rewrites a condition for a row of nameColumns, if it depends on nothing else.
func bindToNames(ctx *sql.Context, condition sql.Expression, own sql.ColSet) (sql.Expression, bool) {
	if transform.InspectExpr(ctx, condition, needsMoreThanNames(own)) {
		return nil, false
	}

	bind := func(_ *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		if field, ok := e.(*expression.GetField); ok {
			return field.WithIndex(nameIndex(field)), transform.NewTree, nil
		}
		return e, transform.SameTree, nil
	}
	bound, _, err := transform.Expr(ctx, condition, bind)
	return bound, err == nil
}

// needsMoreThanNames returns a test for a node of an expression that a row of nameColumns cannot
// decide. The set own has the ids of the table's columns.
func needsMoreThanNames(own sql.ColSet) func(*sql.Context, sql.Expression) bool {
	return func(_ *sql.Context, e sql.Expression) bool {
		switch e := e.(type) {
		case *expression.GetField:
			return nameIndex(e) < 0 || !own.Contains(e.Id())
		case *plan.Subquery, *expression.UserVar:
			return true
		case sql.NonDeterministicExpression:
			// DATABASE() counts as non-deterministic, but cannot change within a statement.
			f, isFunction := e.(sql.FunctionExpression)
			isDatabase := isFunction && f.FunctionName() == "database"
			return e.IsNonDeterministic() && !isDatabase
		default:
			return false
		}
	}
}

// nameIndex returns the place of a column among nameColumns, or -1.
func nameIndex(field *expression.GetField) int {
	return slices.Index(nameColumns, strings.ToUpper(field.Name()))
}

// reads reports whether e, which may be nil, reads a column of that name.
func reads(ctx *sql.Context, e sql.Expression, column string) bool {
	if e == nil {
		return false
	}
	return transform.InspectExpr(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
		field, ok := e.(*expression.GetField)
		return ok && strings.EqualFold(field.Name(), column)
	})
}

// admits reports whether the query may want a database, or a table of one.
// It takes the database's name, and then perhaps the table's.
func (t *table) admits(ctx *sql.Context, names ...any) bool {
	for _, filter := range t.filters {
		if len(names) == 1 && reads(ctx, filter, "table_name") {
			continue
		}
		// An error admits the name. The query's own filter will meet the same error, and report it.
		result, err := sql.EvaluateCondition(ctx, filter, names)
		if err == nil && !sql.IsTrue(result) {
			return false
		}
	}
	return true
}

// eachTable visits the tables whose names the query admits.
func (t *table) eachTable(ctx *sql.Context, visit func(db sql.Database, name string)) error {
	for _, db := range t.catalog.AllDatabases(ctx) {
		if !t.admits(ctx, db.Name()) {
			continue
		}
		names, err := db.GetTableNames(ctx)
		if err != nil {
			return err
		}
		for _, name := range names {
			if ctx.Err() == nil && t.admits(ctx, db.Name(), name) {
				visit(db, name)
			}
		}
	}
	return ctx.Err()
}
