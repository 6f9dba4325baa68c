package jdbc

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/redact"
	"github.com/sinter/sinter/storage/internal/props"
)

var (
	// libpqOptions are the options of PostgreSQL's own client library that go to the driver as they are.
	libpqOptions = []string{
		"user", "password", "passfile", "host", "port", "options",
		"sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslsni", "sslnegotiation",
		"channel_binding", "require_auth", "target_session_attrs", "application_name", "search_path",
	}
	// postgresOptions adds the options that are translated, most of them from Java's driver.
	postgresOptions = slices.Concat(libpqOptions, []string{
		"connect_timeout", "ssl", "currentSchema", "ApplicationName", "targetServerType",
		"connectTimeout", "socketTimeout",
	})
)

// postgresBegin starts a transaction that is durable even on a server whose commits are
// not by default, and that frees its row if we vanish. Both settings last only for the
// transaction, because a connection pooler may give the connection to another client.
const postgresBegin = `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

func openPostgres(rest string, java bool, p *props.Set) (*database, error) {
	a, err := parseAddress(rest, java, postgresOptions, p)
	if err != nil {
		return nil, err
	}
	settings, errSettings := libpqSettings(a)
	dialTimeout, errDial := a.duration(time.Second, connectTimeout, "connectTimeout", "connect_timeout")
	timeout, errTimeout := a.duration(time.Second, statementTimeout, "socketTimeout")
	if err := errors.Join(errSettings, errDial, errTimeout); err != nil {
		return nil, err
	}

	secrets := []string{a.options["password"], a.options["sslpassword"]}
	cfg, err := pgx.ParseConfig(settings)
	if err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "URI" // The error would quote the settings, which the user never wrote.
		}
		return nil, fault.Errorf(fault.ErrInvalid, "%s", redact.Secrets(err.Error(), secrets...))
	}
	cfg.ConnectTimeout = dialTimeout
	cfg.DefaultQueryExecMode = pgx.QueryExecModeExec // Prepared statements would not survive a pooler.

	server := net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))
	return &database{
		DB:       limitPool(stdlib.OpenDB(*cfg)),
		where:    fmt.Sprintf("PostgreSQL database %q at %s", cmp.Or(cfg.Database, cfg.User), server),
		secrets:  append(secrets, cfg.Password), // That may come from a file or the environment.
		timeout:  timeout,
		classify: postgresFailure,
		begin:    postgresBegin,
		numbered: true,
		replica:  `SELECT 1 WHERE current_setting('transaction_read_only') = 'on'`,
	}, nil
}

// libpqSettings writes an address, with the options of Java's driver, as libpq's list of KEY='VALUE'.
func libpqSettings(a address) (string, error) {
	settings := map[string]string{
		"dbname":           a.database,
		"host":             strings.Join(a.hosts, ","),
		"search_path":      a.options["currentSchema"],
		"application_name": cmp.Or(a.options["ApplicationName"], "sinter"),
	}
	if strings.Join(a.ports, "") != "" {
		settings["port"] = strings.Join(a.ports, ",")
	}

	switch a.options["targetServerType"] {
	case "primary", "master":
		settings["target_session_attrs"] = "primary"
	case "":
		if len(a.hosts) > 1 {
			settings["target_session_attrs"] = "primary"
		}
	default:
		return "", fault.Errorf(fault.ErrInvalid, "targetServerType must be primary, since a replica may be behind")
	}

	verify, err := a.flag("ssl", false)
	if err != nil {
		return "", err
	}
	if verify {
		settings["sslmode"] = "verify-full"
	}

	for _, key := range libpqOptions {
		settings[key] = cmp.Or(a.options[key], settings[key])
	}

	var text strings.Builder
	escaper := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for key, value := range settings {
		if value != "" {
			fmt.Fprintf(&text, "%s='%s' ", key, escaper.Replace(value))
		}
	}
	return text.String(), nil
}

// postgresFailure classifies an error by its SQLSTATE code.
func postgresFailure(err error) failure {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return networkFailure(err)
	}
	switch e.Code {
	case "40001", "40P01", "55P03":
		return busy
	case "23505":
		return duplicate
	case "42P01":
		return noTable
	case "3D000":
		return noDatabase
	case "28000", "28P01":
		return badLogin
	case "42501":
		return denied
	case "25006":
		return readOnly
	case "22001", "22021", "22P05":
		return unfit
	case "57P01", "57P02", "57P05", "25P03":
		return broken
	}
	return other
}
