package rest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
)

const (
	authTypeKey = "rest.auth.type"
	sigV4Key    = "rest.sigv4-enabled"
)

// An auth tells the server who we are. It sends a password or a bearer token, and may
// sign the request for AWS as well, or instead.
type auth struct {
	user     string
	password string
	token    string   // one that the user gave, which cannot be renewed
	oauth    *oauth   // nil unless tokens are fetched
	signer   *signer  // nil unless requests are signed
	secrets  []string // what must not appear in an error
}

// newAuth reads the properties of the chosen kind of login. It leaves those of the
// other kinds unread, so that they are reported as unused.
func newAuth(ctx context.Context, p *props.Set, c *client) (*auth, error) {
	own := p.Pick(authTypeKey, sigV4Key)
	kind, errKind := setting.Choice(own, authTypeKey, "", "none", "basic", "oauth2", "sigv4")
	signs, errSigns := setting.Bool(own, sigV4Key, kind == "sigv4")
	if err := errors.Join(errKind, errSigns); err != nil {
		return nil, err
	}

	a := &auth{}
	switch kind {
	case "none":
	case "basic":
		if err := a.readPassword(p); err != nil {
			return nil, err
		}
	default:
		if err := a.readTokens(p, c); err != nil {
			return nil, err
		}
		if kind == "oauth2" && a.token == "" && a.oauth == nil {
			return nil, fault.Errorf(fault.ErrInvalid,
				"%s is oauth2, so give the property token or credential", authTypeKey)
		}
	}

	if signs {
		signer, err := newSigner(ctx, p)
		if err != nil {
			return nil, err
		}
		a.signer = signer
	}
	return a, nil
}

func (a *auth) readPassword(p *props.Set) error {
	a.user = p.Get("rest.auth.basic.username")
	a.password = p.Get("rest.auth.basic.password")
	a.secrets = []string{a.password}
	if a.user == "" || a.password == "" {
		return fault.Errorf(fault.ErrInvalid,
			"%s is basic, so give rest.auth.basic.username and rest.auth.basic.password", authTypeKey)
	}
	return nil
}

func (a *auth) readTokens(p *props.Set, c *client) error {
	a.token = p.Get("token")
	a.secrets = []string{a.token}
	if !httpguts.ValidHeaderFieldValue(a.token) {
		return fault.Errorf(fault.ErrInvalid, "the property token has a line break or another control character")
	}

	credential := p.Get("credential")
	if credential == "" {
		return nil
	}
	var err error
	a.oauth, err = newOAuth(p, c, a, credential)
	return err
}

// authorize adds the credentials to a request, and returns the token that it used.
func (a *auth) authorize(ctx context.Context, req *http.Request, body []byte) (token string, err error) {
	token = a.token
	if a.oauth != nil {
		token, err = a.oauth.get(ctx)
		if err != nil {
			return "", err
		}
	}

	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	} else if a.user != "" {
		req.SetBasicAuth(a.user, a.password)
	}
	if a.signer != nil {
		if err := a.signer.sign(ctx, req, body); err != nil {
			return "", err
		}
	}
	return token, nil
}

// renewable reports whether a new token can be had after the server has rejected one.
func (a *auth) renewable() bool { return a.oauth != nil }

// reject notes that the server no longer accepts a token.
func (a *auth) reject(token string) {
	if a.oauth != nil {
		a.oauth.rejected.Store(&token)
	}
}

// hint says which properties to check when the server does not accept us.
func (a *auth) hint() string {
	switch {
	case a.signer != nil:
		return fmt.Sprintf("check the AWS credentials, rest.signing-name (now %s) and rest.signing-region (now %s)",
			a.signer.service, a.signer.region)
	case a.oauth != nil:
		return "check the properties credential and scope"
	case a.token != "":
		return "check the property token, which may have expired"
	case a.user != "":
		return "check rest.auth.basic.username and rest.auth.basic.password"
	}
	return "give the property token or credential, or set " + authTypeKey
}

// A signer signs requests with AWS's Signature Version 4.
type signer struct {
	*v4.Signer
	keys    aws.CredentialsProvider
	service string
	region  string
}

func newSigner(ctx context.Context, p *props.Set) (*signer, error) {
	settings, err := awsconfig.Read(p, "rest.")
	if err != nil {
		return nil, err
	}
	service := cmp.Or(p.Get("rest.signing-name"), "execute-api")
	settings.Region = cmp.Or(p.Get("rest.signing-region"), settings.Region)

	cfg, err := settings.Load(ctx)
	if err != nil {
		return nil, err
	}
	if cfg.Region == "" {
		return nil, fault.Errorf(fault.ErrInvalid,
			"signing requests to the catalog needs a region; set rest.signing-region or AWS_REGION")
	}
	return &signer{Signer: v4.NewSigner(), keys: cfg.Credentials, service: service, region: cfg.Region}, nil
}

func (s *signer) sign(ctx context.Context, req *http.Request, body []byte) error {
	keys, err := s.keys.Retrieve(ctx)
	if err != nil {
		return err
	}
	// The signature takes the Authorization header, so a token moves to where Java's client puts it.
	if other := req.Header.Get("Authorization"); other != "" {
		req.Header.Del("Authorization")
		req.Header.Set("Original-Authorization", other)
	}
	sum := hash(body)
	req.Header.Set("X-Amz-Content-Sha256", sum)
	return s.SignHTTP(ctx, keys, req, sum, s.service, s.region, time.Now())
}

// hash returns the SHA-256 of body in hexadecimal.
func hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}
