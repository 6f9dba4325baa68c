package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
)

// An oauth trades client credentials for tokens. It keeps them itself, because
// x/oauth2's sources take no context and cannot be told that a token was rejected.
type oauth struct {
	config   clientcredentials.Config
	http     *http.Client
	auth     *auth
	rejected atomic.Pointer[string]

	turn    chan struct{} // guards the rest, so that one request fetches a token for all
	token   string
	renewAt time.Time // zero if the token does not say
}

func newOAuth(p *props.Set, c *client, a *auth, credential string) (*oauth, error) {
	id, secret, found := strings.Cut(credential, ":")
	if !found {
		id = ""
		secret = credential
	}
	a.secrets = append(a.secrets, secret)
	uri := cmp.Or(p.Get("oauth2-server-uri"), "v1/oauth/tokens")
	if !strings.Contains(uri, "://") {
		uri = c.base + "/" + strings.TrimLeft(uri, "/")
	}
	if _, err := parseURI("oauth2-server-uri", uri); err != nil {
		return nil, err
	}
	o := &oauth{http: c.http, auth: a, turn: make(chan struct{}, 1), token: a.token, config: clientcredentials.Config{
		ClientID: id, ClientSecret: secret, TokenURL: uri, AuthStyle: oauth2.AuthStyleInParams,
		Scopes: strings.Fields(cmp.Or(p.Get("scope"), "catalog")), EndpointParams: url.Values{},
	}}
	for key, value := range pick(p, "audience", "resource") {
		o.config.EndpointParams.Set(key, value)
	}
	// The catalog's own endpoint may need the headers, as Polaris does its realm. They are nobody else's business.
	if strings.HasPrefix(uri, c.base+"/") {
		own := *c.http
		own.Transport, o.http = withHeader{c.http.Transport, c.header.Clone()}, &own
	}
	return o, nil
}

func (o *oauth) get(ctx context.Context) (string, error) {
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	rejected := o.rejected.Swap(nil)
	if rejected != nil && *rejected == o.token {
		o.token = ""
	}
	if o.token != "" && (o.renewAt.IsZero() || time.Now().Before(o.renewAt)) {
		return o.token, nil
	}
	token, err := o.config.Token(context.WithValue(ctx, oauth2.HTTPClient, o.http))
	if err != nil {
		return "", cmp.Or(ctx.Err(), o.explain(err))
	}
	o.token = token.AccessToken
	o.renewAt = (time.Time{})
	if !token.Expiry.IsZero() {
		o.renewAt = token.Expiry.Add(-time.Until(token.Expiry) / 5)
	}
	return o.token, nil
}

// explain replaces the library's error, whose text has the server's whole answer.
func (o *oauth) explain(err error) error {
	why := "its answer holds no token"
	passes := false
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		code := refusal.Response.StatusCode
		why = fmt.Sprintf("it answered %d %s %s", code, refusal.ErrorCode, refusal.ErrorDescription)
		passes = code >= 500 || code == http.StatusTooManyRequests
	} else if link, ok := errors.AsType[*url.Error](err); ok {
		why = link.Err.Error()
		passes = !lasting(link.Err)
	}
	var sent http.Header
	if own, ok := o.http.Transport.(withHeader); ok {
		sent = own.header
	}
	err = fmt.Errorf("cannot get a token from %s (%s); check the properties credential, scope and oauth2-server-uri", o.config.TokenURL, o.auth.redact(why, sent))
	if passes {
		return fault.Errorf(errPassing, "%w", err)
	}
	return err
}

type withHeader struct {
	next   http.RoundTripper
	header http.Header
}

func (w withHeader) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, values := range w.header {
		if req.Header[name] == nil {
			req.Header[name] = values
		}
	}
	return w.next.RoundTrip(req)
}
