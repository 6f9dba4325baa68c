// Package connect runs SQL on a Spark cluster through Spark Connect, Spark's gRPC protocol.
//
// A [Client] holds the cluster's address and credentials, and opens one session for each
// job. The session's id follows from the job's, so a worker that takes a job over can stop
// the statement that a dead worker left running. A statement outlives a broken connection:
// the session attaches to it again, and reports an unknown outcome only if that fails.
package connect

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
)

// A Client knows how to reach a cluster. Each of its sessions has its own
// connection, so it holds nothing that needs closing.
type Client struct {
	address string
	tls     bool
	token   string
	user    string
	agent   string
	catalog string
	headers metadata.MD
	// reconnectTimeout is how long a lost connection may take to come back.
	reconnectTimeout time.Duration
}

var (
	headerName  = regexp.MustCompile(`^[0-9a-z_.-]+$`)
	headerValue = regexp.MustCompile(`^[ -~]*$`)
)

// Dial checks a URI such as sc://host:15002/;use_ssl=true;token=T. It does not connect.
// Besides Spark's own parameters it takes "catalog", the name that the cluster has for Sinter's catalog.
func Dial(uri string) (*Client, error) {
	server, rest, _ := strings.Cut(uri, ";")
	u, err := url.Parse(strings.TrimSuffix(server, "/"))
	if err != nil || u.Hostname() == "" || *u != (url.URL{Scheme: "sc", Host: u.Host}) {
		return nil, invalid("it must be sc://host[:port][/;name=value;...]")
	}
	port := cmp.Or(u.Port(), "15002")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, invalid("the port must be from 1 to 65535")
	}
	params, err := parameters(rest)
	if err != nil {
		return nil, err
	}

	c := &Client{
		address: net.JoinHostPort(u.Hostname(), port),
		token:   params["token"],
		// Spark finds sessions by user, so the default must be the same on every host.
		user:             cmp.Or(params["user_id"], "sinter"),
		agent:            cmp.Or(params["user_agent"], "sinter"),
		catalog:          params["catalog"],
		headers:          metadata.MD{},
		reconnectTimeout: 30 * time.Second,
	}

	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	needsTLS := c.token != "" && !local
	c.tls, err = setting.Bool(params, "use_ssl", needsTLS)
	if err != nil {
		return nil, invalid("use_ssl must be true or false")
	}
	if needsTLS && !c.tls {
		return nil, invalid("a token goes to another host only over TLS; leave use_ssl=false out")
	}
	if err := c.setHeaders(params); err != nil {
		return nil, err
	}
	return c, nil
}

// invalid returns the error for a bad URI. It never repeats the URI, any part of which may be a misplaced token.
func invalid(why string) error {
	return fault.Errorf(fault.ErrInvalid, "the Spark Connect URI is not valid: %s", why)
}

// parameters reads the "name=value;name=value" part of a URI.
func parameters(text string) (map[string]string, error) {
	params := map[string]string{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' }) {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		name = strings.ToLower(name)
		if err != nil || value == "" || !headerName.MatchString(name) {
			return nil, invalid("each parameter must be name=value, with %XX for special characters")
		}
		params[name] = value
	}
	return params, nil
}

// setHeaders sends the parameters that have no other meaning as headers, as Spark's clients do.
func (c *Client) setHeaders(params map[string]string) error {
	for name, value := range params {
		switch name {
		case "use_ssl", "user_id", "user_agent", "catalog":
			continue
		case "session_id":
			return invalid("each job has its own session; leave session_id out")
		case "token":
			name = "authorization"
			value = "Bearer " + value
		}
		if !headerValue.MatchString(value) {
			return invalid("a token or a header must be printable ASCII")
		}
		c.headers.Set(name, value)
	}
	return nil
}

// String returns the URI without its parameters.
func (c *Client) String() string { return "sc://" + c.address }

// Catalog returns the URI's catalog parameter.
func (c *Client) Catalog() string { return c.catalog }

func (c *Client) connect() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if c.tls {
		transport = credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12})
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 2 * time.Second
	return grpc.NewClient("dns:///"+c.address,
		grpc.WithTransportCredentials(transport),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
	)
}
