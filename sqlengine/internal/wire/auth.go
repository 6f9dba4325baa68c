package wire

import (
	"crypto/subtle"
	"net"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
)

// A rootAccount, which is its password, admits the user root and no other.
type rootAccount string

// DefaultAuthMethodDescription is the only method that Oracle's client has built in.
func (rootAccount) DefaultAuthMethodDescription() mysql.AuthMethodDescription {
	return mysql.CachingSha2Password
}

func (a rootAccount) AuthMethods() []mysql.AuthMethod {
	return []mysql.AuthMethod{
		afterSwitch{mysql.NewMysqlNativeAuthMethod(a, a)},
		withoutTLS{mysql.NewSha2CachingAuthMethod(a, nil, a)},
	}
}

// afterSwitch declines a client's first request for a method, and accepts when
// vitess then looks for one to switch to. A client that does not want the
// default method sends no proof until it is switched.
type afterSwitch struct{ mysql.AuthMethod }

func (afterSwitch) HandleUser(c *mysql.Conn, _ string) bool {
	conn := connectionOf(c)
	declined := conn.authDeclined
	conn.authDeclined = true
	return declined
}

// withoutTLS offers caching_sha2_password on plain connections. Its fast path
// sends no password, and is the only one that a rootAccount takes.
type withoutTLS struct{ mysql.AuthMethod }

func (withoutTLS) HandleUser(*mysql.Conn, string) bool { return true }

// HandleUser lets every name get as far as the password, which tells nothing about names.
func (rootAccount) HandleUser(string, net.Addr) bool { return true }

func (a rootAccount) UserEntryWithHash(_ *mysql.Conn, salt []byte, user string, reply []byte, _ net.Addr) (mysql.Getter, error) {
	return check(user, reply, mysql.ScrambleMysqlNativePassword(salt, []byte(a)))
}

func (a rootAccount) UserEntryWithCacheHash(_ *mysql.Conn, salt []byte, user string, reply []byte, _ net.Addr,
) (mysql.Getter, mysql.CacheState, error) {
	getter, err := check(user, reply, mysql.ScrambleCachingSha2Password(salt, []byte(a)))
	if err != nil {
		return nil, mysql.AuthRejected, err
	}
	return getter, mysql.AuthAccepted, nil
}

func check(user string, reply, want []byte) (mysql.Getter, error) {
	if string(reply) == "\x00" { // Some clients send this for no password.
		reply = nil
	}
	if subtle.ConstantTimeCompare(reply, want) != 1 || user != "root" {
		return nil, mysql.NewSQLError(mysql.ERAccessDeniedError, mysql.SSAccessDeniedError, "Access denied for user '%s'", user)
	}
	return sql.MysqlConnectionUser{User: user}, nil
}
