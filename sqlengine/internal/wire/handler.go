package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/session"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A handler answers Vitess's calls for all the connections of one server.
type handler struct {
	ctx         context.Context // ends at shutdown
	engine      *session.Engine
	log         *slog.Logger
	cfg         Config
	connections sync.WaitGroup

	loggingIn atomic.Int64 // the number of connections that have not logged in yet
	admitted  atomic.Int64 // the number of those that have
}

var _ mysql.Handler = (*handler)(nil)

// A connection is what the handler keeps for one client.
type connection struct {
	ctx      context.Context // ends when the client goes, is killed, or the server stops
	end      context.CancelFunc
	session  *session.Session
	sender   *sender
	commands *commandReader // nil before the login
	prepared map[uint32]grammar.Statement

	handshake handshake
}

func connectionOf(c *mysql.Conn) *connection { return c.ClientData.(*connection) }

func (h *handler) NewConnection(c *mysql.Conn) {
	conn := &connection{prepared: map[uint32]grammar.Statement{}}
	conn.ctx, conn.end = context.WithCancel(h.ctx)
	conn.sender = &sender{Conn: c.Conn, ctx: conn.ctx}
	c.Conn = conn.sender
	conn.session = h.engine.NewSession(session.Client{
		Address:    c.RemoteAddr().String(),
		Disconnect: conn.end,
		Open:       fileOpener(c),
		Hurry:      conn.sender.hurry,
	})
	c.ClientData = conn
	c.ConnectionID = conn.session.ID()
	followSession(c)
	h.startHandshake(c)

	// When the connection is ended, Vitess must not stay blocked in a read. The sender sees to writes.
	context.AfterFunc(conn.ctx, func() {
		_ = conn.sender.SetReadDeadline(time.Now()) // It fails only on a closed socket, which blocks nobody.
	})
}

func (*handler) ConnectionAuthenticated(c *mysql.Conn) error {
	conn := connectionOf(c)
	conn.session.Login(conn.handshake.account)
	conn.session.FoundRows = c.Capabilities&mysql.CapabilityClientFoundRows != 0
	if secure, ok := c.Conn.(*tls.Conn); ok {
		conn.session.TLS = new(secure.ConnectionState())
	}
	conn.commands = intercept(conn.ctx, c, conn.session, conn.end)
	return nil
}

func (h *handler) ConnectionClosed(c *mysql.Conn) {
	defer h.connections.Done()
	conn := connectionOf(c)
	conn.end()
	conn.session.Close()
	h.release(&conn.handshake)
	if errors.Is(conn.sender.failure(), errWriteTimeout) {
		h.log.Warn("connection dropped", "client", c.RemoteAddr().String(), "reason", errWriteTimeout)
	}
}

func (*handler) ComResetConnection(c *mysql.Conn) error {
	connectionOf(c).session.Reset()
	followSession(c)
	return nil
}

func (*handler) WarningCount(c *mysql.Conn) uint16 { return connectionOf(c).session.WarningCount() }

func (*handler) ParserOptionsForConnection(*mysql.Conn) (sqlparser.ParserOptions, error) {
	return sqlparser.ParserOptions{}, nil
}

func (h *handler) ComInitDB(c *mysql.Conn, database string) error {
	discard := func(*sqltypes.Result, bool) error { return nil }
	return h.ComQuery(h.ctx, c, "USE "+sqltext.QuoteName(database), discard)
}

func (*handler) ComQuery(_ context.Context, c *mysql.Conn, query string, send mysql.ResultSpoolFn) error {
	stmt, err := connectionOf(c).session.ParseOne(query)
	if err != nil {
		return err
	}
	return execute(c, stmt, nil, func(r *sqltypes.Result) error { return send(r, false) })
}

// ComMultiQuery runs the first statement of a script, and returns the rest. With an error it returns
// no rest, because Vitess would carry on with it.
func (*handler) ComMultiQuery(
	_ context.Context, c *mysql.Conn, script string, send mysql.ResultSpoolFn,
) (string, error) {
	stmt, rest, err := connectionOf(c).session.Parse(script)
	if err != nil {
		return "", err
	}
	more := rest != ""
	if err := execute(c, stmt, nil, func(r *sqltypes.Result) error { return send(r, more) }); err != nil {
		return "", err
	}
	return rest, nil
}

