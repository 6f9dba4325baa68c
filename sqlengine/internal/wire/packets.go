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

// A packet's header has three bytes of length, and then one of its sequence number.
const headerSize = 4

// comStatistics is the command behind the mysql client's "status". Vitess lacks it.
const comStatistics = 0x09

var (
	errIdle = mysql.NewSQLError(4031, "HY000",
		"the connection was idle for longer than wait_timeout, and its transaction is rolled back")
	errTooLarge = mysql.NewSQLError(mysql.ERNetPacketTooLarge, "08S01",
		"the packet is larger than max_allowed_packet, which is %d bytes", session.MaxPacket)
)

// A packet is one message of the protocol.
type packet struct {
	sequence byte // counts the packets of one command and its answer, from 0
	payload  []byte
	tooLarge bool // the payload was dropped; sequence is that of its last part
}

func (p packet) encode() []byte {
	header := uint32(len(p.payload)) | uint32(p.sequence)<<24
	return append(binary.LittleEndian.AppendUint32(nil, header), p.payload...)
}

func (p packet) isCommand(command byte) bool { return p.sequence == 0 && p.payload[0] == command }

// readPacket reads the next packet. It skips the payload of one that is too large, with all its parts.
func readPacket(r *bufio.Reader) (packet, error) {
	tooLarge := false
	for {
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

		tooLarge = true
		_, err := r.Discard(size)
		isLastPart := size < mysql.MaxPacketSize
		if err != nil || isLastPart {
			return packet{sequence: header[3], tooLarge: true}, err
		}
	}
}

func writePacket(conn net.Conn, sequence byte, payload []byte) error {
	_, err := conn.Write(packet{sequence: sequence, payload: payload}.encode())
	return err
}

func writeError(conn net.Conn, sequence byte, e *mysql.SQLError) error {
	payload := binary.LittleEndian.AppendUint16([]byte{mysql.ErrPacket}, uint16(e.Num))
	payload = append(payload, "#"+e.State+e.Message...)
	return writePacket(conn, sequence, payload)
}

// A commandReader stands between a logged-in client and vitess. It reads ahead,
// so that a dropped connection is noticed while a statement runs, and it hides
// from vitess the commands that it would get wrong.
type commandReader struct {
	ctx      context.Context
	conn     net.Conn
	session  *session.Session
	packets  chan packet
	unread   []byte // the rest of the packet that Vitess is reading
	longData longData
	// uploading says that packets are parts of a file, which an empty one ends.
	uploading bool

	// The statement of the last COM_STMT_PREPARE, or why it has none.
	prepared   grammar.Statement
	prepareErr error
}

// intercept makes c read through a commandReader, also under TLS. It calls dropped once nothing more
// can be read from the client.
func intercept(ctx context.Context, c *mysql.Conn, s *session.Session, dropped func()) *commandReader {
	// MariaDB's drivers send a few commands without waiting for an answer.
	const packetsAhead = 2
	r := &commandReader{ctx: ctx, conn: c.Conn, session: s, packets: make(chan packet, packetsAhead)}
	bufferOf(c).Reset(r)
	go func() {
		defer dropped()
		r.readAhead()
	}()
	return r
}

// readAhead queues the client's packets until the connection ends.
func (r *commandReader) readAhead() {
	source := bufio.NewReader(r.conn)
	for {
		p, err := readPacket(source)
		if err != nil {
			return
		}
		select {
		case r.packets <- p:
		case <-r.ctx.Done():
			return
		}
	}
}

// Read returns no more than one packet, so that Vitess handles each before the next is looked at.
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
			writeErr := writeError(r.conn, 0, errIdle)
			return 0, errors.Join(io.EOF, writeErr)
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

// take either answers a packet itself, or leaves it in r.unread for Vitess.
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
		return writePacket(r.conn, 1, []byte(r.session.Statistics()))
	default:
		p = r.longData.limit(p)
		p = r.adapt(p)
		r.unread = p.encode()
	}
	return nil
}

// adapt changes the commands about prepared statements into ones that Vitess gets right.
func (r *commandReader) adapt(p packet) packet {
	const (
		cursorFlagsAt = 5 // after the command and the statement's id
		cursorFlags   = 0x07
	)
	switch {
	case p.isCommand(mysql.ComPrepare):
		// Vitess parses the text to count its parameters, and would fail on Sinter's own statements.
		// So it gets a stand-in with as many parameters, and the handler gets the real statement.
		r.prepared, r.prepareErr = r.session.ParseOne(string(p.payload[1:]))
		standIn := "SELECT 0"
		if r.prepareErr == nil {
			standIn += strings.Repeat(",?", r.prepared.Params)
		}
		p.payload = append([]byte{mysql.ComPrepare}, standIn...)
	case p.isCommand(mysql.ComStmtExecute) && len(p.payload) > cursorFlagsAt:
		// A server may decline a cursor. Under one, Vitess would lose error messages, and run two
		// statements of a session at once.
		p.payload[cursorFlagsAt] &^= cursorFlags
	}
	return p
}

// Vitess has no hooks for what this package needs, so the next two functions reach into unexported
// fields of its connection. The server's tests would fail if Vitess renamed them.

// bufferOf returns the reader from which Vitess takes a connection's packets.
func bufferOf(c *mysql.Conn) *bufio.Reader {
	field := reflect.ValueOf(c).Elem().FieldByName("bufferedReader")
	return (*bufio.Reader)(field.UnsafePointer())
}

// sequenceOf returns the counter that holds the sequence number of a connection's next packet.
func sequenceOf(c *mysql.Conn) *byte {
	field := reflect.ValueOf(c).Elem().FieldByName("sequence")
	return (*byte)(field.Addr().UnsafePointer())
}
