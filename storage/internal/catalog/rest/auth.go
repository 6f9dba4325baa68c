package rest

import (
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

// An auth says who we are: by a password, a token or a signature, or by the last two.
type auth struct {
	user, password string
	token          string  // one that was given, and cannot be renewed
	oauth          *oauth  // or nil
	signer         *signer // or nil
	secrets        []string
}

// newAuth reads only the properties of the kind of login that is chosen, so that others are refused.
func newAuth(ctx context.Context, p *props.Set, c *client) (*auth, error) {
	own := pick(p, authTypeKey, sigV4Key)
	kind, errKind := setting.Choice(own, authTypeKey, "", "none", "basic", "oauth2", "sigv4")
	signs, errSigns := setting.Bool(own, sigV4Key, kind == "sigv4")
	if err := errors.Join(errKind, errSigns); err != nil {
		return nil, err
	}
	a := &auth{}
	var err error
	switch kind {
	case "none":
	case "basic":
		a.user = p.Get("rest.auth.basic.username")
		a.password = p.Get("rest.auth.basic.password")
		a.secrets = []string{a.password}
		if a.user == "" || a.password == "" {
			err = fault.Errorf(fault.ErrInvalid, "%s is basic, so give rest.auth.basic.username and rest.auth.basic.password", authTypeKey)
		}
	default:
		if err = a.readTokens(p, c); err == nil && kind == "oauth2" && a.token == "" && a.oauth == nil {
			err = fault.Errorf(fault.ErrInvalid, "%s is oauth2, so give the property token or credential", authTypeKey)
		}
	}
	if err == nil && signs {
		a.signer, err = newSigner(ctx, p)
	}
	return a, err
}

func (a *auth) readTokens(p *props.Set, c *client) (err error) {
	a.token = p.Get("token")
	a.secrets = []string{a.token}
	if !httpguts.ValidHeaderFieldValue(a.token) {
		return fault.Errorf(fault.ErrInvalid, "the property token has a line break or another control character")
	}
	if credential := p.Get("credential"); credential != "" {
		a.oauth, err = newOAuth(p, c, a, credential)
	}
	return err
}

// authorize adds the credentials to a request, and returns the token that it used.
func (a *auth) authorize(ctx context.Context, req *http.Request, body []byte) (token string, err error) {
	token = a.token
	if a.oauth != nil {
		if token, err = a.oauth.get(ctx); err != nil {
			return "", err
		}
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	} else if a.user != "" {
		req.SetBasicAuth(a.user, a.password)
	}
	if a.signer != nil {
		err = a.signer.sign(ctx, req, body)
	}
	return token, err
}

// renewable reports whether a request that was not authorized may be at the next try.
func (a *auth) renewable() bool { return a.oauth != nil }

func (a *auth) reject(token string) {
	if a.oauth != nil {
		a.oauth.rejected.Store(&token)
	}
}

// hint says where to look when the server does not accept us.
func (a *auth) hint() string {
	switch {
	case a.signer != nil:
		return fmt.Sprintf("check the AWS credentials, rest.signing-name (now %s) and rest.signing-region (now %s)", a.signer.service, a.signer.region)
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
	keys            aws.CredentialsProvider
	service, region string
}

func newSigner(ctx context.Context, p *props.Set) (*signer, error) {
	settings, err := awsconfig.Read(p, "rest.")
	if err != nil {
		return nil, err
	}
	s := &signer{Signer: v4.NewSigner(), service: "execute-api"}
	if name := p.Get("rest.signing-name"); name != "" {
		s.service = name
	}
	if region := p.Get("rest.signing-region"); region != "" {
		settings.Region = region
	}
	cfg, err := settings.Load(ctx)
	if err != nil {
		return nil, err
	}
	s.keys = cfg.Credentials
	s.region = cfg.Region
	if s.region == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "signing requests to the catalog needs a region; set rest.signing-region or AWS_REGION")
	}
	return s, nil
}

func (s *signer) sign(ctx context.Context, req *http.Request, body []byte) error {
	keys, err := s.keys.Retrieve(ctx)
	if err != nil {
		return err
	}
	// The signature needs the header, so a token goes where Java's client puts it.
	if other := req.Header.Get("Authorization"); other != "" {
		req.Header.Del("Authorization")
		req.Header.Set("Original-Authorization", other)
	}
	sum := hash(body)
	req.Header.Set("X-Amz-Content-Sha256", sum)
	return s.SignHTTP(ctx, keys, req, sum, s.service, s.region, time.Now())
}

func hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}