// ComPrepare ignores the text that Vitess passes. That is a stand-in from the commandReader, which
// has parsed the real statement.
func (*handler) ComPrepare(
	_ context.Context, c *mysql.Conn, _ string, data *mysql.PrepareData,
) ([]*querypb.Field, error) {
	conn := connectionOf(c)
	conn.prepared[data.StatementID] = conn.commands.prepared
	fields, err := describePrepared(c)
	if err != nil {
		delete(c.PrepareData, data.StatementID)
	}

	// Vitess does not tell us when a statement is closed, so we look for those that it no longer has.
	// Doing so only when they are the majority keeps the total work linear.
	if len(conn.prepared) > 2*len(c.PrepareData) {
		maps.DeleteFunc(conn.prepared, func(id uint32, _ grammar.Statement) bool { return c.PrepareData[id] == nil })
	}
	return jsonAsText(fields), err
}

// describePrepared checks the statement that a client has just sent to be prepared, and returns its columns.
func describePrepared(c *mysql.Conn) ([]*querypb.Field, error) {
	conn := connectionOf(c)
	if err := conn.commands.prepareErr; err != nil {
		return nil, err
	}
	if err := checkPrepared(c); err != nil {
		return nil, err
	}
	return conn.session.Describe(conn.ctx, conn.commands.prepared)
}

func (*handler) ComStmtExecute(
	_ context.Context, c *mysql.Conn, data *mysql.PrepareData, send func(*sqltypes.Result) error,
) error {
	conn := connectionOf(c)
	if conn.commands.longData.overflow {
		return errLongData
	}
	params := make([]any, data.ParamsCount)
	for i := range params {
		params[i] = decodeParam(data.BindVars["v"+strconv.Itoa(i+1)], querypb.Type(data.ParamsType[i]))
	}
	return execute(c, conn.prepared[data.StatementID], params, send)
}

// decodeParam gives a parameter, which vitess has turned into text, the type
// that the client declared. Text that does not fit it stays text.
func decodeParam(bound *querypb.BindVariable, declared querypb.Type) any {
	if bound.GetType() == sqltypes.Null {
		return nil
	}
	text := string(bound.Value)
	var v any = text
	var err error
	switch {
	case sqltypes.IsSigned(bound.Type):
		v, err = strconv.ParseInt(text, 10, 64)
	case sqltypes.IsUnsigned(bound.Type):
		v, err = strconv.ParseUint(text, 10, 64)
	case sqltypes.IsFloat(bound.Type):
		v, err = strconv.ParseFloat(text, 64)
	case declared == sqltypes.Decimal:
		v, _, err = apd.NewFromString(text)
	case declared == sqltypes.Date, declared == sqltypes.Datetime, declared == sqltypes.Timestamp:
		v, _, err = value.WallOf(padMicroseconds(text), time.UTC)
	case declared == sqltypes.Time:
		v = padMicroseconds(text)
	}
	if err != nil {
		return text
	}
	return v
}

// padMicroseconds restores the zeros that vitess drops: it writes 5 µs as ".5".
func padMicroseconds(text string) string {
	if seconds, micros, ok := strings.Cut(text, "."); ok {
		return fmt.Sprintf("%s.%06s", seconds, micros)
	}
	return text
}

// followSession takes over what a statement may have changed: net_write_timeout, and the flags
// that tell a client, with each answer, the state of its transaction.
func followSession(c *mysql.Conn) {
	conn := connectionOf(c)
	s := conn.session
	conn.sender.timeout.Store(int64(s.WriteTimeout()))
	c.StatusFlags = 0
	if s.Autocommit() {
		c.StatusFlags |= mysql.ServerStatusAutocommit
	}
	if s.InTransaction() {
		c.StatusFlags |= mysql.ServerInTransaction
	}
}
