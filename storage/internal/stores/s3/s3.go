// Package s3 implements object.Bucket for Amazon S3 and the stores that speak its
// protocol, such as R2 and MinIO.
//
// A [Store] holds the user's settings and the shared connections, and makes a cheap
// bucket value for each file. Every request goes through bucket.call, which picks
// the credentials and the region, retries, and turns the SDK's errors into advice.
// Each operation has a file of its own.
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
	// maxIdle is more connections than read-ahead keeps busy. With fewer, each request would make a new one.
	maxIdle = 256
)

// A Store holds the user's settings, and the connections that all buckets share. It is safe for concurrent use.
type Store struct {
	settings   settings
	aws        awsconfig.Settings
	stagingDir string

	mu      sync.Mutex
	session *session // nil until it is needed

	regions  sync.Map // the region that the store has named for a bucket, by endpoint and root
	answered sync.Map // the set of endpoints that have replied
}

// A session is the SDK's client, with what the environment adds to the settings.
type session struct {
	client      *s3.Client
	transport   *http.Transport
	credentials aws.CredentialsProvider
	endpoint    string // may be empty
	region      string // may be empty
}

// New reads the properties of S3.
func New(p *props.Set) (*Store, error) {
	own, err := defaults.with(p)
	if err != nil {
		return nil, err
	}
	shared, err := awsconfig.Read(p, "s3.")
	if err != nil {
		return nil, err
	}
	return &Store{settings: own, aws: shared, stagingDir: p.Get("s3.staging-dir")}, nil
}

// Close drops the idle connections.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		s.session.transport.CloseIdleConnections()
	}
}

// connect returns the session, which it makes on first use.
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
		o.HTTPClient = &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		// bucket.call does the retrying. Unlike the SDK, it also covers bodies that
		// break off and credentials that expire, and it has no quota to run out of.
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
		// Many other stores reject the checksums that the SDK would add, or store them as data.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1 // "Expect: 100-continue" costs a round trip.
	})

	s.session = &session{
		client:      client,
		transport:   transport,
		credentials: cfg.Credentials,
		endpoint:    aws.ToString(client.Options().BaseEndpoint),
		region:      cfg.Region,
	}
	return s.session, nil
}

// newTransport returns a transport for many parallel transfers. It keeps the
// proxy and the certificates that the environment names.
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
		return stallConn{conn}, nil
	}
	return t
}

// A stallConn fails when it moves no byte for stallTimeout. A transfer that keeps
// moving may take any time.
type stallConn struct{ net.Conn }

func (c stallConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // If this fails, so will the read.
	return c.Conn.Read(p)
}

func (c stallConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // If this fails, so will the write.
	return c.Conn.Write(p)
}

// A bucket is an S3 bucket with the settings that apply to one file. It is cheap to make.
type bucket struct {
	settings
	store   *Store
	session *session
	lease   object.Lease
	root    string // such as s3a://name/
	name    *string
}

// Bucket returns the bucket at a root such as s3://name/. The properties of the
// lease's grant override the user's.
func (s *Store) Bucket(ctx context.Context, root string, lease object.Lease) (object.Bucket, error) {
	grant, err := lease(ctx, nil)
	if err != nil {
		return nil, err
	}
	settings := s.settings
	if len(grant.Properties) > 0 {
		settings, err = settings.with(props.New(grant.Properties))
		if err != nil {
			return nil, fmt.Errorf("the catalog's settings for %s: %w", root, err)
		}
	}

	session, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if settings.endpoint == "" && session.endpoint != "" {
		const source = "the endpoint in AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the AWS profile"
		if err := checkEndpoint(source, session.endpoint); err != nil {
			return nil, err
		}
		settings.endpoint = session.endpoint
	}

	_, name, _ := strings.Cut(strings.TrimSuffix(root, "/"), "://")
	return &bucket{settings: settings, store: s, session: session, lease: lease, root: root, name: &name}, nil
}

// host returns the endpoint's host name, or "" for AWS's own endpoint.
func (b *bucket) host() string {
	u, err := url.Parse(b.endpoint)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// usesPaths reports whether requests name the bucket in the path, rather than in the host.
// That is the default for a custom endpoint, which seldom has a DNS name for each bucket.
func (b *bucket) usesPaths() bool {
	if b.pathStyle != nil {
		return *b.pathStyle
	}
	return b.endpoint != "" && !strings.HasSuffix(b.host(), ".amazonaws.com")
}

// followsRegion reports whether the store may say which region to sign for.
func (b *bucket) followsRegion() bool { return b.region == "" || b.crossRegion }

// signingRegion returns the region for which requests are signed.
func (b *bucket) signingRegion() string {
	if region, ok := b.store.regions.Load(b.endpoint + b.root); ok && b.followsRegion() {
		return region.(string)
	}
	if strings.HasSuffix(b.host(), ".r2.cloudflarestorage.com") {
		return cmp.Or(b.region, "auto") // The environment's region would be one of AWS's, which R2 does not have.
	}
	return cmp.Or(b.region, b.session.region, "us-east-1")
}
