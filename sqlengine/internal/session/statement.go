package session

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// Execute runs a statement, with a value for each of its parameters. Rows go to out, and a statement
// without rows answers with the OK packet. Errors are *mysql.SQLError.
func (s *Session) Execute(
	ctx context.Context, stmt grammar.Statement, params []any, out exec.Output,
) (exec.OKPacket, error) {
	var answer exec.OKPacket
	err := s.withEnv(ctx, stmt.Text, func(env *exec.Env) error {
		env.Out = out
		var err error
		answer, err = s.txn.Run(env, func() (exec.OKPacket, error) { return s.run(env, stmt, params) })
		if !env.HasResult() {
			s.state.GetLastQueryInfo().RowCount.Store(int64(answer.Affected)) // ROW_COUNT() reads it.
		}
		return err
	})
	return answer, err
}

// Describe checks a statement that is being prepared, and returns the columns of its result.
func (s *Session) Describe(ctx context.Context, stmt grammar.Statement) ([]*querypb.Field, error) {
	var fields []*querypb.Field
	err := s.withEnv(ctx, stmt.Text, func(env *exec.Env) error {
		schema, err := describe(env, stmt.Node)
		fields = exec.Fields(env.Ctx, schema)
		return err
	})
	return fields, err
}

// withEnv runs f in the environment of a new statement. For that time the statement is in the process
// list, where KILL QUERY can cancel it. Errors are *mysql.SQLError.
func (s *Session) withEnv(ctx context.Context, text string, f func(*exec.Env) error) error {
	if ctx.Err() != nil {
		return clientError(interruption(ctx))
	}
	if err := s.loadZone(); err != nil {
		return clientError(err)
	}
	ctx, freeMemory := s.engine.Memory.Open(ctx, s.client.Hurry)
	defer freeMemory()
	if err := s.refreshAccount(ctx); err != nil {
		return clientError(err)
	}

	env, err := s.beginStatement(ctx, grammar.Redact(text))
	if err != nil {
		return clientError(err)
	}
	defer s.endStatement(env, s.state.GetCurrentDatabase())

	err = s.recovering(env, f)
	err = rootCause(env.Ctx, env.Scope, err)
	return clientError(env.User.Conceal(err))
}

// loadZone makes the session's zone follow the variable time_zone.
func (s *Session) loadZone() error {
	v, err := s.state.GetSessionVariable(nil, "time_zone")
	if err != nil {
		return err
	}
	name := value.Text(v)
	if s.zone != nil && name == s.zoneName {
		return nil
	}
	s.zoneName = name
	s.zone, err = value.Zone(name)
	return err
}

// refreshAccount reads the session's account again, so that a GRANT or REVOKE applies from the next
// statement on. If the account has been dropped, the client is disconnected.
func (s *Session) refreshAccount(ctx context.Context) error {
	store := s.engine.Accounts()
	if store == nil {
		return nil
	}
	account, err := store.Refresh(ctx, s.user())
	if errors.Is(err, accounts.ErrNotFound) {
		s.client.Disconnect()
		return mysql.NewSQLError(mysql.ERAccessDeniedError, mysql.SSAccessDeniedError,
			"access denied: the account %s was dropped", s.user().Name)
	}
	if err != nil {
		return err
	}
	s.account.Store(account)
	return nil
}

// beginStatement enters a statement into the process list, and returns its environment.
func (s *Session) beginStatement(ctx context.Context, text string) (*exec.Env, error) {
	e := s.engine
	ctx = accounts.NewContext(ctx, s.user())
	ctx, scope := tables.NewScope(ctx, e.backend.Catalog, s.zone, e.systemViews(s.zone))

	processes := ownProcesses{ProcessList: e.gms.ProcessList, session: s, scope: scope}
	sqlCtx := sql.NewContext(ctx,
		sql.WithSession(s.state.BaseSession),
		sql.WithQuery(text),
		sql.WithMemoryManager(e.gms.MemoryManager),
		sql.WithPid(e.lastProcess.Add(1)),
		sql.WithProcessList(processes),
		sql.WithServices(sql.Services{KillConnection: processes.disconnect}),
	)
	sqlCtx, err := e.gms.ProcessList.BeginQuery(sqlCtx, text)
	if err != nil {
		return nil, err
	}

	return &exec.Env{
		Backend:  e.backend,
		State:    s.state,
		User:     s.user(),
		Zone:     s.zone,
		Ctx:      sqlCtx,
		Scope:    scope,
		Progress: s.reportProgress,
		Status:   s.status,
	}, nil
}

// endStatement releases what a statement holds. oldDatabase was the current one when it began.
func (s *Session) endStatement(env *exec.Env, oldDatabase string) {
	env.Scope.Reset()
	s.progress.Store(nil)
	s.engine.gms.ProcessList.EndQuery(env.Ctx)
	if s.state.GetCurrentDatabase() != oldDatabase {
		s.updateProcessList()
	}
}

// recovering calls f, and turns a panic into an error, so that one statement cannot end the server.
func (s *Session) recovering(env *exec.Env, f func(*exec.Env) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			env.Log.Error("panic in a statement", "connection", s.ID(), "panic", r, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", r)
		}
	}()
	return f(env)
}

// reportProgress shows a job's progress in SHOW PROCESSLIST, and to a client that wants it.
func (s *Session) reportProgress(e procedures.Event) {
	s.progress.Store(&e)
	if s.client.Progress != nil {
		s.client.Progress(e)
	}
}
