package wire

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1" //nolint:gosec // The protocol prescribes it for RSA's padding.
	"crypto/x509"
	"encoding/pem"
	"net"
	"reflect"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/internal/accounts"
)

// DefaultAuthMethodDescription is the only method that Oracle's client has built in.
func (*handler) DefaultAuthMethodDescription() mysql.AuthMethodDescription {
	return mysql.CachingSha2Password
}

// AuthMethods starts with one that declines everybody. So the native method is not
// the first to be asked when the client's choice is none of ours.
func (h *handler) AuthMethods() []mysql.AuthMethod {
	return []mysql.AuthMethod{method{h, ""}, method{h, accounts.Native}, method{h, accounts.SHA2}}
}

// A method is one way to prove a password. Vitess's own lack the exchange without TLS.
type method struct {
	*handler
	name accounts.Method
}

func (m method) Name() mysql.AuthMethodDescription { return mysql.AuthMethodDescription(m.name) }
func (method) AllowClearTextWithoutTLS() bool      { return true }

func (method) AuthPluginData() ([]byte, error) {
	nonce, err := mysql.NewSalt()
	return append(nonce, 0), err
}

// HandleUser is asked about the client's choice, and if it declines, about each
// method in turn as one to switch to. The native method is always switched to,
// because a client that does not want the default one may have sent no proof.
func (m method) HandleUser(c *mysql.Conn, user string) bool {
	e := &connectionOf(c).entry
	first := !e.begun
	if first {
		e.begun = true
		e.login, e.err = m.begin(c, user)
	}
	switch {
	case m.name == "":
		return false
	case e.err != nil:
		return true
	case m.name == accounts.Native:
		return !first && e.login.Method() != accounts.SHA2
	default:
		return e.login.Method() != accounts.Native
	}
}

func (h *handler) begin(c *mysql.Conn, user string) (*accounts.Login, error) {
	if h.cfg.RequireTLS && !c.TLSEnabled() {
		return nil, errNeedsTLS
	}
	login, err := h.cfg.Gate.Begin(connectionOf(c).entry.ctx, user, addressOf(c))
	if err != nil {
		h.log.Error("checking a login", "error", err)
		return nil, mysql.NewSQLError(mysql.ERUnknownError, "HY000", "the accounts cannot be read; the server's log says why")
	}
	return login, nil
}

var errNeedsTLS = mysql.NewSQLError(3159, "HY000", "this server takes only connections with TLS; switch it on in the client")

func (m method) HandleAuthPluginData(c *mysql.Conn, user string, nonce, proof []byte, _ net.Addr) (mysql.Getter, error) {
	e := &connectionOf(c).entry
	if e.err == nil {
		e.account, e.err = m.verify(c, e, nonce[:len(nonce)-1], proof)
	}
	if e.err == nil && e.account == nil {
		e.err = mysql.NewSQLError(mysql.ERAccessDeniedError, mysql.SSAccessDeniedError, "Access denied for user '%.64s'@'%s'", user, addressOf(c))
	}
	if e.err == nil {
		e.err = m.admit(e)
	}
	return sql.MysqlConnectionUser{User: user}, e.err
}

// verify returns no account for a wrong password.
func (m method) verify(c *mysql.Conn, e *entry, nonce, proof []byte) (*accounts.Account, error) {
	if len(proof) == 0 || string(proof) == "\x00" {
		return e.login.Password(e.ctx, ""), nil
	}
	account := e.login.Prove(m.name, nonce, proof)
	switch {
	case m.name == accounts.Native:
		return account, nil
	case account != nil:
		return account, sendMore(c, mysql.CachingSha2FastAuth)
	}
	password, err := askPassword(c, nonce)
	if err != nil {
		return nil, e.socket.explain(err)
	}
	account = e.login.Password(e.ctx, password)
	if account == nil && e.ctx.Err() != nil {
		return nil, errSlowLogin
	}
	return account, nil
}

// exchangeKey encrypts passwords on connections without TLS.
var exchangeKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// askPassword carries out the full exchange of caching_sha2_password.
func askPassword(c *mysql.Conn, nonce []byte) (string, error) {
	const keyRequest = "\x02"
	reply, err := ask(c, mysql.CachingSha2FullAuth)
	if err != nil || c.TLSEnabled() {
		return strings.TrimSuffix(string(reply), "\x00"), err
	}
	key, err := exchangeKey()
	if err != nil {
		return "", err
	}
	if string(reply) == keyRequest {
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return "", err
		}
		if reply, err = ask(c, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})...); err != nil {
			return "", err
		}
	}
	plain, err := rsa.DecryptOAEP(sha1.New(), nil, key, reply, nil) //nolint:gosec // See the import.
	if err != nil {
		return rand.Text(), nil //nolint:nilerr // It must look like any other wrong password.
	}
	for i := range plain {
		plain[i] ^= nonce[i%len(nonce)]
	}
	return strings.TrimSuffix(string(plain), "\x00"), nil
}

func ask(c *mysql.Conn, question ...byte) ([]byte, error) {
	if err := sendMore(c, question...); err != nil {
		return nil, err
	}
	return c.ReadPacket(connectionOf(c).ctx)
}

// sendMore sends a packet of the login. Vitess exports no way to.
func sendMore(c *mysql.Conn, data ...byte) error {
	sequence := sequenceOf(c)
	_, err := c.Conn.Write(packet{sequence: *sequence, payload: append([]byte{mysql.AuthMoreDataPacket}, data...)}.encode())
	*sequence++
	return err
}

// sequenceOf returns the number of the next packet.
func sequenceOf(c *mysql.Conn) *byte {
	return (*byte)(reflect.ValueOf(c).Elem().FieldByName("sequence").Addr().UnsafePointer())
}
