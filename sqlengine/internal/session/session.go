package session

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A Client is whoever a session works for.
type Client struct {
	Address    string
	Disconnect func() // carries out KILL CONNECTION
}

// A Session runs one client's statements, one at a time.
type Session struct {
	// FoundRows makes UPDATE count the rows that it matched, not those that it changed.
	FoundRows bool

	engine        *Engine
	client        Client
	state         *sql.BaseSession // variables, warnings and the current database
	prepared      map[string]grammar.Statement
	views         views
	inTransaction bool
	zoneName      string
	zone          *time.Location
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
	s.inTransaction = false
}

// ID is the session's number in SHOW PROCESSLIST and KILL.
func (s *Session) ID() uint32 { return s.state.ID() }

// Login records who the client has proved to be.
func (s *Session) Login(user string) {
	s.state.SetClient(sql.Client{User: user, Address: s.client.Address})
	s.engine.queries.ProcessList.ConnectionReady(s.state)
}

// Reset forgets all but the user and the current database.
func (s *Session) Reset() {
	s.releaseLocks()
	old := s.state
	s.begin(old.ID())
	s.state.SetCurrentDatabase(old.GetCurrentDatabase())
	s.Login(old.Client().User)
}

// Close ends the session.
func (s *Session) Close() {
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

// InTransaction reports whether BEGIN has not yet met its COMMIT or ROLLBACK.
func (s *Session) InTransaction() bool { return s.inTransaction }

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
	Info     string
}

// Execute runs a statement with a value for each parameter. Errors are *mysql.SQLError.
func (s *Session) Execute(ctx context.Context, stmt grammar.Statement, params []any, out Output) (outcome Outcome, err error) {
	err = s.process(ctx, stmt.Text, func(x *execution) error {
		x.out = out
		if outcome, err = x.run(stmt, params); !x.hasRows {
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
	if err := s.loadZone(); err != nil {
		return clientError(err)
	}
	parent, scope := tables.NewScope(parent, s.engine.catalog, s.zone)
	queries := s.engine.queries
	ctx := sql.NewContext(parent,
		sql.WithSession(s.state), sql.WithQuery(text), sql.WithMemoryManager(queries.MemoryManager),
		sql.WithPid(s.engine.lastProcess.Add(1)), sql.WithProcessList(queries.ProcessList),
		sql.WithServices(sql.Services{KillConnection: s.engine.disconnect}))
	if ctx, err = queries.ProcessList.BeginQuery(ctx, text); err != nil {
		return clientError(err)
	}
	database := s.state.GetCurrentDatabase()
	defer func() {
		if r := recover(); r != nil {
			s.engine.log.Error("panic in a statement", "connection", s.ID(), "panic", r, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", r)
		}
		err = clientError(rootCause(ctx, scope, err))
		scope.Reset()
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
