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

// mysqlOptions are the options of MySQL's own client, and then those of its Java driver.
var mysqlOptions = []string{
	"user", "password", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key",
	"sslMode", "useSSL", "requireSSL", "verifyServerCertificate", "allowPublicKeyRetrieval",
	"connectTimeout", "socketTimeout",
}

const mysqlUntransactional = `SELECT t.table_name
	FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
	WHERE t.table_schema = DATABASE()
		AND t.table_name IN ('iceberg_tables', 'iceberg_namespace_properties')
		AND e.transactions <> 'YES'`

func openMySQL(rest string, java bool, p *props.Set) (*database, error) {
	a, err := parseAddress(rest, java, mysqlOptions, p)
	if err != nil {
		return nil, err
	}
	cfg, errConfig := mysqlConfig(a)
	timeout, errTimeout := a.duration(time.Millisecond, statementTimeout, "socketTimeout")
	if err := errors.Join(errConfig, errTimeout); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}

	return &database{
		DB:       limitPool(sql.OpenDB(connector)),
		where:    fmt.Sprintf("MySQL database %q at %s", cfg.DBName, cfg.Addr),
		secrets:  []string{cfg.Passwd},
		timeout:  timeout,
		classify: mysqlFailure,
		begin:    "START TRANSACTION",
		// Even MySQL's binary collations ignore trailing spaces.
		exact: "CAST(CONVERT($1 USING utf8mb4) AS BINARY)",
		// The keys take 3,060 bytes, which only this row format allows.
		tableOptions:    " ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		untransactional: mysqlUntransactional,
		replica:         `SELECT 1 FROM DUAL WHERE @@global.read_only`,
	}, nil
}

// mysqlConfig returns the driver's configuration for an address.
func mysqlConfig(a address) (*mysql.Config, error) {
	if len(a.hosts) != 1 || a.database == "" || a.options["user"] == "" {
		return nil, fault.Errorf(fault.ErrInvalid,
			"MySQL needs one host, a database and a user; write mysql://USER@HOST:PORT/DATABASE, or set jdbc.user")
	}
	retrieveKey, errRetrieve := a.flag("allowPublicKeyRetrieval", true)
	mode, errMode := sslMode(a)
	dialTimeout, errDial := a.duration(time.Millisecond, connectTimeout, "connectTimeout")
	if err := errors.Join(errRetrieve, errMode, errDial); err != nil {
		return nil, err
	}
	if !retrieveKey && (mode == "DISABLED" || mode == "PREFERRED") {
		return nil, fault.Errorf(fault.ErrInvalid, "without TLS the server's public key is always retrieved; "+
			"leave allowPublicKeyRetrieval out, or set sslMode to REQUIRED")
	}
	tlsConfig, err := mysqlTLS(a, mode)
	if err != nil {
		return nil, err
	}

	cfg := mysql.NewConfig()
	cfg.User = a.options["user"]
	cfg.Passwd = a.options["password"]
	cfg.DBName = a.database
	cfg.Net = "tcp"
	cfg.Addr = net.JoinHostPort(a.hosts[0], cmp.Or(a.ports[0], "3306"))
	cfg.Timeout = dialTimeout
	cfg.TLS = tlsConfig
	cfg.AllowFallbackToPlaintext = mode == "PREFERRED"
	cfg.Logger = &mysql.NopLogger{}
	cfg.InterpolateParams = true
	cfg.ClientFoundRows = true // A row that an UPDATE leaves as it was still counts as matched.

	// These hold whatever the server's defaults are.
	cfg.Params = map[string]string{
		"sql_mode":        "'STRICT_ALL_TABLES'", // A location that is too long fails, and is not cut short.
		"autocommit":      "1",                   // Each read sees the latest commit.
		"completion_type": "0",                   // A COMMIT does not start the next transaction.
		"wait_timeout":    "60",                  // A locked row is freed if we vanish.
	}
	if err := cfg.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	return cfg, nil
}

// sslMode returns the TLS mode. It also understands the three flags that the option sslMode replaced in Java's driver.
func sslMode(a address) (string, error) {
	use, errUse := a.flag("useSSL", true)
	require, errRequire := a.flag("requireSSL", false)
	verify, errVerify := a.flag("verifyServerCertificate", a.options["ssl-ca"] != "")
	if err := errors.Join(errUse, errRequire, errVerify); err != nil {
		return "", err
	}

	if mode := a.option("sslMode", "ssl-mode"); mode != "" {
		return strings.ToUpper(mode), nil
	}
	switch {
	case !use:
		return "DISABLED", nil
	case verify:
		return "VERIFY_CA", nil
	case require:
		return "REQUIRED", nil
	}
	return "PREFERRED", nil
}

// mysqlTLS returns the TLS configuration for a mode, or nil if TLS is disabled.
func mysqlTLS(a address, mode string) (*tls.Config, error) {
	authority := a.options["ssl-ca"]
	certificate := a.options["ssl-cert"]
	key := a.options["ssl-key"]
	hasClientCertificate := certificate != "" || key != ""

	cfg := &tls.Config{ServerName: a.hosts[0], InsecureSkipVerify: mode != "VERIFY_IDENTITY"}
	switch mode {
	case "DISABLED":
		if authority != "" || hasClientCertificate {
			return nil, ignoresCertificates(mode)
		}
		return nil, nil
	case "PREFERRED", "REQUIRED":
		if authority != "" {
			return nil, ignoresCertificates(mode)
		}
	case "VERIFY_CA":
		cfg.VerifyConnection = func(s tls.ConnectionState) error {
			return verifyChain(s.PeerCertificates, cfg.RootCAs)
		}
	case "VERIFY_IDENTITY":
	default:
		return nil, fault.Errorf(fault.ErrInvalid,
			"sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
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
	if hasClientCertificate {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "read ssl-cert and ssl-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

func ignoresCertificates(mode string) error {
	return fault.Errorf(fault.ErrInvalid,
		"sslMode %s would ignore the certificates; set it to VERIFY_CA or VERIFY_IDENTITY", mode)
}

// verifyChain checks who signed the server's certificate, but not which host it is for.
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

// mysqlFailure classifies an error by the number that MySQL or MariaDB gives it.
func mysqlFailure(err error) failure {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return networkFailure(err)
	}
	switch e.Number {
	case 1205, 1213:
		return busy
	case 1062:
		return duplicate
	case 1146:
		return noTable
	case 1049:
		return noDatabase
	case 1045, 1130, 1698:
		return badLogin
	case 1044, 1142, 1143:
		return denied
	case 1290, 1792, 1836:
		return readOnly
	case 1071, 1709:
		return longKey
	case 1267, 1366, 1406, 3854, 3988:
		return unfit
	case 1053, 1927, 3159, 4031:
		return broken
	}
	return other
}
