package tables

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
)

// System is the database that holds Sinter's own views. If the catalog has a namespace of that name,
// its tables are in the database too. Where one of them hides a view, the view's name starts with "$".
const System = "sinter"

// A View is a read-only table of the database System.
type View struct {
	Name    string
	Columns sql.Schema
	// Rows may leave out the rows whose table_name is not in only, unless that is empty.
	Rows func(ctx context.Context, only []string) iter.Seq2[sql.Row, error]
}

// View finds a view by its name, with or without "$".
func (s *Scope) View(name string) (View, bool) {
	i := slices.IndexFunc(s.Views, func(v View) bool { return v.Name == strings.TrimPrefix(name, "$") })
	if i < 0 {
		return View{}, false
	}
	return s.Views[i], true
}

// HasNamespace reports whether the catalog itself has a namespace.
func (s *Scope) HasNamespace(ctx context.Context, name string) bool {
	return slices.Contains(s.listNamespaces(ctx), name)
}

// databases lists the databases that the statement's user may see.
func (s *Scope) databases(ctx context.Context) []string {
	var names []string
	for _, name := range s.listNamespaces(ctx) {
		if checkVisible(ctx, name) == nil {
			names = append(names, name)
		}
	}
	if len(s.Views) > 0 && !slices.Contains(names, System) {
		return append(names, System)
	}
	return names
}

// systemNames lists the tables and views of the database System.
func (s *Scope) systemNames(ctx context.Context) ([]string, error) {
	var names []string
	var err error
	if s.HasNamespace(ctx, System) {
		names, err = s.Catalog.Tables(ctx, System)
		names = readable(ctx, System, names)
	}
	for _, v := range s.Views {
		name := v.Name
		if slices.Contains(names, name) {
			name = "$" + name
		}
		names = append(names, name)
	}
	return names, err
}

// viewRows computes a view when the statement first reads it, and keeps the rows. A join reads a
// table many times, and must find the same rows each time.
func (s *Scope) viewRows(ctx context.Context, v View, only []string) ([]sql.Row, error) {
	key := strings.Join(append([]string{v.Name}, only...), "\x00")
	if rows, ok := s.computed[key]; ok {
		return rows, nil
	}
	var rows []sql.Row
	for row, err := range v.Rows(ctx, only) {
		if err != nil {
			s.err = err
			return nil, err
		}
		rows = append(rows, row)
	}
	s.computed[key] = rows
	return rows, nil
}

// A viewTable is a view under the name that a query gave it.
type viewTable struct {
	view    View
	name    string
	columns sql.Schema
	only    []string // the tables that the query's filter asks for, or nil for all
}

func newViewTable(v View, name string) *viewTable {
	t := &viewTable{view: v, name: name, columns: v.Columns.Copy()}
	for _, c := range t.columns {
		c.Source = name
		c.DatabaseSource = System
	}
	return t
}

func (t *viewTable) Name() string                   { return t.name }
func (t *viewTable) String() string                 { return t.name }
func (t *viewTable) Collation() sql.CollationID     { return sql.Collation_Default }
func (t *viewTable) Schema(*sql.Context) sql.Schema { return t.columns }

func (t *viewTable) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(wholeTable{}), nil
}

func (t *viewTable) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	rows, err := ScopeOf(ctx).viewRows(ctx, t.view, t.only)
	return sql.RowsToRowIter(rows...), err
}
