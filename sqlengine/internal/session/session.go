package session

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A Client is whoever a session works for.
type Client struct {
	Address    string
	Disconnect func() // carries out KILL CONNECTION
	// Open reads one of the client's files, for LOAD DATA LOCAL.
	Open func(name string) (io.ReadCloser, error)
	// Progress, if set, is told how far a statement's job has come.
	Progress func(procedures.Event)
}

// A Session runs one client's statements, one at a time.
type Session struct {
	// FoundRows makes UPDATE count the rows that it matched, not those that it changed.
	FoundRows bool
	// Delimiter ends statements, as a semicolon does.
	Delimiter string
	// TLS describes the connection, if it is encrypted.
	TLS *tls.ConnectionState

	engine     *Engine
	client     Client
	account    atomic.Pointer[accounts.Account] // nil before the login; other sessions read it
	progress   atomic.Pointer[procedures.Event] // of the running statement's job, if any
	state      *sql.BaseSession                 // variables, warnings and the current database
	prepared   map[string]grammar.Statement
	views      views
	txn        *transaction            // nil if none is open
	next       grammar.TransactionMode // from SET TRANSACTION
	locked     bool                    // LOCK TABLES has not met its UNLOCK TABLES
	useService string                  // compaction_service, or empty to follow the global
	zoneName   string
	zone       *time.Location
}

// NewSession starts a session, which must be closed.
func (e *Engine) NewSession(client Client) *Session {
	s := &Session{engine: e, client: client}
	id := e.lastSession.Add(1)
	s.begin(id)
	e.sessions.Store(id, s)
	e.queries.ProcessList.AddConnection(id, client.Address)
	return s
}

func (s *Session) begin(id uint32) {
	s.state = sql.NewBaseSessionWithClientServer("", sql.Client{Address: s.client.Address}, id)
	s.prepared = map[string]grammar.Statement{}
	s.views = views{}
	s.next = grammar.TransactionMode{}
	s.locked = false
	s.useService = ""
}

// ID is the session's number in SHOW PROCESSLIST and KILL.
func (s *Session) ID() uint32 { return s.state.ID() }

// Login records who the client has proved to be.
func (s *Session) Login(account *accounts.Account) {
	s.account.Store(account)
	s.state.SetClient(sql.Client{User: account.User, Address: s.client.Address})
	s.engine.queries.ProcessList.ConnectionReady(s.state)
}

// Reset forgets all but the user and the current database.
func (s *Session) Reset() {
	s.rollback()
	s.releaseLocks()
	old := s.state
	s.begin(old.ID())
	s.state.SetCurrentDatabase(old.GetCurrentDatabase())
	s.Login(s.user())
}

// Close ends the session, and rolls its transaction back.
func (s *Session) Close() {
	s.rollback()
	s.releaseLocks()
	s.engine.sessions.Delete(s.ID())
	s.engine.queries.ProcessList.RemoveConnection(s.ID())
}

func (s *Session) idleContext() *sql.Context {
	return sql.NewContext(context.Background(), sql.WithSession(s.state))
}

// releaseLocks releases what GET_LOCK took.
func (s *Session) releaseLocks() {
	if _, err := s.engine.queries.LS.ReleaseAll(s.idleContext()); err != nil {
		s.engine.log.Warn("releasing named locks", "connection", s.ID(), "error", err)
	}
}

// Autocommit reports the autocommit variable.
func (s *Session) Autocommit() bool { return s.isOn(sql.AutoCommitSessionVar) }

func (s *Session) isOn(variable string) bool {
	v, err := s.state.GetSessionVariable(nil, variable)
	on, _ := value.Bool(v)
	return err == nil && on
}

// WarningCount is the number of warnings and notes of the last statement.
func (s *Session) WarningCount() uint16 { return s.state.WarningCount() }

// Warnings returns the last statement's warnings and notes, oldest first.
func (s *Session) Warnings() []*sql.Warning {
	newestFirst := s.state.Warnings()[:s.state.WarningCount()]
	slices.Reverse(newestFirst)
	return newestFirst
}

