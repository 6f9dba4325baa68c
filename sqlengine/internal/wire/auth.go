package wire

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1" //nolint:gosec // The protocol prescribes it for RSA's padding.
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/internal/accounts"
)

var (
	errNeedsTLS = mysql.NewSQLError(3159, "HY000",
		"this server takes only connections with TLS; switch it on in the client")
	errNoAccounts = mysql.NewSQLError(mysql.ERUnknownError, "HY000",
		"the accounts cannot be read; the server's log says why")
)

// DefaultAuthMethodDescription names the method that the server offers first. It is the only one that
// Oracle's client has built in.
func (*handler) DefaultAuthMethodDescription() mysql.AuthMethodDescription {
	return mysql.CachingSha2Password
}

// AuthMethods lists the ways to prove a password. The first has no name and declines everybody. It
// keeps the native method from being the first that is asked when the client's choice is none of ours.
func (h *handler) AuthMethods() []mysql.AuthMethod {
	return []mysql.AuthMethod{
		method{handler: h},
		method{handler: h, name: accounts.Native},
		method{handler: h, name: accounts.SHA2},
	}
}

// A method is one way to prove a password. Vitess's own methods lack the exchange without TLS.
type method struct {
	*handler
	name accounts.Method
}

func (m method) Name() mysql.AuthMethodDescription { return mysql.AuthMethodDescription(m.name) }

func (method) AllowClearTextWithoutTLS() bool { return true }

// AuthPluginData returns the random bytes that a client combines with its password, and a final zero.
func (method) AuthPluginData() ([]byte, error) {
	nonce, err := mysql.NewSalt()
	return append(nonce, 0), err
}

// HandleUser reports whether a user is to log in by this method. Vitess asks the method that the client
// has chosen and, if that declines, each method in turn as one to switch to.
func (m method) HandleUser(c *mysql.Conn, user string) bool {
	hs := &connectionOf(c).handshake
	first := !hs.begun
	if first {
		hs.begun = true
		hs.login, hs.err = m.beginLogin(c, user)
	}

	switch {
	case m.name == "":
		return false
	case hs.err != nil:
		return true // HandleAuthPluginData will give the client the error.
	case m.name == accounts.Native:
		// This method is always switched to, because a client that does not want the default method
		// may have sent no proof.
		return !first && hs.login.Method() != accounts.SHA2
	default:
		return hs.login.Method() != accounts.Native
	}
}

func (h *handler) beginLogin(c *mysql.Conn, user string) (*accounts.Login, error) {
	if h.cfg.RequireTLS && !c.TLSEnabled() {
		return nil, errNeedsTLS
	}
	login, err := h.cfg.Gate.Begin(connectionOf(c).handshake.ctx, user, addressOf(c))
	if err != nil {
		h.log.Error("checking a login", "error", err)
		return nil, errNoAccounts
	}
	return login, nil
}

// HandleAuthPluginData checks the client's proof of its password, and admits or refuses the client.
func (m method) HandleAuthPluginData(
	c *mysql.Conn, user string, nonce, proof []byte, _ net.Addr,
) (mysql.Getter, error) {
	hs := &connectionOf(c).handshake
	if hs.err == nil {
		hs.err = m.logIn(c, user, nonce[:len(nonce)-1], proof)
	}
	return sql.MysqlConnectionUser{User: user}, hs.err
}

func (m method) logIn(c *mysql.Conn, user string, nonce, proof []byte) error {
	hs := &connectionOf(c).handshake
	account, err := m.verify(c, hs, nonce, proof)
	if err != nil {
		return err
	}
	if account == nil {
		return mysql.NewSQLError(mysql.ERAccessDeniedError, mysql.SSAccessDeniedError,
			"Access denied for user '%.64s'@'%s'", user, addressOf(c))
	}
	hs.account = account
	return m.admit(hs)
}

// verify returns the account whose password the client has proved, or nil for a wrong password.
func (m method) verify(c *mysql.Conn, hs *handshake, nonce, proof []byte) (*accounts.Account, error) {
	if len(proof) == 0 || string(proof) == "\x00" {
		return hs.login.Password(hs.ctx, ""), nil
	}
	account := hs.login.Prove(m.name, nonce, proof)
	if m.name == accounts.Native {
		return account, nil
	}
	if account != nil {
		return account, sendAuthData(c, mysql.CachingSha2FastAuth)
	}

	// Under caching_sha2_password, a proof can be checked only after the password itself has been seen once.
	password, err := askPassword(c, nonce)
	if err != nil {
		return nil, hs.socket.explain(err)
	}
	account = hs.login.Password(hs.ctx, password)
	if account == nil && hs.ctx.Err() != nil {
		return nil, errSlowLogin
	}
	return account, nil
}

// exchangeKey is the key with which clients encrypt their passwords on connections without TLS.
var exchangeKey = sync.OnceValues(func() (*rsa.PrivateKey, error) {
	return rsa.GenerateKey(rand.Reader, 2048)
})

// askPassword carries out the full exchange of caching_sha2_password. Under TLS the client sends its
// password as it is. Without TLS it encrypts it, and may first ask for the key.
func askPassword(c *mysql.Conn, nonce []byte) (string, error) {
	reply, err := ask(c, mysql.CachingSha2FullAuth)
	if err != nil {
		return "", err
	}
	if c.TLSEnabled() {
		return strings.TrimSuffix(string(reply), "\x00"), nil
	}

	key, err := exchangeKey()
	if err != nil {
		return "", err
	}
	const keyRequest = "\x02"
	if string(reply) == keyRequest {
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return "", err
		}
		encoded := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})
		if reply, err = ask(c, encoded...); err != nil {
			return "", err
		}
	}
	return decryptPassword(key, reply, nonce), nil
}

// decryptPassword returns a random password if it cannot decrypt, since that must look to the client
// like any other wrong password.
func decryptPassword(key *rsa.PrivateKey, encrypted, nonce []byte) string {
	plain, err := rsa.DecryptOAEP(sha1.New(), nil, key, encrypted, nil) //nolint:gosec // See the import.
	if err != nil {
		return rand.Text()
	}
	for i := range plain {
		plain[i] ^= nonce[i%len(nonce)]
	}
	return strings.TrimSuffix(string(plain), "\x00")
}

// ask sends a packet of the login, and returns the client's reply.
func ask(c *mysql.Conn, question ...byte) ([]byte, error) {
	if err := sendAuthData(c, question...); err != nil {
		return nil, err
	}
	return c.ReadPacket(connectionOf(c).ctx)
}

// sendAuthData sends a packet of the login, for which Vitess exports no function.
func sendAuthData(c *mysql.Conn, data ...byte) error {
	sequence := sequenceOf(c)
	err := writePacket(c.Conn, *sequence, append([]byte{mysql.AuthMoreDataPacket}, data...))
	*sequence++
	return err
}
