package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/props"
)

const (
	requestTimeout = 2 * time.Minute
	mostTries      = 6
	firstWait      = 50 * time.Millisecond
	longestWait    = 10 * time.Second
	// A failure that took so long has had its tries: Java's server spends 90 s on a damaged table.
	slowFailure = 20 * time.Second

	delegationHeader = "X-Iceberg-Access-Delegation"
)

// A client makes requests. It does not change once the catalog is open.
type client struct {
	http   *http.Client
	header http.Header
	auth   *auth

	base, prefix, separator string
	endpoints               []string // none, if the server does not say
}

func newClient(ctx context.Context, uri string, p *props.Set) (_ *client, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = catalog.Parallel
	c := &client{
		// A redirect would turn a POST into a GET, whose answer would pass for the POST's.
		http: &http.Client{
			Transport: transport, Timeout: requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		header:    http.Header{"User-Agent": {"Sinter"}, delegationHeader: {"vended-credentials"}},
		separator: "%1F",
	}
	if c.base, err = parseURI("the catalog's URI", uri); err != nil {
		return nil, err
	}
	for name, value := range p.Under("header.") {
		if err := c.setHeader(name, value); err != nil {
			return nil, err
		}
	}
	c.auth, err = newAuth(ctx, p, c)
	return c, err
}

func (c *client) setHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
		return fault.Errorf(fault.ErrInvalid, "the property %q does not make a valid HTTP header", "header."+name)
	case strings.HasSuffix(strings.ToLower(name), "idempotency-key"):
		// Besides, net/http would feel free to send a commit twice.
		return fault.Errorf(fault.ErrInvalid, "the property header.%s would make all commits pass for one; leave it out", name)
	case value == "":
		c.header.Del(name)
	default:
		c.header.Set(name, value)
	}
	return nil
}

type request struct {
	endpoint string
	of       ident
	query    url.Values
	body     any
	reply    any // what the answer is decoded into
	// repeatable marks a POST that is as harmless as a GET.
	repeatable bool
	// keyless asks for no credentials to the store, which cost the server a call of its own.
	keyless bool
	// etag is that of an earlier answer, and becomes that of this one.
	etag string
	// unchanged is set, and reply is not, if the earlier answer still holds.
	unchanged bool
	// refused is set if any try was answered with other than success.
	refused bool
}

// do makes a request, and makes it again where that cannot change what the answer
// means. A write whose error is not errInDoubt has had no effect, if refusals are believed.
func (c *client) do(ctx context.Context, r *request) error {
	method, path, err := c.route(r.endpoint, r.of)
	if err != nil {
		return err
	}
	var body []byte
	if r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return fmt.Errorf("encode the request: %w", err)
		}
	}
	if len(r.query) > 0 {
		path += "?" + strings.ReplaceAll(r.query.Encode(), "+", "%20")
	}
	for tries, renewed := 1, false; ; tries++ {
		began := time.Now()
		err := c.send(ctx, method, path, body, r)
		if err == nil || tries == mostTries || time.Since(began) > slowFailure || ctx.Err() != nil {
			return err
		}
		if isUnauthorized(status(err)) && !renewed && c.auth.renewable() {
			renewed = true
			continue
		}
		if !passing(err, tries) || method != http.MethodGet && !r.repeatable && errors.Is(err, errInDoubt) {
			return err
		}
		if !pause(ctx, tries, err) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

// pause waits before another try, for as long as the server asked or longer
// each time. It reports whether ctx is still alive.
func pause(ctx context.Context, tries int, cause error) bool {
	wait := firstWait << (tries - 1)
	wait = wait/2 + rand.N(wait/2)
	if refusal, ok := errors.AsType[*statusError](cause); ok {
		wait = max(wait, min(refusal.retryAfter, longestWait))
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *client) send(ctx context.Context, method, path string, body []byte, r *request) error {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(traced, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = c.header.Clone()
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Cache-Control", "no-cache") // An old answer could hide a commit.
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.keyless {
		req.Header.Del(delegationHeader)
	}
	if r.etag != "" {
		req.Header.Set("If-None-Match", r.etag)
	}
	token, err := c.auth.authorize(ctx, req, body)
	if err != nil {
		return err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return c.linkError(req, err, connected.Load())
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
		return c.linkError(req, err, true)
	}
	r.etag = resp.Header.Get("ETag")
	// The decoder's error may quote the answer, which may hold credentials.
	if r.reply != nil && json.Unmarshal(data, r.reply) != nil {
		return fault.Errorf(errInDoubt, "%w", errGarbled)
	}
	return nil
}

func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16) // A date counts as nothing.
	return time.Duration(seconds) * time.Second
}
