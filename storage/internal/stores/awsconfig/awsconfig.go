// Package awsconfig finds the region and the credentials for one of AWS's
// services: from Iceberg's properties, and else by the SDK's usual chain.
package awsconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// ErrNoCredentials is the kind of error that a failure to get credentials has.
var ErrNoCredentials = errors.New("no AWS credentials")

// Settings are what the properties say. What they leave out comes from the environment.
type Settings struct {
	Region string
	// Keys are empty unless they were given.
	Keys aws.Credentials

	prefix, profile string
	role            role
}

// A role is one to assume.
type role struct {
	arn, externalID, session string
	duration                 time.Duration
}

// Read takes the settings of a service, whose keys have a prefix such as "s3."
// and go before those under "client.". It touches no file and no network.
func Read(p *props.Set, prefix string) (Settings, error) {
	s := Settings{
		Region:  p.Get(prefix+"region", "client.region", "client.assume-role.region"),
		prefix:  prefix,
		profile: p.Get(prefix+"profile-name", "client.profile-name"),
	}
	own, errOwn := ReadKeys(p, prefix)
	shared, errShared := ReadKeys(p, "client.")
	var errRole error
	s.Keys = cmp.Or(own, shared)
	s.role, errRole = readRole(p)
	return s, cmp.Or(errOwn, errShared, errRole)
}

// ReadKeys returns the access key under a prefix, which is empty if there is none.
func ReadKeys(p *props.Set, prefix string) (aws.Credentials, error) {
	keys := aws.Credentials{
		AccessKeyID: p.Get(prefix + "access-key-id"), SecretAccessKey: p.Get(prefix + "secret-access-key"), SessionToken: p.Get(prefix + "session-token"),
	}
	if keys != (aws.Credentials{}) && !keys.HasKeys() {
		return aws.Credentials{}, fault.Errorf(fault.ErrInvalid, "the credentials are incomplete; give both %saccess-key-id and %[1]ssecret-access-key", prefix)
	}
	return keys, nil
}

func readRole(p *props.Set) (role, error) {
	const prefix = "client.assume-role."
	r := role{arn: p.Get(prefix + "arn"), externalID: p.Get(prefix + "external-id"), session: p.Get(prefix + "session-name")}
	if text := p.Get(prefix + "timeout-sec"); text != "" {
		seconds, err := strconv.Atoi(text)
		if err != nil || seconds < 900 || seconds > 43200 {
			return role{}, fault.Errorf(fault.ErrInvalid, "%stimeout-sec is %q; give a number from 900 to 43200", prefix, text)
		}
		r.duration = time.Duration(seconds) * time.Second
	}
	if r.arn == "" && r != (role{}) {
		return role{}, fault.Errorf(fault.ErrInvalid, "the properties under %s need %[1]sarn", prefix)
	}
	return r, nil
}

// Load reads the environment and AWS's own files. The Region may be empty. The
// Credentials are an *aws.CredentialsCache, which fetches them when first asked.
func (s Settings) Load(ctx context.Context, more ...func(*config.LoadOptions) error) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(s.Region), config.WithSharedConfigProfile(s.profile), config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	if k := s.Keys; k.HasKeys() {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(k.AccessKeyID, k.SecretAccessKey, k.SessionToken)))
	}
	cfg, err := config.LoadDefaultConfig(ctx, append(options, more...)...)
	if err != nil {
		// Only the text is kept, so that a missing AWS_CA_BUNDLE does not pass for a missing data file.
		return aws.Config{}, fmt.Errorf("load the AWS configuration: %s", err.Error())
	}
	source := explained{cfg.Credentials, fmt.Sprintf("set %saccess-key-id and %[1]ssecret-access-key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine a role", s.prefix)}
	if s.role.arn != "" {
		source = explained{s.role.provider(cfg), "check client.assume-role.arn, and that the role trusts the credentials that assume it"}
	}
	cfg.Credentials = aws.NewCredentialsCache(source)
	return cfg, nil
}

// renewEarly leaves a request that has been signed the time to arrive.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

func (r role) provider(cfg aws.Config) aws.CredentialsProvider {
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), r.arn, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(r.session, "sinter")
		o.Duration = cmp.Or(r.duration, time.Hour)
		if r.externalID != "" {
			o.ExternalID = &r.externalID
		}
	}), renewEarly)
}

// explained adds to a provider's errors what to do about them.
type explained struct {
	source aws.CredentialsProvider
	fix    string
}

// Retrieve is called when the cache around it wants fresh credentials, so it empties the one within.
func (e explained) Retrieve(ctx context.Context) (aws.Credentials, error) {
	if cache, ok := e.source.(*aws.CredentialsCache); ok {
		cache.Invalidate()
	}
	keys, err := e.source.Retrieve(ctx)
	if err == nil {
		return keys, nil
	}
	why := err.Error()
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		why = "the profile's credential_process failed" // The SDK's text quotes what it printed.
	}
	// Only the text is kept, so that a missing token file does not pass for a missing data file.
	return keys, fault.Errorf(ErrNoCredentials, "found no AWS credentials; %s (%s)", e.fix, why)
}
