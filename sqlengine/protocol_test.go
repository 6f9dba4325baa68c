package sqlengine_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/stretchr/testify/require"
)

// A rawClient does what other drivers do and go-sql-driver does not.
type rawClient struct {
	t        *testing.T
	conn     net.Conn
	sequence byte
}

func (c *rawClient) read() []byte {
	header := make([]byte, 4)
	_, err := io.ReadFull(c.conn, header)
	require.NoError(c.t, err)
	c.sequence = header[3] + 1
	payload := make([]byte, binary.LittleEndian.Uint32(header)&mysql.MaxPacketSize)
	_, err = io.ReadFull(c.conn, payload)
	require.NoError(c.t, err)
	return payload
}

func (c *rawClient) write(parts ...[]byte) {
	payload := slices.Concat(parts...)
	_, err := c.conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(c.sequence)<<24), payload...))
	require.NoError(c.t, err)
}

func (c *rawClient) command(code byte, parts ...[]byte) []byte {
	c.sequence = 0
	c.write([]byte{code}, slices.Concat(parts...))
	return c.read()
}

// loginNative asks for mysql_native_password without a proof, as MariaDB's client does.
func loginNative(s *server) *rawClient {
	conn, err := net.Dial("tcp", s.addr)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, conn.Close()) })
	c := &rawClient{t: s.t, conn: conn}
	c.read()
	const capabilities = mysql.CapabilityClientProtocol41 | mysql.CapabilityClientSecureConnection |
		mysql.CapabilityClientPluginAuth | mysql.CapabilityClientDeprecateEOF
	c.write(binary.LittleEndian.AppendUint32(nil, capabilities), make([]byte, 28), []byte("root\x00\x00mysql_native_password\x00"))
	salt, switched := bytes.CutPrefix(c.read(), []byte("\xfemysql_native_password\x00"))
	require.True(s.t, switched)
	c.write(mysql.ScrambleMysqlNativePassword(salt[:20], []byte(s.password)))
	require.EqualValues(s.t, mysql.OKPacket, c.read()[0])
	return c
}

func TestCompactAnswersWithText(t *testing.T) {
	s := startWith(t, "s3cret")
	s.connect().exec("CREATE TABLE t (id int)")
	reply := loginNative(s).command(mysql.ComQuery, []byte("ALTER TABLE db.t COMPACT"))
	require.EqualValues(t, mysql.OKPacket, reply[0])
	length := reply[7]
	info := reply[8:]
	require.Contains(t, string(info), "Nothing to do")
	require.GreaterOrEqual(t, len(info), int(length))
}

func TestBinaryTimestampUnderACursor(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (at timestamp_ntz NOT NULL)")
	raw := loginNative(s)
	id := raw.command(mysql.ComPrepare, []byte("INSERT INTO db.t VALUES (?)"))[1:5]
	raw.read() // The parameter's definition.

	const cursor, datetime = 1, 12
	execute := func(nulls byte, value ...byte) []byte {
		return raw.command(mysql.ComStmtExecute, id, []byte{cursor, 1, 0, 0, 0, nulls, 1, datetime, 0}, value)
	}
	require.Contains(t, string(execute(1)), "cannot be NULL")
	require.EqualValues(t, mysql.OKPacket, execute(0, 11, 0xe8, 0x07, 1, 2, 3, 4, 5, 6, 0, 0, 0)[0])
	c.expect("SELECT * FROM t", "2024-01-02 03:04:05.000006")
}

func TestResetConnection(t *testing.T) {
	raw := loginNative(start(t))
	require.EqualValues(t, mysql.OKPacket, raw.command(mysql.ComInitDB, []byte("db"))[0])
	require.EqualValues(t, mysql.OKPacket, raw.command(mysql.ComQuery, []byte("BEGIN"))[0])
	require.EqualValues(t, mysql.OKPacket, raw.command(mysql.ComResetConnection)[0])
	require.EqualValues(t, mysql.OKPacket, raw.command(mysql.ComQuery, []byte("CREATE TABLE t (id int)"))[0])
}
