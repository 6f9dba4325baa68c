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

	gms "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/sirupsen/logrus"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// MaxPacket is the size in bytes of the largest packet that a client may send.
const MaxPacket = 1<<24 - 2

// An Engine is what the sessions of one catalog share.
type Engine struct {
	catalog    *storage.Catalog
	procedures procedures.Registry
	log        *slog.Logger
	queries    *gms.Engine

	lastSession atomic.Uint32
	lastProcess atomic.Uint64
	sessions    sync.Map // of *Session, by id
}

// configure sets what go-mysql-server keeps in global variables.
var configure = sync.OnceValue(func() error {
	tables.InstallRules()
	logrus.SetOutput(io.Discard) // It would log statements, secrets included.
	return sql.SystemVariables.AssignValues(map[string]any{
		"secure_file_priv":   filepath.Join(os.DevNull, "none"), // No directory can have this name.
		"version_comment":    "Sinter",
		"max_allowed_packet": MaxPacket,
	})
})

// NewEngine returns an engine that logs each maintenance statement's outcome.
func NewEngine(catalog *storage.Catalog, registry procedures.Registry, log *slog.Logger) (*Engine, error) {
	if err := configure(); err != nil {
		return nil, err
	}
	queries := gms.New(analyzer.NewDefault(provider{}), nil)
	return &Engine{catalog: catalog, procedures: registry, log: log, queries: queries}, nil
}

func (e *Engine) disconnect(id uint32) error {
	if s, ok := e.sessions.Load(id); ok {
		s.(*Session).client.Disconnect()
	}
	return nil
}
