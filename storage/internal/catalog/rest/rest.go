// Package rest is a client of Iceberg's REST catalog protocol.
//
// The server writes the metadata files. A commit sends it updates with every
// requirement that the protocol has, which is less than "still at this version":
// docs/architecture.md says what that leaves open, and who covers it.
package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores"
)

const (
	pageSizeKey      = "rest-page-size"
	remoteSigningKey = "s3.remote-signing-enabled"
	skipForbiddenKey = "rest.skip-forbidden"

	cachedTables = 64
)

type server struct {
	*client
	name   string
	stores *stores.Stores
	// shared are the server's properties for all tables, but for defaults that the user has set.
	shared map[string]string

	pageSize      int64
	ownKeys       bool // the user has turned remote signing off
	skipForbidden bool

	tables   *lru.Cache[string, loaded] // by ident.key
	pointers *lru.Cache[string, pointer]

	mu     sync.Mutex
	dotted map[string]namespace // those with a dot inside a level; nil until they were listed
}

// Open connects to the catalog at uri. The warehouse is the server's name for one, if any.
func Open(ctx context.Context, uri, name, warehouse string, p *props.Set, s *stores.Stores) (catalog.Catalog, error) {
	own := pick(p, pageSizeKey, remoteSigningKey, skipForbiddenKey, "prefix", "namespace-separator")
	signs, errSigns := setting.Bool(own, remoteSigningKey, true)
	skip, errSkip := setting.Bool(own, skipForbiddenKey, false)
	_, errSize := setting.Int(own, pageSizeKey, 0, 1)
	if err := errors.Join(errSigns, errSkip, errSize); err != nil {
		return nil, err
	}
	client, err := newClient(ctx, uri, p)
	if err != nil {
		return nil, err
	}
	c := &server{client: client, name: cmp.Or(name, catalog.DefaultName), stores: s, ownKeys: !signs, skipForbidden: skip}
	// These fail only for a size below 1.
	c.tables, _ = lru.New[string, loaded](cachedTables)
	c.pointers, _ = lru.New[string, pointer](catalog.RememberedTables)
	if err := c.configure(ctx, warehouse, p, own); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// pick returns those of the keys that are set.
func pick(p *props.Set, keys ...string) map[string]string {
	set := map[string]string{}
	for _, key := range keys {
		if value := p.Get(key); value != "" {
			set[key] = value
		}
	}
	return set
}

func merge(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// configure puts the server's defaults under the user's properties, and its overrides over them.
func (c *server) configure(ctx context.Context, warehouse string, p *props.Set, own map[string]string) error {
	var config struct {
		Defaults, Overrides map[string]string
		Endpoints           []string
	}
	r := request{endpoint: getConfig, reply: &config, query: url.Values{}}
	if warehouse != "" {
		r.query.Set("warehouse", warehouse)
	}
	if err := c.do(ctx, &r); err != nil {
		return configError(warehouse, err)
	}
	maps.DeleteFunc(config.Defaults, func(key, _ string) bool { return p.Has(key) })
	c.shared = merge(config.Defaults, config.Overrides)
	all := merge(config.Defaults, own, config.Overrides)
	var err error
	if c.pageSize, err = setting.Int(all, pageSizeKey, 0, 1); err != nil {
		return err
	}
	return c.adopt(all, config.Endpoints)
}

func configError(warehouse string, err error) error {
	switch code := status(err); {
	case code != http.StatusBadRequest && code != http.StatusNotFound && code != http.StatusForbidden && !errors.Is(err, errGarbled):
		return fmt.Errorf("connect to the catalog: %w", err)
	case warehouse == "":
		return fmt.Errorf("connect to the catalog: %w; check that the URI is the part before /v1/config, and give the warehouse if the server needs one", err)
	}
	return fmt.Errorf("connect to the catalog: %w; check that the URI is the part before /v1/config, and that the server has the warehouse %q", err, warehouse)
}

// adopt takes from the configuration what shapes later requests.
func (c *client) adopt(config map[string]string, endpoints []string) error {
	if uri := config["uri"]; uri != "" {
		base, err := parseURI("the URI that the server's configuration gives", uri)
		if err != nil {
			return err
		}
		if strings.HasPrefix(c.base, "https:") && !strings.HasPrefix(base, "https:") {
			return fault.Errorf(fault.ErrRefused, "the server's configuration sends its clients on to %s, which would show the credentials to the network; mend the server's base URI", base)
		}
		c.base = base
	}
	// Servers give the prefix ready for a URL, some with slashes and some with escapes.
	for part := range strings.SplitSeq(config["prefix"], "/") {
		if part != "" {
			c.prefix += "/" + escape(unescape(part))
		}
	}
	c.separator = cmp.Or(config["namespace-separator"], c.separator)
	for key, value := range config {
		if name, ok := strings.CutPrefix(key, "header."); ok {
			if err := c.setHeader(name, value); err != nil {
				return err
			}
		}
	}
	c.endpoints = endpoints
	return nil
}

func (c *server) Name() string { return c.name }

func (c *server) File() string { return "" }

// IsNessie implements catalog.Server.
func (c *server) IsNessie() bool {
	return strings.EqualFold(c.shared["nessie.is-nessie-catalog"], "true")
}

// TakesCommits implements catalog.Server. A server that lists no endpoints has all the usual ones.
func (c *server) TakesCommits() bool {
	return len(c.endpoints) == 0 || slices.Contains(c.endpoints, updateTable)
}

func (c *server) Close() error {
	c.http.CloseIdleConnections()
	return nil
}
