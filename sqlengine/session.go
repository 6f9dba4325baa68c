package sqlengine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/session"
)

// A Session runs scripts, and keeps the current database and variables
// from one to the next. It is not safe for concurrent use.
type Session struct {
	// Open reads the file of a LOAD DATA LOCAL. Without it that statement is refused.
	Open func(name string) (io.ReadCloser, error)
	// Progress, if set, is told how far a statement's job has come. Calls may be concurrent.
	Progress func(procedures.Event)

	session *session.Session
	killed  context.Context // ends at KILL CONNECTION
}

// Connect starts a session for the account that ctx carries. A program's own work gets such a context
// from [procedures.AsRoot], and a context without an account is denied. The session keeps the account,
// and outlives ctx. It must be closed.
//
// address says where the client is, for SHOW PROCESSLIST and USER().
func (e *Engine) Connect(ctx context.Context, address string) (*Session, error) {
	account, err := accounts.Require(ctx)
	if err != nil {
		return nil, err
	}

	killed, kill := context.WithCancel(context.Background())
	s := &Session{killed: killed}
	s.session = e.sessions.NewSession(session.Client{
		Address:    address,
		Disconnect: kill,
		Open:       s.open,
		Progress:   s.progress,
	})
	s.session.Login(account)
	return s, nil
}

func (s *Session) open(name string) (io.ReadCloser, error) {
	if s.Open == nil {
		return nil, fault.Errorf(fault.ErrRefused, "this session has no files for LOAD DATA LOCAL to read")
	}
	return s.Open(name)
}

func (s *Session) progress(e procedures.Event) {
	if s.Progress != nil {
		s.Progress(e)
	}
}

// HasWrites reports whether a transaction has changes that are not committed.
func (s *Session) HasWrites() bool { return s.session.HasWrites() }

// Close ends the session, and rolls its transaction back.
func (s *Session) Close() { s.session.Close() }

// Output takes what the statements of a script produce. An error from it ends the script.
type Output interface {
	// Columns starts the rows of a statement that has a result.
	Columns([]Column) error
	// Row takes each value as the text that a MySQL client gets, or nil for NULL.
	Row([][]byte) error
	// Done ends each statement that succeeded.
	Done(Summary) error
}

// A Column is a column of a result.
type Column struct {
	Name string
	Kind Kind
}

// A Kind says how to read the text of a column's values.
type Kind int

// The kinds of column. Dates and times are Text.
const (
	Text Kind = iota
	Number
	JSON
	Binary
)

// A Summary is what a statement has to say besides its rows.
type Summary struct {
	Affected uint64   // rows written, or files that a compaction replaced
	Job      int64    // the id of the job that COMPACT ... ASYNC queued, or 0
	Messages []string // what was done, or why nothing was
	Warnings []string
}

// An Error is the failure of a statement.
type Error struct {
	Line     int // the line of the script on which the statement starts
	Code     int // MySQL's number for this kind of error
	SQLState string
	Message  string
}

func (e *Error) Error() string {
	return fmt.Sprintf("ERROR %d (%s) at line %d: %s", e.Code, e.SQLState, e.Line, e.Message)
}

// Run runs a script's statements in order, up to the first that fails, for which it returns an *Error.
func (s *Session) Run(ctx context.Context, script string, out Output) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.killed, cancel)
	defer stop()

	s.session.Delimiter = ""
	for rest := script; rest != ""; {
		rest, s.session.Delimiter = grammar.SkipDelimiters(rest, s.session.Delimiter)
		stmt, next, err := s.session.Parse(rest)
		if err == nil && stmt.Node != nil {
			err = s.execute(ctx, stmt, out)
		}
		if err != nil {
			start := len(script) - len(rest) + stmt.Offset
			return statementError(err, script[:start])
		}
		rest = next
	}
	return nil
}

// statementError turns the failure of a statement into an *Error, and returns any other error as it
// is. before is the part of the script that precedes the statement.
func statementError(err error, before string) error {
	coded, ok := errors.AsType[*mysql.SQLError](err)
	if !ok {
		return err
	}
	line := 1 + strings.Count(before, "\n")
	return &Error{Line: line, Code: coded.Num, SQLState: coded.State, Message: coded.Message}
}

func (s *Session) execute(ctx context.Context, stmt grammar.Statement, out Output) error {
	answer, err := s.session.Execute(ctx, stmt, nil, textOutput{out})
	if err != nil {
		return err
	}

	summary := Summary{Affected: answer.Affected, Job: answer.Job}
	if answer.Info != "" {
		summary.Messages = []string{answer.Info}
	}
	for _, w := range s.session.Warnings() {
		if w.Level != exec.LevelNote {
			summary.Warnings = append(summary.Warnings, w.Message)
		} else if w.Message != answer.Info { // A note may repeat the OK packet's text.
			summary.Messages = append(summary.Messages, w.Message)
		}
	}
	return out.Done(summary)
}

// A textOutput passes the protocol's columns and values on to an Output.
type textOutput struct{ out Output }

func (t textOutput) Fields(fields []*querypb.Field) error {
	columns := make([]Column, len(fields))
	for i, f := range fields {
		columns[i].Name = f.Name
		switch {
		case sqltypes.IsIntegral(f.Type), sqltypes.IsFloat(f.Type), f.Type == sqltypes.Decimal:
			columns[i].Kind = Number
		case f.Type == sqltypes.TypeJSON:
			columns[i].Kind = JSON
		case sqltypes.IsBinary(f.Type):
			columns[i].Kind = Binary
		}
	}
	return t.out.Columns(columns)
}

func (t textOutput) Row(values []sqltypes.Value) error {
	row := make([][]byte, len(values))
	for i, v := range values {
		row[i] = v.Raw()
		if row[i] == nil && !v.IsNull() { // An empty string must not pass for NULL.
			row[i] = []byte{}
		}
	}
	return t.out.Row(row)
}
