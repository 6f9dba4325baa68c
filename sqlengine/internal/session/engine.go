// Package session keeps the state of each client's connection, and hands each of its statements to
// the package that carries it out. The server and the command line use it alike.
//
// An [Engine] holds what all sessions share. [Session.Execute] makes the environment of a statement
// (statement.go), has it authorized, and chooses a function of a package under exec (dispatch.go).
// It then gives any error its MySQL code (errors.go).
package session

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	gms "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/sirupsen/logrus"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
	"github.com/sinter/sinter/sqlengine/internal/fixes/grouping"
	"github.com/sinter/sinter/sqlengine/internal/fixes/repair"
	"github.com/sinter/sinter/sqlengine/internal/fixes/windows"
	"github.com/sinter/sinter/sqlengine/internal/infoschema"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// An Engine is what the sessions of one catalog share.
type Engine struct {
	// Memory is what running queries share. Its limit must be set before the first of them.
	Memory memory.Pool

	backend      *exec.Backend
	gms          *gms.Engine // has the process list and the locks of GET_LOCK
	serviceViews []service.View

	started     time.Time
	lastSession atomic.Uint32
	lastProcess atomic.Uint64
	sessions    sync.Map // of *Session, by id
}

// configure sets what go-mysql-server keeps in global variables.
var configure = sync.OnceValue(func() error {
	repair.InstallRules()
	tables.InstallRules()
	infoschema.InstallRule()
	logrus.SetOutput(io.Discard) // go-mysql-server would log statements there, secrets included.

	sql.SystemVariables.AddSystemVariables([]sql.SystemVariable{tables.BatchesVariable})
	return sql.SystemVariables.AssignValues(map[string]any{
		"secure_file_priv":   filepath.Join(os.DevNull, "none"), // No directory can have this name.
		"version":            mysql.DefaultServerVersion,
		"version_comment":    "Sinter",
		"max_allowed_packet": MaxPacket,
	})
})

// NewEngine returns an engine for a catalog. svc may be nil. log gets the result of each maintenance statement.
func NewEngine(
	catalog *storage.Catalog, registry procedures.Registry, svc *service.Service, log *slog.Logger,
) (*Engine, error) {
	if err := configure(); err != nil {
		return nil, err
	}
	queries := gms.New(analyzer.NewDefault(functions.Provider{}), nil)
	planner := queries.Analyzer
	planner.Catalog.InfoSchema = infoschema.New(registry, exec.SQLType)
	tables.InstallBatches(planner.ExecBuilder)
	grouping.Install(planner.ExecBuilder)
	windows.Install(planner.ExecBuilder)
	infoschema.InstallProcessList(planner.ExecBuilder)

	e := &Engine{
		backend: &exec.Backend{Catalog: catalog, Procedures: registry, Service: svc, Analyzer: planner, Log: log},
		gms:     queries,
		started: time.Now(),
	}
	if svc != nil {
		e.serviceViews = svc.Views()
	}
	return e, nil
}

// Accounts returns the stored accounts, or nil if root is the only account.
func (e *Engine) Accounts() *accounts.Store { return e.backend.Accounts() }

// Analyzer returns the query planner, whose costs a test may bias.
func (e *Engine) Analyzer() *analyzer.Analyzer { return e.backend.Analyzer }

// systemViews returns the service's views as tables of the system database, with their times in a zone.
func (e *Engine) systemViews(zone *time.Location) []tables.View {
	views := make([]tables.View, len(e.serviceViews))
	for i, v := range e.serviceViews {
		views[i] = systemView(v, zone)
	}
	return views
}

func systemView(v service.View, zone *time.Location) tables.View {
	rows := func(ctx context.Context, only []string) iter.Seq2[sql.Row, error] {
		return func(yield func(sql.Row, error) bool) {
			for row, err := range v.Rows(ctx, only...) {
				if !yield(exec.ResultRow(row, zone), err) {
					return
				}
			}
		}
	}
	return tables.View{Name: v.Name, Columns: exec.ResultSchema(v.Columns), Rows: rows}
}
