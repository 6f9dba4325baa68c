// Package repair rewrites the statements and plans to which go-mysql-server, the engine, would
// give a wrong answer.
//
// [Statement] works on a statement's syntax tree. The other repairs are rules of the engine's
// analyzer, which turns that tree into a plan, and [InstallRules] adds them.
package repair

import (
	"slices"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql/analyzer"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// Statement rewrites a statement's syntax tree. It takes the text only to skip what the statement cannot have.
func Statement(text string, stmt ast.Statement) error {
	text = strings.ToLower(text)
	if strings.Contains(text, "over") {
		if err := eachSelect(stmt, splitWindows); err != nil {
			return err
		}
	}
	callDateFunctions(text, stmt)
	return nil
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
