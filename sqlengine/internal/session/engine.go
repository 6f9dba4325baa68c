// Package session runs statements, for the server and the command line alike.
//
// go-mysql-server evaluates queries and expressions, and changes nothing. What
// writes is carried out here: an UPDATE, for one, is a query for rows and their
// new values, a batch, and one commit after the query has ended without error.
package session

import (
	"io"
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

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/fixes/functions"
	"github.com/sinter/sinter/sqlengine/internal/fixes/grouping"
	"github.com/sinter/sinter/sqlengine/internal/fixes/repair"
	"github.com/sinter/sinter/sqlengine/internal/infoschema"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// MaxPacket is the size in bytes of the largest packet that a client may send.
const MaxPacket = functions.MaxResult

// An Engine is what the sessions of one catalog share.
type Engine struct {
	catalog    *storage.Catalog
	procedures procedures.Registry
	service    *service.Service // may be nil
	views      []service.View
	log        *slog.Logger
	queries    *gms.Engine
	// Memory is what running queries share. Its limit is set before the first.
	Memory memory.Pool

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
	sql.SystemVariables.AddSystemVariables([]sql.SystemVariable{tables.BatchesVariable})
	logrus.SetOutput(io.Discard) // It would log statements, secrets included.
	return sql.SystemVariables.AssignValues(map[string]any{
		"secure_file_priv":   filepath.Join(os.DevNull, "none"), // No directory can have this name.
		"version":            mysql.DefaultServerVersion,
		"version_comment":    "Sinter",
		"max_allowed_packet": MaxPacket,
	})
})

// NewEngine returns an engine that logs each maintenance statement's outcome.
func NewEngine(catalog *storage.Catalog, registry procedures.Registry, svc *service.Service, log *slog.Logger) (*Engine, error) {
	if err := configure(); err != nil {
		return nil, err
	}
	queries := gms.New(analyzer.NewDefault(functions.Provider{}), nil)
	queries.Analyzer.Catalog.InfoSchema = infoschema.New(registry, parameterType)
	e := &Engine{catalog: catalog, procedures: registry, service: svc, log: log, queries: queries, started: time.Now()}
	tables.InstallBatches(queries.Analyzer.ExecBuilder)
	grouping.Install(queries.Analyzer.ExecBuilder)
	infoschema.InstallProcessList(queries.Analyzer.ExecBuilder)
	if svc != nil {
		e.views = svc.Views()
	}
	return e, nil
}

// Analyzer returns the query planner, whose costs a test may bias.
func (e *Engine) Analyzer() *analyzer.Analyzer { return e.queries.Analyzer }
