// Package repair rewrites the statements and plans to which go-mysql-server, the engine, would
// give a wrong answer.
//
// [Parse] works on a statement's syntax tree. The other repairs are rules of the engine's
// analyzer, which turns that tree into a plan, and [InstallRules] adds them.
package repair

import (
	"slices"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// Parse reads a statement with Vitess, the engine's parser, and rewrites its syntax tree.
func Parse(ctx *sql.Context, text string) (ast.Statement, error) {
	stmt, respelled, err := parseRespelled(ctx, text)
	if err != nil {
		return nil, err
	}

	// Most statements have none of the words that call for a repair, and a long INSERT is slow to walk.
	text = strings.ToLower(text)
	var repairs []func(*ast.Select) error
	if respelled.undos != nil {
		repairs = append(repairs, respelled.restoreNames)
	}
	if strings.Contains(text, "over") {
		repairs = append(repairs, checkWindows, splitWindows)
	}
	if strings.Contains(text, "select") {
		repairs = append(repairs, groupByPosition, separateSpellings)
	}
	for _, repair := range repairs {
		if err := eachSelect(stmt, repair); err != nil {
			return nil, err
		}
	}
	callDateFunctions(text, stmt)
	return stmt, nil
}

// These ids lie beyond those of the engine's rules, and of those that package tables adds.
const (
	comparisonsRule analyzer.RuleId = 10100 + iota
	checkOverflowRule
	countDistinctRule
)

// InstallRules adds this package's rules to every analyzer that is built later. Call it before
// tables.InstallRules, so that filters reach the tables before their arithmetic is wrapped.
var InstallRules = sync.OnceFunc(func() {
	analyzer.OnceAfterAll = slices.Insert(analyzer.OnceAfterAll, 0, tables.Rule(checkOverflowRule, checkNodeOverflow))
	analyzer.AlwaysBeforeDefault = append(analyzer.AlwaysBeforeDefault,
		tables.Rule(comparisonsRule, repairComparisons),
		tables.Rule(countDistinctRule, aggregate.DigestDistinct))
})
