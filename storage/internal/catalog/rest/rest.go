// Package rest is a client of Iceberg's REST catalog protocol.
//
// Unlike other catalogs, the server writes the metadata files. A commit sends it a
// list of updates, with requirements that must still hold. The protocol has no
// requirement that says "still at this version", so a few concurrent changes can slip
// in before a commit: see catalog.Server.
//
// A client (client.go) makes the HTTP requests, logs in (auth.go) and retries what is
// safe to retry. The server type builds catalog.Server on that. change.go makes the
// body of a commit, commit.go sends it, and outcome.go tells from the table whether a
// commit in doubt has landed. access.go handles the storage credentials that come with a table.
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
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores"
)

const (
	pageSizeKey      = "rest-page-size"
	remoteSigningKey = "s3.remote-signing-enabled"
	skipForbiddenKey = "rest.skip-forbidden"
)

// A server is a REST catalog. It implements catalog.Server.
type server struct {
	*client
	name   string
	stores *stores.Stores
	// shared are the server's properties for all tables, without the defaults that the user has overridden.
	shared map[string]string

	pageSize      int64 // 0 asks for no paging
	ownKeys       bool  // the user has turned remote signing off
	skipForbidden bool  // the user has said that tables which we may not read share no files

	tables   catalog.Cache[string, loaded] // by ident.key
	pointers *lru.Cache[string, pointer]   // by ident.key

	mu     sync.Mutex
	dotted map[string]namespace // the namespaces with a dot inside a level; nil until they have been listed
}

// Open connects to the catalog at uri. The warehouse is the server's name for one, if any.
func Open(ctx context.Context, uri, name, warehouse string, p *props.Set, s *stores.Stores) (catalog.Catalog, error) {
	own := p.Pick(pageSizeKey, remoteSigningKey, skipForbiddenKey, "prefix", "namespace-separator")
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

	tables := catalog.NewCache[string, loaded]()
	pointers, _ := lru.New[string, pointer](catalog.RememberedTables) // This fails only for a size below 1.
	c := &server{
		client:        client,
		name:          cmp.Or(name, catalog.DefaultName),
		stores:        s,
		ownKeys:       !signs,
		skipForbidden: skip,
		tables:        tables,
		pointers:      pointers,
	}
	if err := c.configure(ctx, warehouse, p, own); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// merge returns a new map, never nil, in which later layers override earlier ones.
func merge(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// configure fetches the server's configuration. The user's own properties win over
// the server's defaults, and the server's overrides win over both.
func (c *server) configure(ctx context.Context, warehouse string, p *props.Set, own map[string]string) error {
	var config struct {
		Defaults  map[string]string
		Overrides map[string]string
		Endpoints []string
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

	pageSize, err := setting.Int(all, pageSizeKey, 0, 1)
	if err != nil {
		return err
	}
	c.pageSize = pageSize
	return c.adopt(all, config.Endpoints)
}

// configError explains a failure of the first request, which is often a wrong URI or warehouse.
func configError(warehouse string, err error) error {
	refusals := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusForbidden}
	if !slices.Contains(refusals, status(err)) && !errors.Is(err, errGarbled) {
		return fmt.Errorf("connect to the catalog: %w", err)
	}

	advice := "give the warehouse if the server needs one"
	if warehouse != "" {
		advice = fmt.Sprintf("that the server has the warehouse %q", warehouse)
	}
	return fmt.Errorf("connect to the catalog: %w; check that the URI is the part before /v1/config, and %s",
		err, advice)
}

// adopt takes from the configuration what shapes later requests: their URL and their headers.
func (c *client) adopt(config map[string]string, endpoints []string) error {
	if uri := config["uri"]; uri != "" {
		baseURL, err := parseURI("the URI that the server's configuration gives", uri)
		if err != nil {
			return err
		}
		if strings.HasPrefix(c.baseURL, "https:") && !strings.HasPrefix(baseURL, "https:") {
			return fault.Errorf(fault.ErrRefused, "the server's configuration sends its clients on to %s, "+
				"which would show the credentials to the network; mend the server's base URI", baseURL)
		}
		c.baseURL = baseURL
	}

	// Servers give the prefix ready for a URL, some with slashes and some with escapes.
	for part := range strings.SplitSeq(config["prefix"], "/") {
		if part != "" {
			c.prefix += "/" + escape(unescape(part))
		}
	}
	c.separator = cmp.Or(config["namespace-separator"], c.separator)

	for key, value := range config {
		name, ok := strings.CutPrefix(key, "header.")
		if !ok {
			continue
		}
		if err := c.setHeader(name, value); err != nil {
			return err
		}
	}
	c.endpoints = endpoints
	return nil
}

// Name implements catalog.Directory.
func (c *server) Name() string { return c.name }

// File implements catalog.Directory.
func (c *server) File() string { return "" }

// IsNessie implements catalog.Server.
func (c *server) IsNessie() bool {
	return strings.EqualFold(c.shared["nessie.is-nessie-catalog"], "true")
}

// TakesCommits implements catalog.Server.
func (c *server) TakesCommits() bool { return c.offers(updateTable) }

// Owns implements catalog.Server. It knows Amazon S3 Tables, which gives each table a
// bucket under a name that no other bucket can have.
func (c *server) Owns(location string) bool {
	s := c.auth.signer
	isAWS := s != nil && (s.service == "s3tables" || s.service == "glue")
	return isAWS && strings.HasSuffix(fileio.Parse(location).Authority, "--table-s3")
}

// Close implements catalog.Directory.
func (c *server) Close() error {
	c.http.CloseIdleConnections()
	return nil
}
