package sqlengine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/session"
)

// A Session runs scripts as root, and keeps the current database and variables
// from one to the next. It is not safe for concurrent use.
type Session struct {
	session *session.Session
	killed  context.Context // ends at KILL CONNECTION
}

// NewSession starts a session, which must be closed.
func (e *Engine) NewSession() *Session {
	killed, kill := context.WithCancel(context.Background())
	s := e.sessions.NewSession(session.Client{Address: "localhost", Disconnect: kill})
	s.Login("root")
	return &Session{session: s, killed: killed}
}

// Close ends the session.
func (s *Session) Close() { s.session.Close() }

// Output takes what statements produce. An error from it ends the script.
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
	Messages []string // what was done, or why nothing was
	Warnings []string
}

// An Error is the failure of a statement.
type Error struct {
	Line     int // of the script, on which the statement starts
	Code     int // as in MySQL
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
	defer context.AfterFunc(s.killed, cancel)()
	for rest := script; rest != ""; {
		stmt, next, err := s.session.Parse(rest)
		if err == nil && stmt.Node != nil {
			err = s.execute(ctx, stmt, out)
		}
		var coded *mysql.SQLError
		if errors.As(err, &coded) {
			line := 1 + strings.Count(script[:len(script)-len(rest)+stmt.Offset], "\n")
			return &Error{Line: line, Code: coded.Num, SQLState: coded.State, Message: coded.Message}
		}
		if err != nil {
			return err
		}
		rest = next
	}
	return nil
}

func (s *Session) execute(ctx context.Context, stmt grammar.Statement, out Output) error {
	outcome, err := s.session.Execute(ctx, stmt, nil, textOutput{out})
	if err != nil {
		return err
	}
	summary := Summary{Affected: outcome.Affected}
	if outcome.Info != "" {
		summary.Messages = []string{outcome.Info}
	}
	for _, w := range s.session.Warnings() {
		if w.Level != "Note" {
			summary.Warnings = append(summary.Warnings, w.Message)
		} else if w.Message != outcome.Info {
			summary.Messages = append(summary.Messages, w.Message)
		}
	}
	return out.Done(summary)
}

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
		if row[i] = v.Raw(); row[i] == nil && !v.IsNull() {
			row[i] = []byte{}
		}
	}
	return t.out.Row(row)
}
