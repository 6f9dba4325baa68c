// Package s3 is object.Bucket for Amazon S3 and the stores that speak its protocol.
package s3

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

const (
	connectTimeout = 10 * time.Second
	// A connection that moves no byte for stallTimeout is given up.
	stallTimeout = time.Minute
	// maxIdle is above what read-ahead keeps busy, or connections would be made for each request.
	maxIdle = 256
)

// A Store is the user's settings, and the connections that all buckets share. It is safe for concurrent use.
type Store struct {
	settings   settings
	aws        awsconfig.Settings
	stagingDir string

	mu      sync.Mutex
	session *session // nil until it is needed

	regions  sync.Map // by bucket, as the store has corrected them
	answered sync.Map // the endpoints that have been reached
}

// A session is what the environment adds to the settings.
type session struct {
	client      *s3.Client
	transport   *http.Transport
	credentials aws.CredentialsProvider
	// endpoint and region may be empty.
	endpoint, region string
}

// New reads the properties.
func New(p *props.Set) (*Store, error) {
	own, errOwn := defaults.with(p)
	shared, errShared := awsconfig.Read(p, "s3.")
	return &Store{settings: own, aws: shared, stagingDir: p.Get("s3.staging-dir")}, cmp.Or(errOwn, errShared)
}

// Close drops the idle connections.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.transport.CloseIdleConnections()
	}
}

func (s *Store) connect(ctx context.Context) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		return s.session, nil
	}
	cfg, err := s.aws.Load(ctx)
	if err != nil {
		return nil, err
	}
	transport := newTransport(cfg)
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		// bucket.call retries, since it also covers bodies and credentials, and has no quota to run out of.
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
		// Many of S3's kin reject the checksums that the SDK would add, or store them as data.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1 // "Expect: 100-continue" costs a round trip.
	})
	s.session = &session{client: client, transport: transport, credentials: cfg.Credentials, endpoint: aws.ToString(client.Options().BaseEndpoint), region: cfg.Region}
	return s.session, nil
}

// newTransport keeps the proxy and the certificates that the environment names.
func newTransport(cfg aws.Config) *http.Transport {
	builder, ok := cfg.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		builder = awshttp.NewBuildableClient()
	}
	t := builder.GetTransport()
	t.MaxIdleConns = maxIdle
	t.MaxIdleConnsPerHost = maxIdle
	t.MaxConnsPerHost = 0
	t.IdleConnTimeout = stallTimeout / 4
	t.DisableCompression = true
	t.WriteBufferSize = 32 << 10
	// HTTP/2 would put all ranges and parts on one connection.
	t.ForceAttemptHTTP2 = false
	t.TLSNextProto = nil
	t.TLSClientConfig.NextProtos = nil
	dialer := net.Dialer{Timeout: connectTimeout}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watched{conn}, nil
	}
	return t
}

// A watched connection fails when it stalls, however long a transfer that moves may take.
type watched struct{ net.Conn }

func (c watched) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // It fails only where the read will.
	return c.Conn.Read(p)
}

func (c watched) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // It fails only where the write will.
	return c.Conn.Write(p)
}

// A bucket is made for each file, and is cheap.
type bucket struct {
	settings
	store   *Store
	session *session
	lease   object.Lease
	root    string // such as s3a://name/
	name    *string
}

// Bucket returns the bucket at a root such as s3://name/.
func (s *Store) Bucket(ctx context.Context, root string, lease object.Lease) (object.Bucket, error) {
	_, name, _ := strings.Cut(strings.TrimSuffix(root, "/"), "://")
	b := &bucket{settings: s.settings, store: s, lease: lease, root: root, name: &name}
	grant, err := lease(ctx, nil)
	if err != nil {
		return nil, err
	}
	if len(grant.Properties) > 0 {
		if b.settings, err = b.with(props.New(grant.Properties)); err != nil {
			return nil, fmt.Errorf("the catalog's settings for %s: %w", root, err)
		}
	}
	if b.session, err = s.connect(ctx); err != nil {
		return nil, err
	}
	if b.endpoint == "" && b.session.endpoint != "" {
		b.endpoint = b.session.endpoint
		if err := checkEndpoint("the endpoint in AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the AWS profile", b.endpoint); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// host returns that of the endpoint, or "" for AWS's own.
func (b *bucket) host() string {
	u, err := url.Parse(b.endpoint)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// usesPaths is true by default for a custom endpoint, which seldom has a name for each bucket.
func (b *bucket) usesPaths() bool {
	return *cmp.Or(b.pathStyle, new(b.endpoint != "" && !strings.HasSuffix(b.host(), ".amazonaws.com")))
}

// followsRegion reports whether the store may say which region to sign for.
func (b *bucket) followsRegion() bool { return b.region == "" || b.crossRegion }

func (b *bucket) signingRegion() string {
	if region, ok := b.store.regions.Load(b.endpoint + b.root); ok && b.followsRegion() {
		return region.(string)
	}
	if strings.HasSuffix(b.host(), ".r2.cloudflarestorage.com") {
		return cmp.Or(b.region, "auto") // The environment's region is one of AWS's.
	}
	return cmp.Or(b.region, b.session.region, "us-east-1")
}
