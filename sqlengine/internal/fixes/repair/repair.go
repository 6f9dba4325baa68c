// Package repair rewrites the statements and plans to which go-mysql-server, the engine, would
// give a wrong answer.
//
// [Intervals] works on a statement's syntax tree. The other repairs are rules of the engine's
// analyzer, which turns that tree into a plan, and [InstallRules] adds them.
package repair

import (
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql/analyzer"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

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
