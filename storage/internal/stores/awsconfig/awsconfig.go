// Package awsconfig finds the region and the credentials for one of AWS's
// services: from Iceberg's properties, and else by the SDK's usual chain.
package awsconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
)

// ErrNoCredentials is the kind of every failure to get credentials.
var ErrNoCredentials = errors.New("no AWS credentials")

// Settings are what the properties say. What they leave out comes from the environment.
type Settings struct {
	Region string
	// Keys are empty unless they were given.
	Keys aws.Credentials

	prefix  string // of the service's own properties
	profile string
	role    role
}

// A role is an IAM role to assume. It is zero if there is none.
type role struct {
	arn        string
	externalID string
	session    string
	duration   time.Duration
}

// Read reads the settings of a service whose properties have a prefix such as "s3.".
// Those win over the ones under "client.", which all services share. Read touches
// no file and no network.
func Read(p *props.Set, prefix string) (Settings, error) {
	own, err := ReadKeys(p, prefix)
	if err != nil {
		return Settings{}, err
	}
	shared, err := ReadKeys(p, "client.")
	if err != nil {
		return Settings{}, err
	}
	role, err := readRole(p)
	if err != nil {
		return Settings{}, err
	}

	return Settings{
		Region:  p.Get(prefix+"region", "client.region", "client.assume-role.region"),
		Keys:    cmp.Or(own, shared),
		prefix:  prefix,
		profile: p.Get(prefix+"profile-name", "client.profile-name"),
		role:    role,
	}, nil
}

// ReadKeys returns the access key under a prefix, which is empty if there is none.
func ReadKeys(p *props.Set, prefix string) (aws.Credentials, error) {
	keys := aws.Credentials{
		AccessKeyID:     p.Get(prefix + "access-key-id"),
		SecretAccessKey: p.Get(prefix + "secret-access-key"),
		SessionToken:    p.Get(prefix + "session-token"),
	}
	if keys != (aws.Credentials{}) && !keys.HasKeys() {
		return aws.Credentials{}, fault.Errorf(fault.ErrInvalid,
			"the credentials are incomplete; give both %saccess-key-id and %[1]ssecret-access-key", prefix)
	}
	return keys, nil
}

func readRole(p *props.Set) (role, error) {
	const prefix = "client.assume-role."
	r := role{
		arn:        p.Get(prefix + "arn"),
		externalID: p.Get(prefix + "external-id"),
		session:    p.Get(prefix + "session-name"),
	}
	if text := p.Get(prefix + "timeout-sec"); text != "" {
		seconds, err := strconv.Atoi(text)
		if err != nil || seconds < 900 || seconds > 43200 {
			return role{}, fault.Errorf(fault.ErrInvalid,
				"%stimeout-sec is %q; give a number from 900 to 43200", prefix, text)
		}
		r.duration = time.Duration(seconds) * time.Second
	}

	if r.arn == "" && r != (role{}) {
		return role{}, fault.Errorf(fault.ErrInvalid, "the properties under %s need %[1]sarn", prefix)
	}
	return r, nil
}

// Load completes the settings from the environment and AWS's own files. In the result,
// Region may be empty, and Credentials is an *aws.CredentialsCache that fetches them on first use.
func (s Settings) Load(ctx context.Context, more ...func(*config.LoadOptions) error) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(s.Region),
		config.WithSharedConfigProfile(s.profile),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	if k := s.Keys; k.HasKeys() {
		static := credentials.NewStaticCredentialsProvider(k.AccessKeyID, k.SecretAccessKey, k.SessionToken)
		options = append(options, config.WithCredentialsProvider(static))
	}
	options = append(options, more...)

	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		// Only the text is kept, so that a missing AWS_CA_BUNDLE is not mistaken for a missing data file.
		return aws.Config{}, fmt.Errorf("load the AWS configuration: %s", err.Error())
	}
	cfg.Credentials = aws.NewCredentialsCache(s.provider(cfg))
	return cfg, nil
}

// provider returns the source of credentials: the role if there is one, and else the SDK's chain.
func (s Settings) provider(cfg aws.Config) advisingProvider {
	if s.role.arn != "" {
		return advisingProvider{
			source: s.role.provider(cfg),
			advice: "check client.assume-role.arn, and that the role trusts the credentials that assume it",
		}
	}
	return advisingProvider{
		source: cfg.Credentials,
		advice: fmt.Sprintf("set %saccess-key-id and %[1]ssecret-access-key, "+
			"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine a role", s.prefix),
	}
}

// renewEarly renews credentials a minute before they expire, so that a signed request has time to arrive.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

// provider returns the credentials of the role, which it assumes with those of cfg.
func (r role) provider(cfg aws.Config) aws.CredentialsProvider {
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(r.session, "sinter")
		o.Duration = cmp.Or(r.duration, time.Hour)
		if r.externalID != "" {
			o.ExternalID = &r.externalID
		}
	})
	return aws.NewCredentialsCache(assumed, renewEarly)
}

// An advisingProvider adds to a provider's errors what the user can do about them.
type advisingProvider struct {
	source aws.CredentialsProvider
	advice string
}

// Retrieve implements aws.CredentialsProvider. It is called only when the cache
// around it wants fresh credentials, so it first empties any cache within.
func (p advisingProvider) Retrieve(ctx context.Context) (aws.Credentials, error) {
	if cache, ok := p.source.(*aws.CredentialsCache); ok {
		cache.Invalidate()
	}
	keys, err := p.source.Retrieve(ctx)
	if err == nil {
		return keys, nil
	}

	// Only the text is kept, so that a missing token file is not mistaken for a missing data file.
	why := err.Error()
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		why = "the profile's credential_process failed" // The SDK's text quotes the output, which may be secret.
	}
	return keys, fault.Errorf(ErrNoCredentials, "found no AWS credentials; %s (%s)", p.advice, why)
}

// IsPlainURL reports whether an endpoint is an http or https URL with no user and no query.
func IsPlainURL(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Host != "" && u.User == nil && u.RawQuery == ""
}
