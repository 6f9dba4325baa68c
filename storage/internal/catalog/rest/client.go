package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
)

const (
	requestTimeout = 2 * time.Minute
	maxTries       = 6
	// maxWait limits the wait between tries, even if the server asks for more.
	maxWait = 10 * time.Second
	// A request that took slowFailure to fail is not repeated, since the server has
	// made its own retries. Java's server spends 90 seconds on a damaged table.
	slowFailure = 20 * time.Second

	// delegationHeader asks the server to send storage credentials with a table.
	delegationHeader = "X-Iceberg-Access-Delegation"
)

var backoff = retry.Backoff{First: 50 * time.Millisecond, Max: maxWait, Jitter: retry.HalfJitter}

// A client makes the protocol's HTTP requests. It does not change once the catalog is open.
type client struct {
	http   *http.Client
	header http.Header
	auth   *auth

	baseURL   string
	prefix    string   // what the server wants after /v1, ready for a URL
	separator string   // what stands between the levels of a namespace in a URL
	endpoints []string // empty if the server does not list them
}

func newClient(ctx context.Context, uri string, p *props.Set) (*client, error) {
	baseURL, err := parseURI("the catalog's URI", uri)
	if err != nil {
		return nil, err
	}

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = catalog.Parallel
	c := &client{
		http: &http.Client{
			Transport: transport,
			Timeout:   requestTimeout,
			// A redirect would turn a POST into a GET, whose answer would be mistaken for the POST's.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		header:    http.Header{"User-Agent": {"Sinter"}, delegationHeader: {"vended-credentials"}},
		baseURL:   baseURL,
		separator: "%1F",
	}
	for name, value := range p.Under("header.") {
		if err := c.setHeader(name, value); err != nil {
			return nil, err
		}
	}

	c.auth, err = newAuth(ctx, p, c)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// setHeader sets a header for all requests, or removes it if the value is empty.
func (c *client) setHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
		return fault.Errorf(fault.ErrInvalid, "the property %q does not make a valid HTTP header", "header."+name)
	case strings.HasSuffix(strings.ToLower(name), "idempotency-key"):
		// Such a header would also let net/http send a commit twice.
		return fault.Errorf(fault.ErrInvalid,
			"the property header.%s would make all commits pass for one; leave it out", name)
	case value == "":
		c.header.Del(name)
	default:
		c.header.Set(name, value)
	}
	return nil
}

// A request is one call of an endpoint, which do may send several times.
type request struct {
	endpoint string
	of       ident // the table or the namespace in the path
	query    url.Values
	body     any
	reply    any // what the answer is decoded into
	// repeatable marks a POST that is as harmless to repeat as a GET.
	repeatable bool
	// noCredentials asks for no storage credentials, which cost the server a call of its own.
	noCredentials bool
	// etag is that of an earlier answer. do replaces it by that of the new one.
	etag string

	// do sets unchanged, and leaves reply alone, if the earlier answer still holds.
	unchanged bool
	// do sets refused if any try was answered with other than success.
	refused bool
}

// do makes a request, and repeats it after a transient failure. It never repeats a
// write that is in doubt, because the answer to the second try would hide the outcome
// of the first. So if refusals can be believed, a write whose error is not errInDoubt
// has had no effect.
func (c *client) do(ctx context.Context, r *request) error {
	method, path, err := c.route(r.endpoint, r.of)
	if err != nil {
		return err
	}
	if len(r.query) > 0 {
		path += "?" + strings.ReplaceAll(r.query.Encode(), "+", "%20")
	}
	var body []byte
	if r.body != nil {
		body, err = json.Marshal(r.body)
		if err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
	}

	isWrite := method != http.MethodGet && !r.repeatable
	renewed := false
	for tries := 1; ; tries++ {
		began := time.Now()
		err := c.send(ctx, method, path, body, r)
		if err == nil {
			return nil
		}
		if tries == maxTries || time.Since(began) > slowFailure || ctx.Err() != nil {
			return err
		}

		if isUnauthorized(status(err)) && !renewed && c.auth.renewable() {
			renewed = true // The next try fetches a new token.
			continue
		}
		if !isTransient(err, tries) || (isWrite && errors.Is(err, errInDoubt)) {
			return err
		}
		if stopped := retry.Sleep(ctx, delayAfter(err, tries)); stopped != nil {
			return errors.Join(stopped, err)
		}
	}
}

// delayAfter returns how long to wait after a failed try: longer each time, and no less than the server asked.
func delayAfter(err error, tries int) time.Duration {
	delay := backoff.Delay(tries - 1)
	if refusal, ok := errors.AsType[*statusError](err); ok {
		delay = max(delay, min(refusal.retryAfter, maxWait))
	}
	return delay
}

// send makes one try of a request.
func (c *client) send(ctx context.Context, method, path string, body []byte, r *request) error {
	// A request that never got a connection cannot have reached the server.
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := http.NewRequestWithContext(traced, method, c.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = c.headerFor(r)
	token, err := c.auth.authorize(ctx, req, body)
	if err != nil {
		return err
	}

	resp, err := c.http.Do(req)
	if err != nil {
		return c.networkError(req, err, connected.Load())
	}
	defer resp.Body.Close()

	r.unchanged = resp.StatusCode == http.StatusNotModified && r.etag != ""
	if r.unchanged {
		return nil
	}
	if resp.StatusCode/100 != 2 {
		r.refused = true
		if isUnauthorized(resp.StatusCode) {
			c.auth.reject(token)
		}
		return c.statusError(req, resp)
	}

	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return c.networkError(req, err, true)
	}
	r.etag = resp.Header.Get("ETag")
	if r.reply == nil {
		return nil
	}
	if err := decodeReply(data, r.reply); err != nil {
		// The decoder's error is left out. It may quote the answer, which may hold credentials.
		return fault.Errorf(errInDoubt, "%w", errGarbled)
	}
	return nil
}

// decodeReply decodes the body of an answer.
func decodeReply(data []byte, reply any) error {
	if t, ok := reply.(*tableReply); ok {
		return t.decode(data)
	}
	return json.Unmarshal(data, reply)
}

// headerFor returns the headers of a request, other than its credentials.
func (c *client) headerFor(r *request) http.Header {
	header := c.header.Clone()
	header.Set("Accept", "application/json")
	header.Set("Cache-Control", "no-cache") // An old answer could hide a commit.
	if r.body != nil {
		header.Set("Content-Type", "application/json")
	}
	if r.noCredentials {
		header.Del(delegationHeader)
	}
	if r.etag != "" {
		header.Set("If-None-Match", r.etag)
	}
	return header
}
