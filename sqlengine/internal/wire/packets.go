package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"time"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/session"
)

const headerSize = 4

// comStatistics is the command behind the mysql client's "status". Vitess lacks it.
const comStatistics = 0x09

// A packet is what a client sent, without its header.
type packet struct {
	sequence byte
	payload  []byte
	tooLarge bool // the payload was dropped; sequence is that of its last part
}

func (p packet) encode() []byte {
	header := uint32(len(p.payload)) | uint32(p.sequence)<<24
	return append(binary.LittleEndian.AppendUint32(nil, header), p.payload...)
}

func (p packet) isCommand(command byte) bool { return p.sequence == 0 && p.payload[0] == command }

func readPacket(r *bufio.Reader) (packet, error) {
	for tooLarge := false; ; tooLarge = true {
		var header [headerSize]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return packet{}, err
		}
		size := int(binary.LittleEndian.Uint32(header[:]) & mysql.MaxPacketSize)
		if size <= session.MaxPacket && !tooLarge {
			p := packet{sequence: header[3], payload: make([]byte, size)}
			_, err := io.ReadFull(r, p.payload)
			return p, err
		}
		if _, err := r.Discard(size); err != nil || size < mysql.MaxPacketSize {
			return packet{sequence: header[3], tooLarge: true}, err
		}
	}
}

func writeError(conn net.Conn, sequence byte, e *mysql.SQLError) error {
	payload := binary.LittleEndian.AppendUint16([]byte{mysql.ErrPacket}, uint16(e.Num))
	payload = append(payload, "#"+e.State+e.Message...)
	_, err := conn.Write(packet{sequence: sequence, payload: payload}.encode())
	return err
}

// A commandReader stands between a logged-in client and vitess. It reads ahead,
// so that a dropped connection is noticed while a statement runs, and it hides
// from vitess the commands that it would get wrong.
type commandReader struct {
	ctx      context.Context
	conn     net.Conn
	session  *session.Session
	packets  chan packet
	unread   []byte
	longData longData
	// uploading says that packets are parts of a file, which an empty one ends.
	uploading bool

	// The statement of the last COM_STMT_PREPARE, or why it has none.
	prepared   grammar.Statement
	prepareErr error
}

// intercept makes c read through a commandReader, also under TLS. Vitess has no
// hook for that, so this reaches into an unexported field.
func intercept(ctx context.Context, c *mysql.Conn, s *session.Session, dropped func()) *commandReader {
	// MariaDB's drivers send a few commands without waiting for an answer.
	const readAhead = 2
	r := &commandReader{ctx: ctx, conn: c.Conn, session: s, packets: make(chan packet, readAhead)}
	bufferOf(c).Reset(r)
	go func() {
		defer dropped()
		for source := bufio.NewReader(r.conn); ; {
			p, err := readPacket(source)
			if err != nil {
				return
			}
			select {
			case r.packets <- p:
			case <-ctx.Done():
				return
			}
		}
	}()
	return r
}

func bufferOf(c *mysql.Conn) *bufio.Reader {
	return (*bufio.Reader)(reflect.ValueOf(c).Elem().FieldByName("bufferedReader").UnsafePointer())
}

// Read returns no more than one packet, so vitess handles each before the next is looked at.
func (r *commandReader) Read(b []byte) (int, error) {
	for len(r.unread) == 0 {
		select {
		case <-r.ctx.Done():
			if r.uploading {
				return 0, io.ErrUnexpectedEOF // Half a file must not pass for a whole one.
			}
			return 0, io.EOF
		case <-time.After(r.session.WaitTimeout()):
			if r.uploading {
				return 0, io.ErrUnexpectedEOF
			}
			return 0, errors.Join(io.EOF, writeError(r.conn, 0, errIdle))
		case p := <-r.packets:
			if err := r.take(p); err != nil {
				return 0, err
			}
		}
	}
	n := copy(b, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *commandReader) take(p packet) error {
	switch {
	case r.uploading && p.tooLarge:
		return errTooLarge
	case r.uploading:
		r.unread = p.encode()
	case p.tooLarge:
		return writeError(r.conn, p.sequence+1, errTooLarge)
	case len(p.payload) == 0:
		return errors.New("empty command")
	case p.isCommand(comStatistics):
		_, err := r.conn.Write(packet{sequence: 1, payload: []byte(r.session.Statistics())}.encode())
		return err
	default:
		r.unread = r.adapt(r.longData.admit(p)).encode()
	}
	return nil
}

var errIdle = mysql.NewSQLError(4031, "HY000", "the connection was idle for longer than wait_timeout, and its transaction is rolled back")

var errTooLarge = mysql.NewSQLError(mysql.ERNetPacketTooLarge, "08S01",
	"the packet is larger than max_allowed_packet, which is %d bytes", session.MaxPacket)

func (r *commandReader) adapt(p packet) packet {
	const cursorFlagsAt, cursorFlags = 5, 0x07
	switch {
	case p.isCommand(mysql.ComPrepare):
		// Vitess parses the text to count its parameters, and fails on our
		// statements. It gets one with as many, and the handler gets the real one.
		r.prepared, r.prepareErr = r.session.ParseOne(string(p.payload[1:]))
		p.payload = []byte{mysql.ComPrepare}
		p.payload = append(p.payload, "SELECT 0"...)
		if r.prepareErr == nil {
			p.payload = append(p.payload, strings.Repeat(",?", r.prepared.Params)...)
		}
	case p.isCommand(mysql.ComStmtExecute) && len(p.payload) > cursorFlagsAt:
		// A server may decline a cursor. Under one, vitess would lose error
		// messages, and run two statements of a session at once.
		p.payload[cursorFlagsAt] &^= cursorFlags
	}
	return p
}

// interruptRows sends an error in the middle of a result, where vitess would
// only hang up. It still does, but the client has then been told why.
func interruptRows(c *mysql.Conn, e *mysql.SQLError) error {
	if err := c.FlushBuffer(); err != nil {
		return err
	}
	return writeError(c.Conn, *sequenceOf(c), e)
}
