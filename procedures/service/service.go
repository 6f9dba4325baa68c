// Package service maintains tables without being asked. It keeps policies, checks
// tables against them, and runs the resulting jobs from a durable queue that
// several processes can share. Maintenance statements go through the same queue,
// so that a table has one job at a time.
//
// A program calls [Open], and then [Service.Run] if it is to do background work.
// The other methods serve statements:
//
//   - [Service.Do] and [Service.Submit] run a request as a job, and [Service.Abort] stops one.
//   - [Service.Procedures] are the procedures that set policies, such as enable_compaction.
//   - [Service.Health], [Service.History] and [Service.Views] report on tables and jobs.
//
// Policies, jobs and accounts live in the state database, which is SQLite or
// PostgreSQL. It holds nothing that a table needs in order to be read.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/singleflight"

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
	State   string           // the state database: a directory, or a postgres:// URI
	Role    Role             // default Client

	// CheckInterval is the time between two checks of the tables. The default is
	// a minute, and SET GLOBAL overrides it.
	CheckInterval time.Duration
	// Parallel is how many queued jobs this process runs at once. The default
	// is 2, and SET GLOBAL overrides it.
	Parallel int

	SparkConnect string           // an sc:// URI for large rewrites; may be empty
	Logger       *slog.Logger     // may be nil
	Now          func() time.Time // default time.Now
}

// A Service is one process's part in the maintenance of a catalog. It is safe for concurrent use.
type Service struct {
	accountKeeper

	cfg       Config
	catalog   *storage.Catalog
	log       *slog.Logger
	db        *state.DB
	queue     *queue.Queue
	summaries *state.Summaries
	spark     procedures.Spark // nil without Config.SparkConnect
	cache     factsCache
	readings  singleflight.Group // of tables, for the cache
}

// accountKeeper lets Sinter's own servers call accounts.Of on a Service.
// The alias keeps the embedded field unexported.
type accountKeeper = accounts.Keeper

// Open connects to the state database, and creates it if it is missing.
func Open(ctx context.Context, cfg Config) (*Service, error) {
	cfg.setDefaults()
	err := cfg.validate()
	if err != nil {
		return nil, err
	}

	s := &Service{cfg: cfg, catalog: cfg.Catalog, log: cfg.Logger}
	if cfg.SparkConnect != "" {
		s.spark, err = connect.Dial(cfg.SparkConnect)
		if err != nil {
			return nil, err
		}
	}
	s.db, err = state.Open(ctx, cfg.State)
	if err != nil {
		return nil, err
	}
	if err := s.bindCatalog(ctx); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}

	s.accountKeeper = accounts.NewKeeper(s.db)
	s.summaries = state.NewSummaries(s.db)
	s.queue = queue.New(s.db, queue.Config{
		Role:    queue.Role(cfg.Role),
		Log:     s.log,
		Now:     cfg.Now,
		Abandon: s.backOff,
	})
	return s, nil
}

// bindCatalog records which catalog the state belongs to, so that one catalog's policies
// and jobs never reach another's tables. A state with no policy and no unfinished job may
// pass to another name, as it must when Spark gives a name to a catalog that was empty.
func (s *Service) bindCatalog(ctx context.Context) error {
	var owner string
	if err := s.db.QueryRowContext(ctx, `SELECT name FROM sinter_catalog`).Scan(&owner); err != nil {
		return err
	}
	name := s.catalog.Name()
	if owner == name {
		return nil
	}

	bound, err := s.db.Change(ctx, `
		UPDATE sinter_catalog SET name = $1
		WHERE name = $1
			OR NOT EXISTS (SELECT 1 FROM sinter_policies)
			AND NOT EXISTS (SELECT 1 FROM sinter_jobs WHERE ended_at = 0)`, name)
	if err != nil {
		return err
	}
	if !bound {
		return fault.Errorf(fault.ErrRefused,
			"the state in %s has the policies and jobs of the catalog %q, not %q; give each catalog a state of its own",
			s.db, owner, name)
	}
	return nil
}

func (c *Config) setDefaults() {
	c.Role = cmp.Or(c.Role, Client)
	c.CheckInterval = cmp.Or(c.CheckInterval, time.Minute)
	c.Parallel = cmp.Or(c.Parallel, 2)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
}

func (c *Config) validate() error {
	switch {
	case c.Catalog == nil || c.State == "":
		return fault.Errorf(fault.ErrInvalid, "the service needs a catalog and a state")
	case c.Role != Client && c.Role != Server && c.Role != Compactor:
		return fault.Errorf(fault.ErrInvalid, "there is no role %q", c.Role)
	case c.CheckInterval < 0:
		return fault.Errorf(fault.ErrInvalid, "the check interval is %s; it must be above 0", c.CheckInterval)
	case c.Parallel < 0:
		return fault.Errorf(fault.ErrInvalid, "the number of parallel jobs is %d; it must be 1 or more", c.Parallel)
	}
	return nil
}

// Close ends the service. Call it after Run and all statements have returned.
func (s *Service) Close() error {
	queueErr := s.queue.Close() // It still writes to the database.
	return errors.Join(queueErr, s.db.Close())
}

func (s *Service) now() time.Time { return s.cfg.Now() }

// Env adds to a statement's environment the tables' policies, the summaries of their manifests,
// and Spark if there is one.
func (s *Service) Env(env procedures.Env) procedures.Env {
	env.Catalog = s.catalog
	env.Policy = s.policy
	env.Spark = cmp.Or(env.Spark, s.spark)
	env.OtherPins = s.otherPins
	env.Summaries = s.summaries
	if env.Now.IsZero() {
		env.Now = s.now()
	}
	return env
}
