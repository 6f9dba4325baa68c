// Package glue keeps tables' pointers in AWS Glue, as Java's GlueCatalog does.
package glue

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/glue"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
)

const (
	endpointKey    = "glue.endpoint"
	idKey          = "glue.id"
	skipArchiveKey = "glue.skip-archive"
	anyNameKey     = "glue.skip-name-validation"
)

const requestTimeout = 30 * time.Second

type registry struct {
	name                 string
	client               *glue.Client
	id                   *string // nil for the account's own catalog
	where                string  // the endpoint or the region, for errors
	skipArchive, anyName bool

	keys     atomic.Pointer[aws.Credentials] // the latest, to keep them out of errors
	altering sync.Mutex                      // for databases, which have no conditional update
}

// Open connects to Glue, and makes sure that it answers.
func Open(ctx context.Context, name string, p *props.Set) (catalog.Registry, error) {
	r := &registry{name: cmp.Or(name, catalog.DefaultName), id: optional(p.Get(idKey))}
	var errArchive, errName error
	r.skipArchive, errArchive = flag(p, skipArchiveKey, true)
	r.anyName, errName = flag(p, anyNameKey, false)
	if err := cmp.Or(errArchive, errName); err != nil {
		return nil, err
	}
	if err := r.connect(ctx, p); err != nil {
		return nil, err
	}
	_, err := r.client.GetDatabases(ctx, &glue.GetDatabasesInput{CatalogId: r.id, MaxResults: aws.Int32(1)}, impatient)
	if err != nil {
		return nil, r.explain(err, "list the databases")
	}
	return r, nil
}

func flag(p *props.Set, key string, def bool) (bool, error) {
	if value := p.Get(key); value != "" {
		return setting.Bool(map[string]string{key: value}, key, def)
	}
	return def, nil
}

func (r *registry) connect(ctx context.Context, p *props.Set) error {
	endpoint := p.Get(endpointKey)
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "") {
		return fault.Errorf(fault.ErrInvalid, "%s must be a URL such as https://glue.us-east-1.amazonaws.com, with no user or query", endpointKey)
	}
	settings, err := awsconfig.Read(p, "glue.")
	if err != nil {
		return err
	}
	cfg, err := settings.Load(ctx, config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)))
	if err != nil {
		return err
	}
	if cfg.Region == "" {
		return fault.Errorf(fault.ErrInvalid, "Glue needs a region; set the catalog property client.region, or AWS_REGION")
	}
	r.client = glue.NewFromConfig(cfg, func(o *glue.Options) {
		o.BaseEndpoint = cmp.Or(optional(endpoint), o.BaseEndpoint)
		o.Retryer = retryer()
		o.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			keys, err := cfg.Credentials.Retrieve(ctx)
			if err == nil {
				r.keys.Store(&keys)
			}
			return keys, err
		})
	})
	r.where = "Glue in " + cfg.Region
	if endpoint != "" {
		r.where = "Glue at " + endpoint
	}
	return nil
}

// portableName is what Athena can query, and Java's catalog loads by default.
var portableName = regexp.MustCompile(`^[a-z0-9_]+$`)

func (r *registry) checkName(kind, name string) error {
	if err := hivetable.CheckCase(kind, name); err != nil || r.anyName || portableName.MatchString(name) {
		return err
	}
	return fault.Errorf(fault.ErrInvalid, "Spark could not load a %s named %q from Glue; use only a to z, digits and _, or set %s=true for all engines", kind, name, anyNameKey)
}

func (r *registry) Name() string { return r.name }
func (r *registry) File() string { return "" }
func (r *registry) Close() error { return nil }
