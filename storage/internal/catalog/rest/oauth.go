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

// An oauth trades client credentials for tokens. It caches the token itself, because
// x/oauth2's token sources take no context and cannot be told that a token was rejected.
type oauth struct {
	config   clientcredentials.Config
	http     *http.Client
	auth     *auth
	rejected atomic.Pointer[string] // the last token that the catalog rejected

	// lock guards the fields below, so that one request fetches a token for all. It is
	// a channel so that a context can end the wait for it.
	lock    chan struct{}
	token   string
	renewAt time.Time // zero if the token has no known expiry
}

// newOAuth takes a credential of the form ID:SECRET, or just SECRET.
func newOAuth(p *props.Set, c *client, a *auth, credential string) (*oauth, error) {
	id, secret, found := strings.Cut(credential, ":")
	if !found {
		id = ""
		secret = credential
	}
	a.secrets = append(a.secrets, secret)

	uri := cmp.Or(p.Get("oauth2-server-uri"), "v1/oauth/tokens")
	if !strings.Contains(uri, "://") {
		uri = c.baseURL + "/" + strings.TrimLeft(uri, "/")
	}
	if _, err := parseURI("oauth2-server-uri", uri); err != nil {
		return nil, err
	}

	params := url.Values{}
	for key, value := range p.Pick("audience", "resource") {
		params.Set(key, value)
	}
	config := clientcredentials.Config{
		ClientID:       id,
		ClientSecret:   secret,
		TokenURL:       uri,
		AuthStyle:      oauth2.AuthStyleInParams,
		Scopes:         strings.Fields(cmp.Or(p.Get("scope"), "catalog")),
		EndpointParams: params,
	}

	// The catalog's own token endpoint may need the user's headers, as Polaris needs its
	// realm. Another server does not get them, since they may be secret.
	httpClient := *c.http
	if strings.HasPrefix(uri, c.baseURL+"/") {
		httpClient.Transport = headerTransport{next: c.http.Transport, header: c.header.Clone()}
	}
	return &oauth{config: config, http: &httpClient, auth: a, lock: make(chan struct{}, 1), token: a.token}, nil
}

// get returns the cached token, or fetches one if that is rejected or near its expiry.
func (o *oauth) get(ctx context.Context) (string, error) {
	select {
	case o.lock <- struct{}{}:
		defer func() { <-o.lock }()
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
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return "", o.explain(err)
	}
	o.token = token.AccessToken
	o.renewAt = time.Time{}
	if !token.Expiry.IsZero() {
		o.renewAt = token.Expiry.Add(-time.Until(token.Expiry) / 5) // with a fifth of its life left
	}
	return o.token, nil
}

// explain replaces the library's error, whose text has the server's whole answer.
func (o *oauth) explain(err error) error {
	why := "its answer holds no token"
	transient := false
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		code := refusal.Response.StatusCode
		why = fmt.Sprintf("it answered %d %s %s", code, refusal.ErrorCode, refusal.ErrorDescription)
		transient = code >= 500 || code == http.StatusTooManyRequests
	} else if network, ok := errors.AsType[*url.Error](err); ok {
		why = network.Err.Error()
		transient = !isPermanent(network.Err)
	}

	var sent http.Header
	if transport, ok := o.http.Transport.(headerTransport); ok {
		sent = transport.header
	}
	err = fmt.Errorf("cannot get a token from %s (%s); check the properties credential, scope and oauth2-server-uri",
		o.config.TokenURL, o.auth.safeText(why, sent))
	if transient {
		return fault.Errorf(errTransient, "%w", err)
	}
	return err
}

// A headerTransport adds headers to each request that lacks them.
type headerTransport struct {
	next   http.RoundTripper
	header http.Header
}

func (t headerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, values := range t.header {
		if req.Header[name] == nil {
			req.Header[name] = values
		}
	}
	return t.next.RoundTrip(req)
}
