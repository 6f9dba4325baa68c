package wire

import (
	"errors"
	"fmt"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// A spool holds back the first rows of a result, because an error leaves the connection usable as long
// as none has been sent. Later batches are small, since a client that stalls keeps one in memory.
const (
	firstBatchBytes = 512 << 10
	laterBatchBytes = 32 << 10
	// headerBytes is about what a row, and each of its values, takes in memory beyond its text.
	headerBytes = 32
)

// minInfoLength is the length that Vitess claims for every OK packet's text, because it writes '#'
// where the length belongs. MariaDB's client rejects a text that is shorter than claimed.
const minInfoLength = '#'

// execute runs a statement, and sends its rows or its OK packet.
func execute(c *mysql.Conn, stmt grammar.Statement, params []any, send func(*sqltypes.Result) error) error {
	conn := connectionOf(c)
	out := &spool{send: send, sender: conn.sender}
	answer, err := conn.session.Execute(conn.ctx, stmt, params, out)
	conn.sender.endResult()
	followSession(c)
	if err != nil {
		if coded, isCoded := errors.AsType[*mysql.SQLError](err); isCoded && out.started {
			sendErr := interruptRows(c, coded)
			return errors.Join(err, sendErr)
		}
		return err
	}

	if out.fields != nil {
		return out.flush()
	}
	if answer.Info != "" {
		answer.Info = fmt.Sprintf("%-*s", minInfoLength, answer.Info)
	}
	return send(&sqltypes.Result{RowsAffected: answer.Affected, InsertID: uint64(answer.Job), Info: answer.Info})
}

// interruptRows sends an error in the middle of a result, where Vitess would only hang up. It still
// does, but the client has then been told why.
func interruptRows(c *mysql.Conn, e *mysql.SQLError) error {
	if err := c.FlushBuffer(); err != nil {
		return err
	}
	return writeError(c.Conn, *sequenceOf(c), e)
}

// A spool is an exec.Output that passes a result on in batches.
type spool struct {
	send    func(*sqltypes.Result) error
	sender  *sender
	fields  []*querypb.Field
	rows    [][]sqltypes.Value
	size    int  // the memory of rows
	started bool // a batch has been sent
}

func (s *spool) Fields(fields []*querypb.Field) error {
	s.fields = jsonAsText(fields)
	return nil
}

// jsonAsText declares JSON columns as text, as MariaDB does. Its ODBC driver cannot read MySQL's JSON type.
func jsonAsText(fields []*querypb.Field) []*querypb.Field {
	for _, f := range fields {
		if f.Type == sqltypes.TypeJSON {
			f.Type = sqltypes.Text
		}
	}
	return fields
}

func (s *spool) Row(row []sqltypes.Value) error {
	s.rows = append(s.rows, row)
	s.size += headerBytes
	for _, v := range row {
		s.size += headerBytes + v.Len()
	}

	if s.started && s.size >= laterBatchBytes {
		return s.flush()
	}
	if s.size >= firstBatchBytes {
		s.sender.mayHurry.Store(true)
		return s.flush()
	}
	return nil
}

func (s *spool) flush() error {
	err := s.send(&sqltypes.Result{Fields: s.fields, Rows: s.rows})
	s.rows = nil
	s.size = 0
	s.started = true
	return err
}
