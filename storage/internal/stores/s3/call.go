package s3

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// An option gives one attempt its endpoint, its region and its credentials.
type option = func(*s3.Options)

// unreachedRetries limits the retries for an endpoint that has never answered,
// which is more likely wrong than down.
const unreachedRetries = 2

// errProgress, joined to an attempt's error, says that the attempt got further
// than the one before. The count of retries then starts again.
var errProgress = errors.New("after some progress")

// call repeats attempt until it succeeds or there is no hope. A failed attempt may
// still have taken effect, so each must be safe to repeat. The error reads
// "cannot VERB KEY", with the reason.
//
// Three failures lead to another attempt: the store names another region, it
// refuses credentials that may have expired, or the fault is a passing one.
func (b *bucket) call(ctx context.Context, verb, key string, attempt func(*s3.Client, option) error) error {
	var (
		retries int
		refused *object.Grant // the grant that the last attempt failed with, if it is to be renewed
		renewed bool          // the credentials were renewed since the last wait
		moved   bool          // the region was corrected
	)
	for {
		grant, keys, err := b.credentials(ctx, refused)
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
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}

		f := b.examine(err, verb, key, keys)
		if errors.Is(err, errProgress) {
			retries = 0
		}
		refused = nil
		inOtherRegion := f.region != "" && f.region != region
		switch {
		case inOtherRegion && b.followsRegion() && !moved:
			b.store.regions.Store(b.endpoint+b.root, f.region)
			moved = true
		case f.mayHaveExpired() && !renewed:
			refused = grant
			renewed = true
			if cache, ok := b.session.credentials.(*aws.CredentialsCache); ok && f.expired() {
				cache.Invalidate()
			}
		case f.transient && retries < b.retryLimit(f):
			if err := retry.Sleep(ctx, b.backoff().Delay(retries)); err != nil {
				return err
			}
			retries++
			renewed = false
		default:
			return f
		}
	}
}

// fromCatalog is the aws.Credentials.Source of credentials that a catalog has granted.
const fromCatalog = "catalog"

// credentials returns the grant in force, and the keys to sign with: the
// catalog's if it has granted any, and else the user's.
func (b *bucket) credentials(ctx context.Context, refused *object.Grant) (*object.Grant, aws.Credentials, error) {
	grant, err := b.lease(ctx, refused)
	if err != nil {
		return nil, aws.Credentials{}, err
	}
	keys, err := awsconfig.ReadKeys(props.New(grant.Properties), "s3.")
	if err != nil {
		return nil, aws.Credentials{}, err
	}
	if keys.HasKeys() {
		keys.Source = fromCatalog
		return grant, keys, nil
	}

	keys, err = b.session.credentials.Retrieve(ctx)
	return grant, keys, err
}

// hasAnswered reports whether the bucket's endpoint has ever replied to this process.
func (b *bucket) hasAnswered() bool {
	_, known := b.store.answered.Load(b.endpoint)
	return known
}

// retryLimit returns how many retries a passing failure deserves.
func (b *bucket) retryLimit(f *failure) int {
	if f.unreachable && !b.hasAnswered() {
		return min(int(b.retries), unreachedRetries)
	}
	return int(b.retries)
}

func (b *bucket) backoff() retry.Backoff {
	return retry.Backoff{
		First:  time.Duration(b.minWait) * time.Millisecond,
		Max:    time.Duration(b.maxWait) * time.Millisecond,
		Jitter: retry.HalfJitter,
	}
}

// withMD5 sends Content-MD5, the one checksum that every store knows, in place of the SDK's checksum.
func withMD5(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		_, _ = stack.Finalize.Remove("AWSChecksum:ComputeInputPayloadChecksum") // Not every operation has it.
		return smithyhttp.AddContentChecksumMiddleware(stack)
	})
}

// withChecksum adds a checksum to a request that carries data, if s3.checksum-enabled asks for one.
func (b *bucket) withChecksum(o *s3.Options) {
	if b.checksum {
		withMD5(o)
	}
}
