// Package exec holds what every kind of statement needs while it runs. An [Env] resolves names,
// collects warnings, reads Sinter's system variables and sends rows to the client.
//
// The statements themselves are carried out by the packages in this folder, which the package
// session chooses among:
//
//   - call: CALL, COMPACT and the other maintenance statements
//   - ddl: CREATE, ALTER and DROP of databases and tables
//   - write: INSERT, UPDATE, DELETE and LOAD DATA
//   - show: SHOW and HELP
//   - users: accounts and grants
//   - variables: SET
//
// Three more packages serve those, and lie below them:
//
//   - query: queries and expressions, which go-mysql-server evaluates
//   - txn: transactions
//   - authorize: the privileges that each statement needs
package exec

import (
	"crypto/tls"
	"log/slog"
	"strconv"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// A Backend is what the statements of all sessions work on.
type Backend struct {
	Catalog    *storage.Catalog
	Procedures procedures.Registry
	Service    *service.Service // nil if the engine was started without one
	Analyzer   *analyzer.Analyzer
	Log        *slog.Logger
}

// Accounts returns the stored accounts, or nil if root is the only account.
func (b *Backend) Accounts() *accounts.Store {
	if b.Service == nil {
		return nil
	}
	return accounts.Of(b.Service)
}

// NeedService returns an error if there is no service. what names the feature that needs one.
func (b *Backend) NeedService(what string) error {
	if b.Service == nil {
		return Unsupported("%s needs the compact service, and this engine was started without one", what)
	}
	return nil
}

// A State is the part of a session that statements read and change.
type State struct {
	// BaseSession holds MySQL's variables, the warnings and the current database.
	*sql.BaseSession

	Views Views

	// UseService is the session's value of ServiceVariable, or empty to follow the global one.
	UseService string
}

// Views are a session's temporary views, by their names in lower case.
type Views map[string]View

// A View is a temporary view. It keeps the current database and the other views as they were when
// it was created. So the names in its query never change their meaning, and it cannot use itself.
type View struct {
	Query    string
	Database string
	Views    Views
}

// Status has the figures of SHOW STATUS.
type Status struct {
	Uptime      int                  // in seconds
	Connected   int                  // the sessions that are open
	Connections uint32               // the sessions since the start
	Questions   uint64               // the statements since the start
	TLS         *tls.ConnectionState // nil if the session's connection is not encrypted
}

// An Env is the environment of one running statement. It is not safe for concurrent use.
type Env struct {
	*Backend

	State *State
	User  *accounts.Account // as it was when the statement began
	Zone  *time.Location    // the session's time zone

	Ctx   *sql.Context  // ends when the statement is killed
	Scope *tables.Scope // the tables that the statement has loaded

	Out      Output                 // nil if the statement is only being described
	Progress func(procedures.Event) // is told how far the statement's job has come
	Status   func() Status

	params       map[string]sql.Expression
	scalarBinder *planbuilder.Builder // made on first use
	globals      map[string]string    // Sinter's variables, read on first use
	hasResult    bool
	sending      memory.Holding // the row that is being sent
}

// SetParams gives a value to each "?" of the statement. The grammar has named them v1, v2 and so on.
func (e *Env) SetParams(values []any) {
	e.params = make(map[string]sql.Expression, len(values))
	for i, v := range values {
		e.params["v"+strconv.Itoa(i+1)] = value.Literal(v)
	}
	e.scalarBinder = nil
}

// Param returns the value of a parameter, and whether it has one.
func (e *Env) Param(name string) (any, bool) {
	bound, ok := e.params[name]
	if !ok {
		return nil, false
	}
	return bound.(*expression.Literal).Value(), true
}

// NewBinder returns a binder that knows the statement's parameters. A binder is the part of
// go-mysql-server that resolves the names in a syntax tree and makes a first plan of it.
func (e *Env) NewBinder(ctx *sql.Context) *planbuilder.Builder {
	binder := planbuilder.New(ctx, e.Analyzer.Catalog, nil)
	binder.SetBindingsWithExpr(e.params)
	return binder
}

// ScalarBinder returns the binder that all of the statement's single expressions share.
func (e *Env) ScalarBinder() *planbuilder.Builder {
	if e.scalarBinder == nil {
		e.scalarBinder = e.NewBinder(e.Ctx)
	}
	return e.scalarBinder
}

// Unsupported returns an error of the kind fault.ErrUnsupported.
func Unsupported(format string, args ...any) error {
	return fault.Errorf(fault.ErrUnsupported, format, args...)
}
