package session

import (
	"context"
	"crypto/tls"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A Client is whoever a session works for.
type Client struct {
	Address string
	// Disconnect carries out KILL CONNECTION.
	Disconnect func()
	// Open reads one of the client's files, for LOAD DATA LOCAL.
	Open func(name string) (io.ReadCloser, error)
	// Progress, if set, is told how far a statement's job has come.
	Progress func(procedures.Event)
	// Hurry, if set, is called when another statement needs the memory of this session's.
	Hurry memory.HurryFunc
}

// A Session runs one client's statements, one at a time.
type Session struct {
	// FoundRows makes UPDATE count the rows that it matched, not those that it changed.
	FoundRows bool
	// Delimiter ends statements, as a semicolon does.
	Delimiter string
	// TLS describes the connection, if it is encrypted.
	TLS *tls.ConnectionState

	engine *Engine
	client Client

	// Other sessions read these two, for SHOW PROCESSLIST and KILL.
	account  atomic.Pointer[accounts.Account] // nil before the login
	progress atomic.Pointer[procedures.Event] // of the running statement's job, if any

	// Reset replaces these three.
	state    *exec.State
	txn      *txn.Manager
	prepared map[string]grammar.Statement // by PREPARE, under their names in lower case

	// zone is the time zone that the variable time_zone named when it was last zoneName.
	zone     *time.Location
	zoneName string
}

// NewSession starts a session, which must be closed.
func (e *Engine) NewSession(client Client) *Session {
	s := &Session{engine: e, client: client}
	id := e.lastSession.Add(1)
	s.initState(id)
	e.sessions.Store(id, s)
	e.gms.ProcessList.AddConnection(id, client.Address)
	return s
}

func (s *Session) initState(id uint32) {
	s.state = &exec.State{
		BaseSession: sql.NewBaseSessionWithClientServer("", sql.Client{Address: s.client.Address}, id),
		Views:       exec.Views{},
	}
	s.txn = txn.NewManager(s.state.BaseSession)
	s.prepared = map[string]grammar.Statement{}
}

// ID is the session's number in SHOW PROCESSLIST and KILL.
func (s *Session) ID() uint32 { return s.state.ID() }

// Login records who the client has proved to be.
func (s *Session) Login(account *accounts.Account) {
	s.account.Store(account)
	s.state.SetClient(sql.Client{User: account.User, Address: s.client.Address})
	s.updateProcessList()
}

// updateProcessList shows the session's user and current database in SHOW PROCESSLIST.
func (s *Session) updateProcessList() {
	s.engine.gms.ProcessList.ConnectionReady(s.state.BaseSession)
}

// user returns the session's account, as it was when its latest statement began.
func (s *Session) user() *accounts.Account { return s.account.Load() }

// Reset forgets all but the user and the current database.
func (s *Session) Reset() {
	s.txn.Rollback()
	s.releaseLocks()

	database := s.state.GetCurrentDatabase()
	s.initState(s.ID())
	s.state.SetCurrentDatabase(database)
	s.Login(s.user())
}

// Close ends the session, and rolls its transaction back.
func (s *Session) Close() {
	s.txn.Rollback()
	s.releaseLocks()
	s.engine.sessions.Delete(s.ID())
	s.engine.gms.ProcessList.RemoveConnection(s.ID())
}

// releaseLocks releases the locks that GET_LOCK took.
func (s *Session) releaseLocks() {
	if _, err := s.engine.gms.LS.ReleaseAll(s.idleContext()); err != nil {
		s.engine.backend.Log.Warn("releasing named locks", "connection", s.ID(), "error", err)
	}
}

// idleContext returns a context for calls of go-mysql-server between two statements.
func (s *Session) idleContext() *sql.Context {
	return sql.NewContext(context.Background(), sql.WithSession(s.state.BaseSession))
}

// Autocommit reports whether the variable autocommit is on.
func (s *Session) Autocommit() bool { return s.txn.Autocommit() }

// InTransaction reports whether a transaction is open.
func (s *Session) InTransaction() bool { return s.txn.InTransaction() }

// HasWrites reports whether ending the session would roll changes back.
func (s *Session) HasWrites() bool { return s.txn.HasWrites() }

// WaitTimeout is how long the session may be idle.
func (s *Session) WaitTimeout() time.Duration { return s.timeout("wait_timeout") }

// WriteTimeout is how long the client may leave a result unread.
func (s *Session) WriteTimeout() time.Duration { return s.timeout("net_write_timeout") }

// timeout reads a system variable that counts seconds.
func (s *Session) timeout(variable string) time.Duration {
	const mostSeconds = 365 * 24 * 60 * 60            // as in MySQL
	v, _ := s.state.GetSessionVariable(nil, variable) // It exists, and holds a whole number.
	seconds, _ := value.Integer(v)
	return time.Duration(min(seconds, mostSeconds)) * time.Second
}

// WarningCount is the number of warnings and notes of the last statement.
func (s *Session) WarningCount() uint16 { return s.state.WarningCount() }

// Warnings returns the last statement's warnings and notes, oldest first.
func (s *Session) Warnings() []*sql.Warning {
	warnings := s.state.Warnings()[:s.state.WarningCount()] // This is a copy, with the newest first.
	slices.Reverse(warnings)
	return warnings
}

// Parse is grammar.Parse under the session's settings. Errors are *mysql.SQLError.
func (s *Session) Parse(script string) (stmt grammar.Statement, rest string, err error) {
	stmt, rest, err = grammar.Parse(script, grammar.Options{
		Delimiter:  s.Delimiter,
		Catalog:    s.engine.backend.Catalog.Name(),
		AnsiQuotes: sql.LoadSqlMode(s.idleContext()).AnsiQuotes(),
	})
	return stmt, rest, clientError(err)
}

// ParseOne parses text that must not hold a second statement.
func (s *Session) ParseOne(text string) (grammar.Statement, error) {
	stmt, rest, err := s.Parse(text)
	if rest != "" {
		return stmt, mysql.NewSQLError(mysql.ERParseError, "42000",
			"syntax error: expected one statement, but found several")
	}
	return stmt, err
}
