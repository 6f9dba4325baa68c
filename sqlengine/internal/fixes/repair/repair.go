// Package repair rewrites the statements and plans to which go-mysql-server would
// give a wrong answer.
package repair

import (
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql/analyzer"

	"github.com/sinter/sinter/sqlengine/internal/fixes/aggregate"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// Ids beyond those of the engine's rules, and of those that tables adds.
const (
	fitConstantsRule analyzer.RuleId = 10100 + iota
	checkOverflowRule
	countDistinctRule
)

// InstallRules is tables.InstallRules for this package. Call it first, so that
// filters reach the tables before their arithmetic is wrapped.
var InstallRules = sync.OnceFunc(func() {
	analyzer.OnceAfterAll = slices.Insert(analyzer.OnceAfterAll, 0, tables.Rule(checkOverflowRule, checkOverflow))
	analyzer.AlwaysBeforeDefault = append(analyzer.AlwaysBeforeDefault,
		tables.Rule(fitConstantsRule, fitConstants), tables.Rule(countDistinctRule, aggregate.DigestDistinct))
})
