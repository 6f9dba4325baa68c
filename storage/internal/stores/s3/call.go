package s3

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// An option addresses and signs one attempt.
type option = func(*s3.Options)

// An endpoint that has never answered is more likely wrong than down, and gets so many retries.
const strangerRetries = 2

// errProgress, joined to an attempt's error, says that it got further than the one before.
var errProgress = errors.New("after some progress")

// call repeats attempt until it succeeds or cannot. Its error says that Sinter could not
// verb the key, and why. Since any attempt may have taken effect, each must be safe to repeat.
func (b *bucket) call(ctx context.Context, verb, key string, attempt func(*s3.Client, option) error) error {
	var (
		refused        *object.Grant
		renewed, moved bool
	)
	for retries := int64(0); ; {
		grant, keys, err := b.keys(ctx, refused)
		if err != nil {
			return fmt.Errorf("cannot %s %s%s: %w", verb, b.root, key, err)
		}
		region := b.signingRegion()
		err = attempt(b.session.client, func(o *s3.Options) {
			o.BaseEndpoint = optional(b.endpoint)
			o.UsePathStyle = b.usesPaths()
			o.Region = region
			o.Credentials = credentials.StaticCredentialsProvider{Value: keys}
		})
		if err == nil {
			b.store.answered.Store(b.endpoint, true)
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		f := b.examine(err, verb, key, keys)
		if errors.Is(err, errProgress) {
			retries = 0
		}
		refused = nil
		switch {
		case f.region != "" && f.region != region && b.followsRegion() && !moved:
			b.store.regions.Store(b.endpoint+b.root, f.region)
			moved = true
		case f.mayHaveExpired() && !renewed:
			refused = grant
			renewed = true
			if cache, ok := b.session.credentials.(*aws.CredentialsCache); ok && f.expired() {
				cache.Invalidate()
			}
		case f.transient && retries < b.patience(f):
			if err := b.pause(ctx, retries); err != nil {
				return err
			}
			retries++
			renewed = false
		default:
			return f
		}
	}
}

// vended is the Source of a catalog's credentials.
const vended = "catalog"

// keys returns the catalog's credentials if it has granted any, and else the user's.
func (b *bucket) keys(ctx context.Context, refused *object.Grant) (*object.Grant, aws.Credentials, error) {
	grant, err := b.lease(ctx, refused)
	if err != nil {
		return nil, aws.Credentials{}, err
	}
	keys, err := awsconfig.ReadKeys(props.New(grant.Properties), "s3.")
	keys.Source = vended
	if err == nil && !keys.HasKeys() {
		keys, err = b.session.credentials.Retrieve(ctx)
	}
	return grant, keys, err
}

func (b *bucket) hasAnswered() bool {
	_, known := b.store.answered.Load(b.endpoint)
	return known
}

func (b *bucket) patience(f *failure) int64 {
	if f.unreachable && !b.hasAnswered() {
		return min(b.retries, strangerRetries)
	}
	return b.retries
}

// pause doubles with each retry. Half of it is random, so that requests which failed together part.
func (b *bucket) pause(ctx context.Context, retries int64) error {
	wait := time.Duration(min(b.minWait<<min(retries, 30), b.maxWait)) * time.Millisecond
	select {
	case <-time.After(wait/2 + rand.N(wait/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withMD5 sends the one checksum that every store knows, in place of the SDK's.
func withMD5(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		_, _ = stack.Finalize.Remove("AWSChecksum:ComputeInputPayloadChecksum") // Not every operation has it.
		return smithyhttp.AddContentChecksumMiddleware(stack)
	})
}

// checked is the option for a request that carries data.
func (b *bucket) checked(o *s3.Options) {
	if b.checksum {
		withMD5(o)
	}
}
