package rest

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores"
)

// An access is what a server says about reaching a table's files.
type access struct {
	Config      map[string]string
	Credentials []struct {
		Prefix string
		Config map[string]string
	} `json:"storage-credentials"`
}

// An accessLoader gets a table's access afresh.
type accessLoader func(context.Context, ident) (access, error)

// checkAccess refuses the ways of reaching a table that Sinter does not have: scans
// that the server plans, and S3 requests that the server signs.
func (c *server) checkAccess(a access) error {
	config := merge(c.shared, a.Config)
	if strings.EqualFold(config["scan-planning-mode"], "server") {
		return fault.Errorf(fault.ErrUnsupported,
			"the server lets clients read it only through its own scan planning, and Sinter must read the manifests")
	}

	wantsSigning := strings.EqualFold(config[remoteSigningKey], "true") && !c.ownKeys
	hasKey := func(g stores.Grant) bool { return g.Properties["s3.access-key-id"] != "" }
	if wantsSigning && !slices.ContainsFunc(c.grants(a), hasKey) {
		return fault.Errorf(fault.ErrUnsupported, "the server asks for remote signing, which Sinter lacks; "+
			"have it vend credentials, or give Sinter S3 keys of its own and set %s=false", remoteSigningKey)
	}
	return nil
}

// files returns the FS that reaches a table's files by an access, and renews its credentials.
func (c *server) files(id ident, first access, again accessLoader) fileio.FS {
	renew := func(ctx context.Context) ([]stores.Grant, error) {
		if a, ok := c.fetchCredentials(ctx, id, first); ok {
			return c.grants(a), nil
		}
		a, err := again(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("load table %s: %w", id.name(), err)
		}
		return c.grants(a), nil
	}
	return c.stores.With(c.grants(first), renew)
}

// grants lays a table's configuration over the catalog's. The stores then lay each
// storage credential over both.
func (c *server) grants(a access) []stores.Grant {
	grants := []stores.Grant{{Properties: merge(c.shared, a.Config)}}
	for _, credential := range a.Credentials {
		grants = append(grants, stores.Grant{Prefix: credential.Prefix, Properties: credential.Config})
	}
	return grants
}

// fetchCredentials returns the access first with new credentials, from the server's
// endpoint for them. It reports false if there is no such endpoint, or it gives none.
func (c *server) fetchCredentials(ctx context.Context, id ident, first access) (access, bool) {
	if !slices.Contains(c.endpoints, loadCredentials) {
		return access{}, false
	}
	var a access
	err := c.do(ctx, &request{endpoint: loadCredentials, of: id, reply: &a})
	if err != nil || len(a.Credentials) == 0 {
		return access{}, false
	}

	a.Config = withoutKeys(first.Config)
	if len(a.Config) < len(first.Config) {
		// The configuration had keys for the files that no prefix matches, and those need new ones too.
		a.Config = merge(a.Config, a.Credentials[0].Config)
	}
	return a, true
}

// withoutKeys leaves out credentials and their expiry, which must not mix with newer ones.
func withoutKeys(config map[string]string) map[string]string {
	config = maps.Clone(config)
	maps.DeleteFunc(config, func(key, _ string) bool {
		if strings.Contains(key, ".tags.") {
			return false // A tag may have any name, such as "expired".
		}
		return strings.Contains(key, "access-key") || strings.Contains(key, "token") || strings.Contains(key, "expir")
	})
	return config
}

// reloadAccess loads a table for its credentials. It sends no ETag, since the
// answer "not modified" would bring none.
func (c *server) reloadAccess(ctx context.Context, id ident) (access, error) {
	var a access
	err := c.do(ctx, &request{endpoint: loadTable, of: id, query: fewSnapshots(), reply: &a})
	return a, err
}

// fewSnapshots returns the query that loads a table with only the snapshots that a branch or a tag names.
func fewSnapshots() url.Values { return url.Values{"snapshots": {"refs"}} }
