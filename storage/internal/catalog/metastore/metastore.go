// Package metastore keeps tables' pointers in a Hive Metastore, as Java's HiveCatalog does.
//
// The metastore is reached by Thrift, through a small pool of connections (pool.go). A
// commit takes the table's lock in the metastore (lock.go), reads the entry, checks its
// pointer, and writes the whole entry back (alter.go). A table may be set to do without
// locks, and then relies on the server to check the pointer. describe.go fills in the
// rest of an entry, which is there for Hive and its tools.
package metastore

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
)

// The catalog's properties. Java reads all but the first from its Hadoop configuration.
const (
	clientsKey      = "clients"
	timeoutKey      = "hive.metastore.client.socket.timeout"
	saslKey         = "hive.metastore.sasl.enabled"
	locksKey        = "iceberg.engine.hive.lock-enabled"
	lockTimeoutKey  = "iceberg.hive.lock-timeout-ms"
	heartbeatKey    = "iceberg.hive.lock-heartbeat-interval-ms"
	maxParameterKey = "iceberg.hive.table-property-max-size"
)

// A registry is a catalog in a Hive Metastore. It implements catalog.Registry.
type registry struct {
	name      string
	warehouse string
	pool      *pool

	locks             bool // whether commits take locks, unless a table says otherwise
	lockTimeout       time.Duration
	heartbeat         time.Duration
	maxParameterBytes int // the limit for a parameter that only describes a table

	conditional sync.Map   // the set of the servers' addresses that honour the condition of an alteration
	altering    sync.Mutex // held while a database is changed, since that has no conditional update
	created     sync.Map   // the time.Time at which we created a database, by its name
}

// Open connects to a metastore. uri is thrift://HOST:PORT, or several of those with
// commas between, of which the first that answers is used. New databases go in
// warehouse, or in the metastore's own warehouse if that is "".
func Open(ctx context.Context, uri, name, warehouse string, p *props.Set) (catalog.Registry, error) {
	addresses, err := parseURI(uri)
	if err != nil {
		return nil, err
	}
	r := &registry{
		name:      cmp.Or(name, catalog.DefaultName),
		warehouse: warehouse,
		pool:      &pool{addresses: addresses, user: userName()},
	}
	if err := r.configure(p); err != nil {
		return nil, err
	}

	if _, err := r.Namespaces(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// parseURI returns the addresses in a list of URIs. Its error does not quote them, since one may hold a password.
func parseURI(list string) ([]string, error) {
	const defaultPort = "9083"
	var addresses []string
	for uri := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || !isThriftAddress(u) {
			return nil, fault.Errorf(fault.ErrInvalid, "a Hive Metastore's URI is thrift://HOST:PORT, "+
				"with no user, path or query, or several of those with commas between")
		}
		addresses = append(addresses, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)))
	}
	return addresses, nil
}

func isThriftAddress(u *url.URL) bool {
	hasExtras := u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != ""
	return u.Scheme == "thrift" && u.Hostname() != "" && !hasExtras
}

// userName returns the name that Hadoop's clients would give.
func userName() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return "sinter"
}

// configure reads the catalog's properties, and reports all that are wrong.
func (r *registry) configure(p *props.Set) error {
	given := p.Pick(clientsKey, timeoutKey, saslKey, locksKey, lockTimeoutKey, heartbeatKey, maxParameterKey)
	sasl, errSASL := setting.Bool(given, saslKey, false)
	if sasl {
		return fault.Errorf(fault.ErrUnsupported,
			"%s is true, but %s; use a metastore port without them, or an Iceberg REST catalog in front of it",
			saslKey, onlyPlain)
	}

	clients, errClients := setting.Int(given, clientsKey, 4, 1)
	timeout, errTimeout := parseTimeout(cmp.Or(given[timeoutKey], "60"))
	locks, errLocks := setting.Bool(given, locksKey, true)
	lockTimeout, errLockTimeout := setting.Int(given, lockTimeoutKey, (3 * time.Minute).Milliseconds(), 0)
	heartbeat, errHeartbeat := setting.Int(given, heartbeatKey, (30 * time.Second).Milliseconds(), 1)
	maxParameter, errMaxParameter := setting.Int(given, maxParameterKey, 32672, 0)
	err := errors.Join(errSASL, errClients, errTimeout, errLocks, errLockTimeout, errHeartbeat, errMaxParameter)
	if err != nil {
		return err
	}

	r.pool.slots = make(chan struct{}, clients)
	r.pool.timeout = timeout
	r.locks = locks
	r.lockTimeout = setting.Millis(lockTimeout)
	r.heartbeat = setting.Millis(heartbeat)
	r.maxParameterBytes = int(maxParameter)
	return nil
}

// parseTimeout reads a duration, in which a bare number means seconds.
func parseTimeout(text string) (time.Duration, error) {
	withUnit := text
	if _, err := strconv.Atoi(text); err == nil {
		withUnit += "s"
	}
	timeout, err := time.ParseDuration(withUnit)
	if err != nil || timeout <= 0 {
		return 0, fault.Errorf(fault.ErrInvalid,
			"%s is %q; it must be a number of seconds above 0, or a time such as 90s", timeoutKey, text)
	}
	return timeout, nil
}

// Name implements catalog.Directory.
func (r *registry) Name() string { return r.name }

// File implements catalog.Directory.
func (r *registry) File() string { return "" }

// Close implements catalog.Directory.
func (r *registry) Close() error {
	r.pool.close()
	return nil
}
