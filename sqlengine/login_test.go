package sqlengine_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/sqlengine"
)

// another starts one more server on the same engine and state, which knows no password yet.
func (s *server) another(cfg sqlengine.ServerConfig) *server {
	cfg.Address = "127.0.0.1:0"
	listening, err := s.engine.Listen(cfg)
	require.NoError(s.t, err)
	done := make(chan error, 1)
	go func() { done <- listening.Serve(s.t.Context()) }()
	s.t.Cleanup(func() { require.NoError(s.t, <-done) })
	other := *s
	other.addr = listening.Addr().String()
	other.password = cfg.RootPassword
	return &other
}

// dial logs in without a current database.
func (s *server) dial(user, password string, secure *tls.Config) (*client, error) {
	cfg := mysql.NewConfig()
	cfg.User = user
	cfg.Passwd = password
	cfg.Addr = s.addr
	cfg.TLS = secure
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	require.NoError(s.t, err)
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0)
	s.t.Cleanup(func() { require.NoError(s.t, db.Close()) })
	conn, err := db.Conn(context.Background())
	if err == nil {
		s.t.Cleanup(func() { _ = conn.Close() }) // Some tests break the connection.
	}
	return &client{s.t, conn}, err
}

func (s *server) login(user, password string, secure *tls.Config) error {
	c, err := s.dial(user, password, secure)
	if err != nil {
		return err
	}
	return c.conn.Close()
}

var anyCertificate = &tls.Config{InsecureSkipVerify: true}

func TestPasswordsWithAndWithoutTLS(t *testing.T) {
	s := start(t)
	s.connect().exec("CREATE USER ann IDENTIFIED BY 'it''s é', 'old'@'localhost' IDENTIFIED WITH mysql_native_password BY 'it''s é'")
	for _, secure := range []*tls.Config{nil, anyCertificate} {
		fresh := s.another(sqlengine.ServerConfig{})
		for _, user := range []string{"ann", "ann", "old"} { // The second login finds the password remembered.
			require.NoError(t, fresh.login(user, "it's é", secure), user)
		}
		for _, user := range []string{"ann", "old", "nobody"} {
			for _, password := range []string{"wrong", ""} {
				require.EqualError(t, fresh.login(user, password, secure), "Error 1045 (28000): Access denied for user '"+user+"'@'127.0.0.1'")
			}
		}
	}
}

func TestPasswordChanges(t *testing.T) {
	s := start(t)
	root := s.connect()
	root.exec("CREATE USER ann IDENTIFIED BY ?", "first-secret")
	ann, err := s.dial("ann", "first-secret", nil)
	require.NoError(t, err)
	ann.exec("SET PASSWORD = 'second-secret'")
	requireCode(t, s.login("ann", "first-secret", nil), 1045)
	require.NoError(t, s.login("ann", "second-secret", nil))

	files, err := filepath.Glob(filepath.Join(s.state, "state.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		info, err := os.Stat(file)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode().Perm(), file)
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NotContains(t, string(content), "-secret")
	}
}

func TestRequireTLS(t *testing.T) {
	s := start(t).another(sqlengine.ServerConfig{RequireTLS: true, RootPassword: "pw"})
	requireCode(t, s.login("root", "pw", nil), 3159, "TLS")
	require.NoError(t, s.login("root", "pw", anyCertificate))
}

func TestGivenCertificate(t *testing.T) {
	certificate, err := (*accounts.Store)(nil).Certificate(t.Context())
	require.NoError(t, err)
	trusting := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	trusting.RootCAs.AddCert(certificate.Leaf)
	s := start(t)
	require.ErrorContains(t, s.login("root", "", trusting), "certificate")
	require.NoError(t, s.another(sqlengine.ServerConfig{Certificate: &certificate}).login("root", "", trusting))
}

func TestGeneratedCertificateStays(t *testing.T) {
	s := start(t)
	var seen [][]byte
	remember := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(c tls.ConnectionState) error {
		seen = append(seen, c.PeerCertificates[0].Raw)
		return c.PeerCertificates[0].VerifyHostname("localhost")
	}}
	require.NoError(t, s.login("root", "", remember))
	require.NoError(t, s.another(sqlengine.ServerConfig{}).login("root", "", remember))
	require.Equal(t, seen[0], seen[1])
}
