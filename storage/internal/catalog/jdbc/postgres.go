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
	// libpqOptions go to pgx as they are.
	libpqOptions = []string{
		"user", "password", "passfile", "host", "port", "options", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword",
		"sslsni", "sslnegotiation", "channel_binding", "require_auth", "target_session_attrs", "application_name", "search_path",
	}
	postgresOptions = append(slices.Clip(libpqOptions), "connect_timeout",
		"ssl", "currentSchema", "ApplicationName", "targetServerType", "connectTimeout", "socketTimeout")
)

// postgresBegin makes the commit durable even on a server that does not by default,
// and frees the row if we vanish. Both last only for the transaction, as poolers need.
const postgresBegin = `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

func openPostgres(rest string, java bool, p *props.Set) (*database, error) {
	a, err := parseAddress(rest, java, postgresOptions, p)
	if err != nil {
		return nil, err
	}
	settings, err1 := libpqSettings(a)
	dial, err2 := a.duration(time.Second, connectTimeout, "connectTimeout", "connect_timeout")
	timeout, err3 := a.duration(time.Second, statementTimeout, "socketTimeout")
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	d := &database{
		secrets: []string{a.options["password"], a.options["sslpassword"]},
		timeout: timeout, classify: postgresFailure, begin: postgresBegin, numbered: true,
		replica: `SELECT 1 WHERE current_setting('transaction_read_only') = 'on'`,
	}
	cfg, err := pgx.ParseConfig(settings)
	if err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "URI"
		}
		return nil, fault.Errorf(fault.ErrInvalid, "%s", redact.Secrets(err.Error(), d.secrets...))
	}
	// Prepared statements would not survive a pooler.
	cfg.ConnectTimeout = dial
	cfg.DefaultQueryExecMode = pgx.QueryExecModeExec
	d.secrets = append(d.secrets, cfg.Password)
	d.where = fmt.Sprintf("PostgreSQL database %q at %s", cmp.Or(cfg.Database, cfg.User), net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port))))
	d.DB = pool(stdlib.OpenDB(*cfg))
	return d, nil
}

// libpqSettings spells an address, and the options of Java's driver, as libpq's keywords.
func libpqSettings(a address) (string, error) {
	settings := map[string]string{
		"dbname": a.database, "host": strings.Join(a.hosts, ","),
		"search_path": a.options["currentSchema"], "application_name": cmp.Or(a.options["ApplicationName"], "sinter"),
	}
	if strings.Join(a.ports, "") != "" {
		settings["port"] = strings.Join(a.ports, ",")
	}
	verify, err := a.flag("ssl", false)
	if verify {
		settings["sslmode"] = "verify-full"
	}
	switch kind := a.options["targetServerType"]; {
	case kind == "primary", kind == "master", kind == "" && len(a.hosts) > 1:
		settings["target_session_attrs"] = "primary"
	case kind != "":
		err = fault.Errorf(fault.ErrInvalid, "targetServerType must be primary, since a replica may be behind")
	}
	for _, key := range libpqOptions {
		settings[key] = cmp.Or(a.options[key], settings[key])
	}
	var text strings.Builder
	for key, value := range settings {
		if value != "" {
			fmt.Fprintf(&text, "%s='%s' ", key, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value))
		}
	}
	return text.String(), err
}

var postgresFailures = map[string]failure{
	"40001": busy, "40P01": busy, "55P03": busy, "23505": duplicate, "42P01": noTable, "3D000": noDatabase,
	"28000": badLogin, "28P01": badLogin, "42501": denied, "25006": readOnly, "22001": unfit, "22021": unfit, "22P05": unfit,
	"57P01": broken, "57P02": broken, "57P05": broken, "25P03": broken,
}

func postgresFailure(err error) failure {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return postgresFailures[e.Code]
	}
	return networkFailure(err)
}
