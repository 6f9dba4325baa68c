package rest

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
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

// barred refuses the ways of reaching a table that Sinter does not have.
func (c *server) barred(a access) error {
	config := merge(c.shared, a.Config)
	hasKey := func(g stores.Grant) bool { return g.Properties["s3.access-key-id"] != "" }
	switch {
	case strings.EqualFold(config["scan-planning-mode"], "server"):
		return fault.Errorf(fault.ErrUnsupported, "the server lets clients read it only through its own scan planning, and Sinter must read the manifests")
	case strings.EqualFold(config[remoteSigningKey], "true") && !c.ownKeys && !slices.ContainsFunc(c.grants(a), hasKey):
		return fault.Errorf(fault.ErrUnsupported,
			"the server asks for remote signing, which Sinter lacks; have it vend credentials, or give Sinter S3 keys of its own and set %s=false", remoteSigningKey)
	}
	return nil
}

// grants puts a table's configuration over the catalog's. The stores put each storage credential over both.
func (c *server) grants(a access) []stores.Grant {
	grants := []stores.Grant{{Properties: merge(c.shared, a.Config)}}
	for _, credential := range a.Credentials {
		grants = append(grants, stores.Grant{Prefix: credential.Prefix, Properties: credential.Config})
	}
	return grants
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

// renewer asks for new credentials at the endpoint for that, if the server has
// one, and else through again, which repeats the request that brought the first.
func (c *server) renewer(id ident, first access, again func(context.Context, ident) (access, error)) func(context.Context) ([]stores.Grant, error) {
	return func(ctx context.Context) ([]stores.Grant, error) {
		var a access
		if slices.Contains(c.endpoints, loadCredentials) && c.do(ctx, &request{endpoint: loadCredentials, of: id, reply: &a}) == nil && len(a.Credentials) > 0 {
			// Files that no prefix matches were reached with the configuration's keys.
			a.Config = withoutKeys(first.Config)
			if len(a.Config) < len(first.Config) {
				a.Config = merge(a.Config, a.Credentials[0].Config)
			}
			return c.grants(a), nil
		}
		a, err := again(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("load table %s: %w", id.name(), err)
		}
		return c.grants(a), nil
	}
}

// reload sends no ETag, since "not modified" would bring no credentials.
func (c *server) reload(ctx context.Context, id ident) (a access, _ error) {
	err := c.do(ctx, &request{endpoint: loadTable, of: id, query: url.Values{"snapshots": {"refs"}}, reply: &a})
	return a, err
}
