// Package cloud is object.Bucket for GCS and Azure.
//
// iceberg-go's back ends turn properties into each maker's client, which is then
// used directly. The layer between them renames keys that have a "%" on Azure, and
// reports a denial, a missing bucket and an unknown host as a missing file.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"regexp"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/redact"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A driver is a maker's client for one bucket. It makes its own retries.
type driver interface {
	// get returns length bytes or what there is of them, or all with -1, and the object's size.
	get(ctx context.Context, key string, offset, length int64) (_ io.ReadCloser, size int64, _ error)
	// put fails with status 412 or 409 if ifAbsent and the key is taken.
	put(ctx context.Context, key string, body io.Reader, size int64, ifAbsent bool) error
	delete(ctx context.Context, key string) error
	list(ctx context.Context, prefix string) ([]fileio.Info, error)
	// status returns that of a failed request or 0, and whether the bucket is there and lacks the key.
	status(ctx context.Context, err error) (_ int, noKey bool)
}

// A Store is the user's properties and the clients made so far. It is safe for concurrent use.
type Store struct {
	properties map[string]string
	drivers    *lru.Cache[string, driver]
}

// New reads the properties.
func New(p *props.Set) (*Store, error) {
	properties := map[string]string{}
	for _, key := range []string{
		icebergio.GCSEndpoint, icebergio.GCSServiceHost, icebergio.GCSKeyPath, icebergio.GCSJSONKey, icebergio.GCSCredType,
		icebergio.GCSUseJSONAPI, icebergio.GCSOAuthToken, icebergio.GCSOAuthExpiresAt, icebergio.GCSNoAuth,
		icebergio.ADLSSharedKeyAccountName, icebergio.ADLSSharedKeyAccountKey, icebergio.ADLSEndpoint, icebergio.ADLSProtocol,
		icebergio.ADLSManagedIdentityEnabled, icebergio.ADLSClientID,
	} {
		if value := p.Get(key); value != "" {
			properties[key] = value
		}
	}
	for _, prefix := range []string{icebergio.ADLSSasTokenPrefix, icebergio.ADLSConnectionStringPrefix} {
		for account, value := range p.Under(prefix) {
			properties[prefix+account] = value
		}
	}
	for _, key := range []string{icebergio.GCSUseJSONAPI, icebergio.GCSNoAuth, icebergio.ADLSManagedIdentityEnabled} {
		if value, ok := properties[key]; ok && value != "true" && value != "false" {
			return nil, fault.Errorf(fault.ErrInvalid, "%s is %q; give true or false", key, value)
		}
	}
	drivers, err := lru.New[string, driver](64)
	return &Store{properties: properties, drivers: drivers}, err
}

// Bucket returns the bucket at a root such as gs://name/ or abfss://container@account.dfs.core.windows.net/.
func (s *Store) Bucket(root string, lease object.Lease) object.Bucket {
	return &bucket{store: s, root: root, lease: lease}
}

func (s *Store) driver(ctx context.Context, root string, properties map[string]string) (driver, error) {
	id := fmt.Sprintf("%s %q", root, properties)
	if d, ok := s.drivers.Get(id); ok {
		return d, nil
	}
	properties, err := forClient(root, properties)
	if err != nil {
		return nil, err
	}
	// The client keeps its context for fetching tokens.
	opened, err := icebergio.LoadFS(context.WithoutCancel(ctx), properties, root)
	if err != nil {
		return nil, err
	}
	files, ok := opened.(*blobfs.FileIO)
	if !ok {
		return nil, fmt.Errorf("iceberg-go's back end is a %T", opened)
	}
	d, ok := newGCS(files, root)
	if !ok {
		d, ok = newAzure(files)
	}
	if !ok {
		return nil, errors.New("iceberg-go's back end has no client that Sinter knows")
	}
	s.drivers.Add(id, d)
	return d, nil
}

// forClient returns the properties as iceberg-go needs them for a bucket.
func forClient(root string, properties map[string]string) (map[string]string, error) {
	if fileio.Parse(root).Scheme == "gs" {
		return forGCS(properties), nil
	}
	return forAzure(root, properties)
}

// forGCS adds the API's path to a GCS host, which Java's property leaves out.
func forGCS(properties map[string]string) map[string]string {
	properties = maps.Clone(properties)
	if host := properties[icebergio.GCSServiceHost]; host != "" && !strings.Contains(host, "/storage/") {
		properties[icebergio.GCSServiceHost] = strings.TrimSuffix(host, "/") + "/storage/v1/"
	}
	return properties
}

// call runs attempt, and once more with a newer grant if the store refuses the one in force.
func (b *bucket) call(ctx context.Context, verb, key string, attempt func(driver) error) error {
	for refused := (*object.Grant)(nil); ; {
		grant, err := b.lease(ctx, refused)
		if err != nil {
			return err
		}
		properties := maps.Clone(b.store.properties)
		maps.Copy(properties, grant.Properties)
		status := 0
		noKey := false
		d, err := b.store.driver(ctx, b.root, properties)
		if err == nil {
			if err = attempt(d); err == nil {
				return nil
			}
			status, noKey = d.status(ctx, err)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fault.ErrRefused):
			return fmt.Errorf("cannot %s %s%s: %w", verb, b.root, key, err)
		case noKey:
			return object.Missing(b.root + key)
		case refused == nil && (status == http.StatusUnauthorized || status == http.StatusForbidden):
			refused = grant
		default:
			return explain(status, fmt.Sprintf("cannot %s %s%s", verb, b.root, key), describe(err, properties))
		}
	}
}

var errBadRange = errors.New("range not satisfiable")

func explain(status int, what, said string) error {
	switch status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%s: the credentials are wrong or have expired (%s)", what, said)
	case http.StatusForbidden:
		return fault.Errorf(fs.ErrPermission, "%s: permission is denied; check the credentials, and that they may read, write, delete and list there (%s)", what, said)
	case http.StatusNotFound:
		return fmt.Errorf("%s: there is no such bucket or container; check its name and the endpoint (%s)", what, said)
	case http.StatusRequestedRangeNotSatisfiable:
		return fmt.Errorf("%s: %w", what, errBadRange)
	case http.StatusPreconditionFailed, http.StatusConflict:
		return fault.Errorf(errCondition, "%s: %s", what, said)
	}
	return fmt.Errorf("%s; check the endpoint and the credentials (%s)", what, said)
}

var (
	errCondition = errors.New("precondition failed")
	secretKey    = regexp.MustCompile(`token(\.|$)|key$|connection-string`)
	// secretPart matches what is secret by itself in a SAS token or a connection string.
	secretPart = regexp.MustCompile(`\b(?:sig|AccountKey)=([^&;]+)`)
	urlQuery   = regexp.MustCompile(`\?[^\s"]+`)
)

// describe returns an error's text without the secrets among the properties. It
// also drops the queries of URLs, where Azure's signatures are.
func describe(err error, properties map[string]string) string {
	var secrets []string
	for key, value := range properties {
		if !secretKey.MatchString(key) {
			continue
		}
		secrets = append(secrets, value)
		for _, match := range secretPart.FindAllStringSubmatch(value, -1) {
			secrets = append(secrets, match[1])
		}
	}
	text := redact.Secrets(cmp.Or(azureCode(err), err.Error()), secrets...)
	return urlQuery.ReplaceAllString(text, "")
}
