package session

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

var errSystem = fault.Errorf(fault.ErrRefused, "the database %s is read-only: it holds the compact service's views", tables.System)

// systemViews returns the service's views, with their times in a zone.
func (e *Engine) systemViews(zone *time.Location) []tables.View {
	views := make([]tables.View, len(e.views))
	for i, v := range e.views {
		views[i] = tables.View{Name: v.Name, Columns: resultSchema(v.Columns), Rows: func(ctx context.Context, only []string) iter.Seq2[sql.Row, error] {
			return func(yield func(sql.Row, error) bool) {
				v.Rows(ctx, only...)(func(row []any, err error) bool { return yield(resultRow(row, zone), err) })
			}
		}}
	}
	return views
}

// checkDatabase refuses the system database, unless the catalog has a namespace of its name.
func (x *execution) checkDatabase(name string) error {
	if name == tables.System && !x.scope.HasNamespace(x.ctx, name) {
		return errSystem
	}
	return nil
}

// checkTable refuses a name that is no place for an Iceberg table.
func (x *execution) checkTable(name storage.Name) error {
	if err := x.checkDatabase(name.Namespace); err != nil {
		return err
	}
	if _, isView := x.scope.View(name.Table); !isView || name.Namespace != tables.System {
		return nil
	}
	if _, err := x.scope.Table(x.ctx, name); !errors.Is(err, fault.ErrNoTable) {
		return err
	}
	return fault.Errorf(fault.ErrRefused, "%s is a read-only view of the compact service", name)
}
