package wire

import (
	"errors"
	"fmt"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// spoolSize is how many bytes of rows are held back. An error before the first
// of them are sent leaves the connection usable.
const spoolSize = 256 << 10

// infoLength is what vitess, by writing '#' where the length belongs, claims of
// an OK packet's text. MariaDB's client rejects a shorter text.
const infoLength = '#'

func execute(c *mysql.Conn, stmt grammar.Statement, params []any, send func(*sqltypes.Result) error) error {
	conn := connectionOf(c)
	out := &spool{send: send}
	ok, err := conn.session.Execute(conn.ctx, stmt, params, out)
	setStatus(c)
	var coded *mysql.SQLError
	switch {
	case out.started && errors.As(err, &coded):
		return errors.Join(err, interruptRows(c, coded))
	case err != nil:
		return err
	case out.fields != nil:
		return out.flush()
	case ok.Info != "":
		ok.Info = fmt.Sprintf("%-*s", infoLength, ok.Info)
	}
	return send(&sqltypes.Result{RowsAffected: ok.Affected, InsertID: uint64(ok.Job), Info: ok.Info})
}

// A spool passes a result on in batches.
type spool struct {
	send    func(*sqltypes.Result) error
	fields  []*querypb.Field
	rows    [][]sqltypes.Value
	size    int
	started bool
}

func (s *spool) Fields(fields []*querypb.Field) error {
	s.fields = jsonAsText(fields)
	return nil
}

// jsonAsText declares JSON columns as MariaDB does. Its ODBC driver cannot read MySQL's JSON type.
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
	for _, v := range row {
		s.size += 1 + v.Len()
	}
	if s.size < spoolSize {
		return nil
	}
	return s.flush()
}

func (s *spool) flush() error {
	err := s.send(&sqltypes.Result{Fields: s.fields, Rows: s.rows})
	s.rows = s.rows[:0]
	s.size = 0
	s.started = true
	return err
}
