//go:build interop

package interop

import "testing"

func TestTwinsAlter(t *testing.T) {
	t.Parallel()
	const alter = "ALTER TABLE $t "
	ordered := []string{alter + "WRITE ORDERED BY id"}
	twins(t, forked(t, 2), []twinCase{
		{name: "create branch", sql: alter + "CREATE BRANCH b"},
		{name: "create branch with retention", sql: alter + "CREATE BRANCH `b 1` AS OF VERSION $s4 RETAIN 7 DAYS WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 HOURS"},
		{name: "create branch again", sql: alter + "CREATE BRANCH side", refused: "exists"},
		{name: "create branch if not exists", sql: alter + "CREATE BRANCH IF NOT EXISTS side", idle: true},
		{name: "create branch at nothing", sql: alter + "CREATE BRANCH b AS OF VERSION 42", refused: "42"},
		{name: "replace branch keeps retention", sql: alter + "REPLACE BRANCH behind AS OF VERSION $s4"},
		{name: "replace branch and retention", sql: alter + "CREATE OR REPLACE BRANCH behind RETAIN 30 MINUTES"},
		{name: "replace main", sql: alter + "REPLACE BRANCH main AS OF VERSION $s4"},
		{name: "replace unknown branch", sql: alter + "REPLACE BRANCH nope", refused: "nope"},
		{name: "replace a tag as a branch", sql: alter + "REPLACE BRANCH first", refused: "is a tag"},
		{name: "drop branch", sql: alter + "DROP BRANCH side"},
		{name: "drop main", sql: alter + "DROP BRANCH main", refused: "main"},
		{name: "drop unknown branch", sql: alter + "DROP BRANCH nope", refused: "nope"},
		{name: "drop branch if exists", sql: alter + "DROP BRANCH IF EXISTS nope", idle: true},
		{name: "create tag", sql: alter + "CREATE TAG t AS OF VERSION $s2 RETAIN 365 DAYS"},
		{name: "create tag again", sql: alter + "CREATE TAG first", refused: "exists"},
		{name: "replace tag", sql: alter + "REPLACE TAG first"},
		{name: "create or replace tag", sql: alter + "CREATE OR REPLACE TAG t"},
		{name: "drop tag", sql: alter + "DROP TAG first"},
		{name: "drop a branch as a tag", sql: alter + "DROP TAG side", refused: "is a branch"},

		{name: "ordered", sql: alter + "WRITE ORDERED BY p, id DESC"},
		{name: "ordered by transforms", sql: alter + "WRITE ORDERED BY bucket(4, id) DESC NULLS FIRST, truncate(2, p) ASC NULLS LAST"},
		{name: "ordered anew", setup: ordered, sql: alter + "WRITE ORDERED BY (p)"},
		{name: "ordered as before", setup: []string{ordered[0], alter + "WRITE ORDERED BY p"}, sql: ordered[0]},
		{name: "locally ordered", sql: alter + "WRITE LOCALLY ORDERED BY id", refused: "not supported", differs: onlySparkAccepts("Write distribution")},
		{name: "unordered", setup: ordered, sql: alter + "WRITE UNORDERED"},
		{name: "ordered by an unknown column", sql: alter + "WRITE ORDERED BY nope", refused: "nope"},
	})
}

func TestTwinsAlterEmptyTable(t *testing.T) {
	t.Parallel()
	twins(t, createTable(t, 2, "(id bigint)"), []twinCase{
		{name: "branch", sql: "ALTER TABLE $t CREATE BRANCH b RETAIN 1 DAYS"},
		{name: "tag", sql: "ALTER TABLE $t CREATE TAG t", refused: "no snapshot"},
	})
}
