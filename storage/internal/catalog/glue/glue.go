// Package glue keeps tables' pointers in AWS Glue, as Java's GlueCatalog does.
//
// Each table's entry in Glue has a VersionId, and an update can be made conditional
// on it. A commit reads the entry, checks its pointer, and updates it on that
// condition (table.go). Glue has no conditional delete and no rename, so drop.go and
// rename.go build those from the same update. retry.go keeps the AWS SDK from
// repeating a write that may have landed.
package glue

import (
	"cmp"
	"context"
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

// The catalog's properties, besides those that awsconfig reads.
const (
	endpointKey    = "glue.endpoint"
	idKey          = "glue.id"
	skipArchiveKey = "glue.skip-archive"
	anyNameKey     = "glue.skip-name-validation"
)

const requestTimeout = 30 * time.Second

// A registry is a catalog in Glue. It implements catalog.Registry.
type registry struct {
	name        string
	client      *glue.Client
	id          *string // the account that owns the catalog; nil for our own
	where       string  // the endpoint or the region, for errors
	skipArchive bool    // Glue is to keep no old versions of an entry
	anyName     bool    // names need not match portableName

	keys     atomic.Pointer[aws.Credentials] // the latest credentials, to keep them out of errors
	altering sync.Mutex                      // held while a database is changed, since that has no conditional update
}

// Open connects to Glue, and makes sure that it answers.
func Open(ctx context.Context, name string, p *props.Set) (catalog.Registry, error) {
	given := p.Pick(skipArchiveKey, anyNameKey)
	skipArchive, err := setting.Bool(given, skipArchiveKey, true)
	if err != nil {
		return nil, err
	}
	anyName, err := setting.Bool(given, anyNameKey, false)
	if err != nil {
		return nil, err
	}

	r := &registry{
		name:        cmp.Or(name, catalog.DefaultName),
		id:          optional(p.Get(idKey)),
		skipArchive: skipArchive,
		anyName:     anyName,
	}
	if err := r.connect(ctx, p); err != nil {
		return nil, err
	}

	probe := &glue.GetDatabasesInput{CatalogId: r.id, MaxResults: aws.Int32(1)}
	if _, err := r.client.GetDatabases(ctx, probe, fewAttempts); err != nil {
		return nil, r.explain(err, "list the databases")
	}
	return r, nil
}

// connect sets up the SDK's client. It sends no request.
func (r *registry) connect(ctx context.Context, p *props.Set) error {
	endpoint := p.Get(endpointKey)
	if endpoint != "" && !awsconfig.IsPlainURL(endpoint) {
		return fault.Errorf(fault.ErrInvalid,
			"%s must be a URL such as https://glue.us-east-1.amazonaws.com, with no user or query", endpointKey)
	}

	settings, err := awsconfig.Read(p, "glue.")
	if err != nil {
		return err
	}
	httpClient := awshttp.NewBuildableClient().WithTimeout(requestTimeout)
	cfg, err := settings.Load(ctx, config.WithHTTPClient(httpClient))
	if err != nil {
		return err
	}
	if cfg.Region == "" {
		return fault.Errorf(fault.ErrInvalid,
			"Glue needs a region; set the catalog property client.region, or AWS_REGION")
	}

	r.client = glue.NewFromConfig(cfg, func(o *glue.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.Retryer = newRetryer()
		o.Credentials = r.recordKeys(cfg.Credentials)
	})
	r.where = "Glue in " + cfg.Region
	if endpoint != "" {
		r.where = "Glue at " + endpoint
	}
	return nil
}

// recordKeys returns a provider that notes in r.keys what source provides.
func (r *registry) recordKeys(source aws.CredentialsProvider) aws.CredentialsProviderFunc {
	return func(ctx context.Context) (aws.Credentials, error) {
		keys, err := source.Retrieve(ctx)
		if err == nil {
			r.keys.Store(&keys)
		}
		return keys, err
	}
}

// portableName matches the names that Athena can query, and that Java's catalog loads by default.
var portableName = regexp.MustCompile(`^[a-z0-9_]+$`)

// checkName refuses a new name that other engines could not use. kind is "table" or "database".
func (r *registry) checkName(kind, name string) error {
	if err := hivetable.CheckCase(kind, name); err != nil {
		return err
	}
	if r.anyName || portableName.MatchString(name) {
		return nil
	}
	return fault.Errorf(fault.ErrInvalid,
		"Spark could not load a %s named %q from Glue; use only a to z, digits and _, or set %s=true for all engines",
		kind, name, anyNameKey)
}

// Name implements catalog.Directory.
func (r *registry) Name() string { return r.name }

// File implements catalog.Directory.
func (r *registry) File() string { return "" }

// Close implements catalog.Directory.
func (r *registry) Close() error { return nil }
