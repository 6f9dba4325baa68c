package jdbc

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
)

var mysqlOptions = []string{
	"user", "password", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key",
	"sslMode", "useSSL", "requireSSL", "verifyServerCertificate", "allowPublicKeyRetrieval", "connectTimeout", "socketTimeout",
}

func openMySQL(rest string, java bool, p *props.Set) (*database, error) {
	a, err := parseAddress(rest, java, mysqlOptions, p)
	if err != nil {
		return nil, err
	}
	cfg, err1 := mysqlConfig(a)
	timeout, err2 := a.duration(time.Millisecond, statementTimeout, "socketTimeout")
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return &database{
		DB: pool(sql.OpenDB(connector)), where: fmt.Sprintf("MySQL database %q at %s", cfg.DBName, cfg.Addr), secrets: []string{cfg.Passwd},
		timeout: timeout, classify: mysqlFailure, begin: "START TRANSACTION",
		replica: `SELECT 1 FROM DUAL WHERE @@global.read_only`,
		// Even MySQL's binary collations ignore trailing spaces.
		exact: "CAST(CONVERT($1 USING utf8mb4) AS BINARY)",
		// The keys take 3,060 bytes, which only this row format allows.
		tableOptions: " ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		untransactional: `SELECT t.table_name FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
			WHERE t.table_schema = DATABASE() AND t.table_name IN ('iceberg_tables', 'iceberg_namespace_properties') AND e.transactions <> 'YES'`,
	}, nil
}

func mysqlConfig(a address) (*mysql.Config, error) {
	if len(a.hosts) != 1 || a.database == "" || a.options["user"] == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "MySQL needs one host, a database and a user; write mysql://USER@HOST:PORT/DATABASE, or set jdbc.user")
	}
	cfg := mysql.NewConfig()
	cfg.User = a.options["user"]
	cfg.Passwd = a.options["password"]
	cfg.DBName = a.database
	cfg.Net = "tcp"
	cfg.Addr = net.JoinHostPort(a.hosts[0], cmp.Or(a.ports[0], "3306"))
	cfg.Logger = &mysql.NopLogger{}
	// A row that an UPDATE leaves as it was has matched all the same.
	cfg.ClientFoundRows = true
	cfg.InterpolateParams = true
	// Whatever the server's defaults: no location is cut short, no read sees an old
	// snapshot, and a row is freed if we vanish.
	cfg.Params = map[string]string{"sql_mode": "'STRICT_ALL_TABLES'", "autocommit": "1", "completion_type": "0", "wait_timeout": "60"}

	retrieve, err1 := a.flag("allowPublicKeyRetrieval", true)
	mode, err2 := sslMode(a)
	dial, err3 := a.duration(time.Millisecond, connectTimeout, "connectTimeout")
	if err := errors.Join(err1, err2, err3, cfg.Apply(mysql.Charset("utf8mb4", ""))); err != nil {
		return nil, err
	}
	cfg.Timeout = dial
	cfg.AllowFallbackToPlaintext = mode == "PREFERRED"
	if !retrieve && (mode == "DISABLED" || mode == "PREFERRED") {
		return nil, fault.Errorf(fault.ErrInvalid, "without TLS the server's public key is always retrieved; leave allowPublicKeyRetrieval out, or set sslMode to REQUIRED")
	}
	var err error
	cfg.TLS, err = mysqlTLS(a, mode)
	return cfg, err
}

// sslMode also understands the three flags that it replaced in Java's driver.
func sslMode(a address) (string, error) {
	use, err1 := a.flag("useSSL", true)
	require, err2 := a.flag("requireSSL", false)
	verify, err3 := a.flag("verifyServerCertificate", a.options["ssl-ca"] != "")
	mode := "PREFERRED"
	switch {
	case !use:
		mode = "DISABLED"
	case verify:
		mode = "VERIFY_CA"
	case require:
		mode = "REQUIRED"
	}
	return strings.ToUpper(cmp.Or(a.option("sslMode", "ssl-mode"), mode)), errors.Join(err1, err2, err3)
}

func mysqlTLS(a address, mode string) (cfg *tls.Config, err error) {
	cfg = &tls.Config{ServerName: a.hosts[0], InsecureSkipVerify: mode != "VERIFY_IDENTITY"}
	authority := a.options["ssl-ca"]
	certificate := a.options["ssl-cert"]
	key := a.options["ssl-key"]
	switch mode {
	case "DISABLED", "PREFERRED", "REQUIRED":
		if authority != "" || mode == "DISABLED" && certificate+key != "" {
			return nil, fault.Errorf(fault.ErrInvalid, "sslMode %s would ignore the certificates; set it to VERIFY_CA or VERIFY_IDENTITY", mode)
		} else if mode == "DISABLED" {
			return nil, nil
		}
	case "VERIFY_CA":
		cfg.VerifyConnection = func(s tls.ConnectionState) error { return verifyChain(s.PeerCertificates, cfg.RootCAs) }
	case "VERIFY_IDENTITY":
	default:
		return nil, fault.Errorf(fault.ErrInvalid, "sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "read ssl-ca: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fault.Errorf(fault.ErrInvalid, "ssl-ca, %s, holds no certificate in PEM form", authority)
		}
	}
	if certificate+key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "read ssl-cert and ssl-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// verifyChain checks who signed a certificate, and not whose it is.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

var mysqlFailures = map[uint16]failure{
	1205: busy, 1213: busy, 1062: duplicate, 1146: noTable, 1049: noDatabase, 1045: badLogin, 1130: badLogin, 1698: badLogin,
	1044: denied, 1142: denied, 1143: denied, 1290: readOnly, 1792: readOnly, 1836: readOnly, 1071: longKey, 1709: longKey,
	1406: unfit, 1366: unfit, 1267: unfit, 3854: unfit, 3988: unfit, 1053: broken, 1927: broken, 3159: broken, 4031: broken,
}

func mysqlFailure(err error) failure {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return mysqlFailures[e.Number]
	}
	return networkFailure(err)
}
