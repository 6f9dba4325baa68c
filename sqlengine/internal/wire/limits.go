package wire

import (
	"encoding/binary"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/sqlengine/internal/session"
)

var errLongData = mysql.NewSQLError(mysql.ERNetPacketTooLarge, "08S01",
	"the parameters that were sent ahead are larger than max_allowed_packet, which is %d bytes", session.MaxPacket)

// longData counts the bytes of parameters that a client sends ahead in pieces, which Vitess would
// collect without end. The protocol has no answer to a piece, so an excess is reported when the
// statement is executed.
type longData struct {
	total    int
	held     map[uint32]int // bytes by statement; more than MaxPacket if some were dropped
	overflow bool           // pieces of the statement that is being executed were dropped
}

// limit counts a packet and returns it. A piece beyond the limit is returned without its data.
func (l *longData) limit(p packet) packet {
	// A piece has the command, four bytes of the statement's id, two of the parameter's, and the data.
	const (
		idAt   = 1
		idEnd  = 5
		dataAt = 7
	)
	if p.isCommand(mysql.ComResetConnection) {
		*l = longData{}
	}
	if len(p.payload) < idEnd {
		return p
	}

	id := binary.LittleEndian.Uint32(p.payload[idAt:])
	switch {
	case p.isCommand(mysql.ComStmtSendLongData) && len(p.payload) > dataAt:
		if l.held == nil {
			l.held = map[uint32]int{}
		}
		size := len(p.payload) - dataAt
		if l.total+size > session.MaxPacket {
			p.payload = p.payload[:dataAt]
			size = session.MaxPacket + 1 - l.held[id]
		}
		l.held[id] += size
		l.total += size
	case p.isCommand(mysql.ComStmtExecute), p.isCommand(mysql.ComStmtReset), p.isCommand(mysql.ComStmtClose):
		l.overflow = l.held[id] > session.MaxPacket
		l.total -= l.held[id]
		delete(l.held, id)
	}
	return p
}

// checkPrepared refuses a connection's newest prepared statement if it is one too many.
func checkPrepared(c *mysql.Conn) error {
	var size int
	for id := range c.PrepareData {
		size += len(connectionOf(c).prepared[id].Text)
	}
	return session.CheckPrepared(len(c.PrepareData), size)
}
