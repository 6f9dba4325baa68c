// Package metastore keeps tables' pointers in a Hive Metastore, as Java's HiveCatalog does.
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
	clientsKey     = "clients"
	timeoutKey     = "hive.metastore.client.socket.timeout"
	saslKey        = "hive.metastore.sasl.enabled"
	locksKey       = "iceberg.engine.hive.lock-enabled"
	lockTimeoutKey = "iceberg.hive.lock-timeout-ms"
	heartbeatKey   = "iceberg.hive.lock-heartbeat-interval-ms"
	longestKey     = "iceberg.hive.table-property-max-size"
)

type registry struct {
	name      string
	warehouse string
	pool      *pool

	locks                  bool // unless a table says otherwise
	lockTimeout, heartbeat time.Duration
	longest                int // bytes of a parameter that only describes a table

	conditional sync.Map   // has the addresses of the servers that honour the condition of an alteration
	altering    sync.Mutex // for databases, which have no conditional update
	created     sync.Map   // the name of a database to the time.Time when we created it
}

// Open connects to the first server that answers, of thrift://HOST:PORT[,thrift://HOST:PORT...].
// New databases go in the warehouse, or with "" in the metastore's own.
func Open(ctx context.Context, uri, name, warehouse string, p *props.Set) (catalog.Registry, error) {
	addresses, err := parseURI(uri)
	if err != nil {
		return nil, err
	}
	r := &registry{name: cmp.Or(name, catalog.DefaultName), warehouse: warehouse, pool: &pool{addresses: addresses, user: userName()}}
	if err := r.configure(p); err != nil {
		return nil, err
	}
	if _, err := r.Namespaces(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func parseURI(list string) (addresses []string, _ error) {
	for uri := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || u.Scheme != "thrift" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
			// The URI is left out, since it may hold a password.
			return nil, fault.Errorf(fault.ErrInvalid, "a Hive Metastore's URI is thrift://HOST:PORT, with no user, path or query, or several of those with commas between")
		}
		addresses = append(addresses, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9083")))
	}
	return addresses, nil
}

// userName is the name that Hadoop's clients would give.
func userName() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return "sinter"
}

func (r *registry) configure(p *props.Set) error {
	given := map[string]string{}
	for _, key := range []string{clientsKey, timeoutKey, saslKey, locksKey, lockTimeoutKey, heartbeatKey, longestKey} {
		if value := p.Get(key); value != "" {
			given[key] = value
		}
	}
	sasl, err1 := setting.Bool(given, saslKey, false)
	if sasl {
		return fault.Errorf(fault.ErrUnsupported, "%s is true, but %s; use a metastore port without them, or an Iceberg REST catalog in front of it", saslKey, onlyPlain)
	}
	clients, err2 := setting.Int(given, clientsKey, 4, 1)
	timeout, err3 := parseTimeout(cmp.Or(given[timeoutKey], "60"))
	locks, err4 := setting.Bool(given, locksKey, true)
	lockTimeout, err5 := setting.Int(given, lockTimeoutKey, (3 * time.Minute).Milliseconds(), 0)
	heartbeat, err6 := setting.Int(given, heartbeatKey, (30 * time.Second).Milliseconds(), 1)
	longest, err7 := setting.Int(given, longestKey, 32672, 0)
	r.pool.slots = make(chan struct{}, clients)
	r.pool.timeout = timeout
	r.locks = locks
	r.lockTimeout = setting.Millis(lockTimeout)
	r.heartbeat = setting.Millis(heartbeat)
	r.longest = int(longest)
	return errors.Join(err1, err2, err3, err4, err5, err6, err7)
}

func parseTimeout(text string) (time.Duration, error) {
	spelled := text
	if _, err := strconv.Atoi(text); err == nil {
		spelled += "s"
	}
	timeout, err := time.ParseDuration(spelled)
	if err != nil || timeout <= 0 {
		return 0, fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a number of seconds above 0, or a time such as 90s", timeoutKey, text)
	}
	return timeout, nil
}

func (r *registry) Name() string { return r.name }
func (r *registry) File() string { return "" }

func (r *registry) Close() error {
	r.pool.close()
	return nil
}
