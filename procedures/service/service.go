// Package service maintains tables without being asked: it keeps policies, checks
// tables against them, and runs the jobs that result, and those of statements,
// from a durable queue that several processes can share.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/connect"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// A Role is the part that a process plays.
type Role string

// The roles.
const (
	// Client runs only the jobs of its own statements, and checks no table.
	Client = Role(queue.Client)
	// Server also does a Compactor's work while none is alive.
	Server = Role(queue.Server)
	// Compactor checks tables, and runs the jobs that others send it.
	Compactor = Role(queue.Compactor)
)

// Config is what a Service works with.
type Config struct {
	Catalog *storage.Catalog // the caller closes it after the service
	State   string           // a directory, or a postgres:// URI
	Role    Role             // default Client

	// SET GLOBAL overrides these two.
	CheckInterval time.Duration // default a minute
	Parallel      int           // queued jobs at once; default 2

	SparkConnect string           // an sc:// URI for large rewrites; may be empty
	Logger       *slog.Logger     // may be nil
	Now          func() time.Time // default time.Now
}

// A Service is one process's part in the maintenance of a catalog. It is safe for concurrent use.
type Service struct {
	cfg     Config
	catalog *storage.Catalog
	log     *slog.Logger
	db      *state.DB
	queue   *queue.Queue
	spark   procedures.Spark // nil without one
	cache   factsCache
}

// Open connects to the state database, and creates it if it is missing.
func Open(ctx context.Context, cfg Config) (_ *Service, err error) {
	if cfg, err = cfg.complete(); err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, catalog: cfg.Catalog, log: cfg.Logger}
	if cfg.SparkConnect != "" {
		if s.spark, err = connect.Dial(cfg.SparkConnect); err != nil {
			return nil, err
		}
	}
	if s.db, err = state.Open(ctx, cfg.State); err != nil {
		return nil, err
	}
	if err := s.bindCatalog(ctx); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	s.queue = queue.New(s.db, queue.Config{Role: queue.Role(cfg.Role), Log: s.log, Now: cfg.Now, Abandon: s.backOff})
	return s, nil
}

// bindCatalog keeps one catalog's policies and jobs away from another's tables.
// A state that has none may pass on, as when Spark names a catalog that was empty.
func (s *Service) bindCatalog(ctx context.Context) error {
	var owner string
	if err := s.db.QueryRowContext(ctx, `SELECT name FROM sinter_catalog`).Scan(&owner); err != nil || owner == s.catalog.Name() {
		return err
	}
	bound, err := s.db.Change(ctx, `UPDATE sinter_catalog SET name = $1
		WHERE name = $1 OR NOT EXISTS (SELECT 1 FROM sinter_policies) AND NOT EXISTS (SELECT 1 FROM sinter_jobs WHERE ended_at = 0)`, s.catalog.Name())
	if err == nil && !bound {
		err = fault.Errorf(fault.ErrRefused, "the state in %s has the policies and jobs of the catalog %q, not %q; give each catalog a state of its own", s.db, owner, s.catalog.Name())
	}
	return err
}

func (c Config) complete() (Config, error) {
	c.Role = cmp.Or(c.Role, Client)
	c.CheckInterval = cmp.Or(c.CheckInterval, time.Minute)
	c.Parallel = cmp.Or(c.Parallel, 2)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	switch {
	case c.Catalog == nil || c.State == "":
		return c, fault.Errorf(fault.ErrInvalid, "the service needs a catalog and a state")
	case c.Role != Client && c.Role != Server && c.Role != Compactor:
		return c, fault.Errorf(fault.ErrInvalid, "there is no role %q", c.Role)
	case c.CheckInterval < 0:
		return c, fault.Errorf(fault.ErrInvalid, "the check interval is %s; it must be above 0", c.CheckInterval)
	case c.Parallel < 0:
		return c, fault.Errorf(fault.ErrInvalid, "the number of parallel jobs is %d; it must be 1 or more", c.Parallel)
	}
	return c, nil
}

// Close ends the service, after Run and all statements have returned.
func (s *Service) Close() error { return errors.Join(s.queue.Close(), s.db.Close()) }

// Accounts returns the users that the state holds, for Sinter's own servers.
func (s *Service) Accounts() *accounts.Store { return accounts.NewStore(s.db) }

func (s *Service) now() time.Time { return s.cfg.Now() }

// Env adds the tables' policies, and Spark if there is one, to a statement's environment.
func (s *Service) Env(env procedures.Env) procedures.Env {
	env.Catalog = s.catalog
	env.Policy = s.policy
	env.Spark = cmp.Or(env.Spark, s.spark)
	env.OtherPins = s.otherPins
	if env.Now.IsZero() {
		env.Now = s.now()
	}
	return env
}
