package tables

import (
	"strconv"

	"github.com/dolthub/go-mysql-server/sql"
)

var _ sql.StatisticsTable = (*table)(nil)

// RowCount gives the planner an estimate, for which no file is read.
func (t *table) RowCount(*sql.Context) (rows uint64, exact bool, err error) {
	const enoughForAHashJoin = 1000
	return t.total("total-records", enoughForAHashJoin), false, nil
}

// DataLength returns the size of the table's files.
func (t *table) DataLength(*sql.Context) (uint64, error) { return t.total("total-files-size", 0), nil }

// total returns a figure from the summary that Iceberg keeps in a table's latest snapshot, or unknown
// if there is no such figure.
func (t *table) total(key string, unknown uint64) uint64 {
	if t.stored == nil {
		return unknown
	}
	m := t.stored.Metadata()
	head := m.SnapshotByName(t.stored.Branch())
	if head == nil {
		head = m.CurrentSnapshot()
	}
	if head == nil {
		return 0
	}

	if head.Summary == nil {
		return unknown
	}
	n, err := strconv.ParseUint(head.Summary.Properties[key], 10, 64)
	if err != nil {
		return unknown
	}
	return n
}