// Parse is grammar.Parse under the session's settings. Errors are *mysql.SQLError.
func (s *Session) Parse(script string) (stmt grammar.Statement, rest string, err error) {
	stmt, rest, err = grammar.Parse(script, grammar.Options{
		Delimiter:  s.Delimiter,
		Catalog:    s.engine.catalog.Name(),
		AnsiQuotes: sql.LoadSqlMode(s.idleContext()).AnsiQuotes(),
	})
	return stmt, rest, clientError(err)
}

// ParseOne parses text that must not hold a second statement.
func (s *Session) ParseOne(text string) (grammar.Statement, error) {
	stmt, rest, err := s.Parse(text)
	if rest != "" {
		return stmt, mysql.NewSQLError(mysql.ERParseError, "42000", "syntax error: expected one statement, but found several")
	}
	return stmt, err
}

// Output takes the rows of a statement that has any.
type Output interface {
	Fields([]*querypb.Field) error
	Row([]sqltypes.Value) error
}

// An Outcome is the answer of a statement without rows.
type Outcome struct {
	Affected uint64
	Job      int64 // that was queued; a client finds it as the last insert id
	Info     string
}

// Execute runs a statement with a value for each parameter. Errors are *mysql.SQLError.
func (s *Session) Execute(ctx context.Context, stmt grammar.Statement, params []any, out Output) (outcome Outcome, err error) {
	err = s.process(ctx, stmt.Text, func(x *execution) error {
		x.out = out
		outcome, err = x.transact(stmt, params)
		if !x.hasRows {
			s.state.GetLastQueryInfo().RowCount.Store(int64(outcome.Affected))
		}
		return err
	})
	return outcome, err
}

// Describe checks a statement that is being prepared, and returns its result's columns.
func (s *Session) Describe(ctx context.Context, stmt grammar.Statement) (fields []*querypb.Field, err error) {
	err = s.process(ctx, stmt.Text, func(x *execution) error {
		schema, err := x.describe(stmt.Node)
		fields = toFields(x.ctx, schema)
		return err
	})
	return fields, err
}

// process runs f as an entry of the process list, where KILL QUERY can cancel it.
func (s *Session) process(parent context.Context, text string, f func(*execution) error) (err error) {
	if parent.Err() != nil {
		return clientError(interruption(parent))
	}
	text = grammar.Redact(text)
	if err := s.loadZone(); err != nil {
		return clientError(err)
	}
	parent, free := s.engine.Memory.Open(parent)
	defer free()
	if parent, err = s.withAccount(parent); err != nil {
		return clientError(err)
	}
	parent, scope := tables.NewScope(parent, s.engine.catalog, s.zone, s.engine.systemViews(s.zone))
	queries := s.engine.queries
	processes := ownProcesses{ProcessList: queries.ProcessList, session: s, scope: scope}
	ctx := sql.NewContext(parent,
		sql.WithSession(s.state), sql.WithQuery(text), sql.WithMemoryManager(queries.MemoryManager),
		sql.WithPid(s.engine.lastProcess.Add(1)), sql.WithProcessList(processes),
		sql.WithServices(sql.Services{KillConnection: processes.disconnect}))
	if ctx, err = queries.ProcessList.BeginQuery(ctx, text); err != nil {
		return clientError(err)
	}
	database := s.state.GetCurrentDatabase()
	defer func() {
		if r := recover(); r != nil {
			s.engine.log.Error("panic in a statement", "connection", s.ID(), "panic", r, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", r)
		}
		err = clientError(s.user().Conceal(rootCause(ctx, scope, err)))
		scope.Reset()
		s.progress.Store(nil)
		queries.ProcessList.EndQuery(ctx)
		if s.state.GetCurrentDatabase() != database {
			queries.ProcessList.ConnectionReady(s.state)
		}
	}()
	return f(&execution{Session: s, ctx: ctx, scope: scope})
}

func (s *Session) loadZone() error {
	v, err := s.state.GetSessionVariable(nil, "time_zone")
	if name := value.Text(v); err == nil && (s.zone == nil || name != s.zoneName) {
		s.zoneName = name
		s.zone, err = value.Zone(name)
	}
	return err
}
