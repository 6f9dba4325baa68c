package tables

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// The columns _file and _pos give the place of a row: its data file, and its position in that. A table has them
// only in a statement that sets Scope.ShowPlaces. They then have these names, since go-mysql-server leaves a column
// out of * only if its name has the mark, and refuses to read it if the name begins with that.
const (
	fileColumn     = "_file" + sql.HiddenSystemColumnPrefix
	positionColumn = "_pos" + sql.HiddenSystemColumnPrefix
)

// PlaceColumn returns the name that _file or _pos has in a table's schema. It reports false for any other name.
func PlaceColumn(name string) (string, bool) {
	switch {
	case strings.EqualFold(name, "_file"):
		return fileColumn, true
	case strings.EqualFold(name, "_pos"):
		return positionColumn, true
	default:
		return "", false
	}
}

// withPlaces adds those columns, if the statement asks for them, to a table that the planner has not seen yet.
func (t *table) withPlaces(ctx *sql.Context) *table {
	if t.stored != nil && ScopeOf(ctx).ShowPlaces {
		t.addColumn(&sql.Column{Name: fileColumn, Type: types.LongText, HiddenSystem: true})
		t.addColumn(&sql.Column{Name: positionColumn, Type: types.Int64, HiddenSystem: true})
	}
	return t
}
