// Package sqlengine runs SQL on an Iceberg catalog.
//
// [New] makes an [Engine]. From that, [Engine.Connect] starts a [Session], which runs scripts within
// the program, and [Engine.Listen] opens a [Server], which answers MySQL clients.
//
// The package must be built with the tag gms_pure_go, or else it needs cgo and ICU. It sets global
// variables of go-mysql-server, and silences the loggers of logrus and Vitess.
package sqlengine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/session"
	"github.com/sinter/sinter/storage"
)

// Config is what an Engine works with.
type Config struct {
	// Catalog has the tables. The caller closes it after the last statement.
	Catalog *storage.Catalog

	// Procedures are what CALL can run.
	Procedures procedures.Registry

	// Service runs maintenance as jobs. It also has the accounts, Sinter's system variables and the
	// views of the database sinter. If it is nil, statements do their own work and leave no history.
	// The caller runs and closes it, and adds its procedures to Procedures.
	Service *service.Service

	// Logger gets the result of each maintenance statement. It may be nil.
	Logger *slog.Logger

	// QueryMemory is the number of bytes that all running queries together may keep for their
	// sorts, joins and groups. The default is 1 GiB.
	QueryMemory int64
}

const defaultQueryMemory = 1 << 30

// An Engine runs statements. It is safe for concurrent use.
type Engine struct {
	sessions *session.Engine
	log      *slog.Logger
}

// New returns an engine for a catalog.
func New(cfg Config) (*Engine, error) {
	if cfg.Catalog == nil {
		return nil, errors.New("the SQL engine needs a catalog")
	}
	log := cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	sessions, err := session.NewEngine(cfg.Catalog, cfg.Procedures, cfg.Service, log)
	if err != nil {
		return nil, fmt.Errorf("starting the SQL engine: %w", err)
	}
	sessions.Memory.Limit = cmp.Or(cfg.QueryMemory, defaultQueryMemory)
	return &Engine{sessions: sessions, log: log}, nil
}
