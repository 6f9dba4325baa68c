package glue

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
)

const (
	// maxAttempts is how often the SDK may send one request.
	maxAttempts = 10
	// maxFollowUps is how often a write that got no clear answer is looked into.
	maxFollowUps = 5
)

var backoff = retry.Backoff{First: 25 * time.Millisecond, Max: 5 * time.Second, Jitter: retry.HalfJitter}

// newRetryer returns the SDK's policy for repeating a request after throttling and
// transient faults. It has no quota of retries, because one throttled listing would
// use that up and leave none for the commits after it.
func newRetryer() aws.Retryer {
	return awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		o.RateLimiter = ratelimit.None
		o.Backoff = awsretry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return backoff.Delay(attempt), nil
		})
		o.Retryables = append(o.Retryables, awsretry.IsErrorRetryableFunc(alsoRetryable))
	})
}

// alsoRetryable adds to the errors that the SDK retries by default.
func alsoRetryable(err error) aws.Ternary {
	cutShort := status(err) == http.StatusOK
	if cutShort || code(err) == timedOut || status(err) == http.StatusTooManyRequests {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// fewAttempts is the option for the first request, whose failure is most likely a wrong setting.
func fewAttempts(o *glue.Options) { o.Retryer = awsretry.AddWithMaxAttempts(o.Retryer, 4) }

// atMostOnce is the option for a write, which the SDK may repeat only if it has had no
// effect. Otherwise Glue could refuse the second try because the first has landed, and
// that would be mistaken for a refusal of both.
func atMostOnce(o *glue.Options) { o.Retryer = refusedRetryer{o.Retryer} }

// A refusedRetryer retries only the requests that were refused.
type refusedRetryer struct{ aws.Retryer }

func (r refusedRetryer) IsErrorRetryable(err error) bool {
	return refused(err) && r.Retryer.IsErrorRetryable(err)
}

// refused reports whether a request has certainly had no effect: it was never sent,
// or Glue answered that it would not carry it out.
func refused(err error) bool {
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return true
	}
	if errors.Is(err, errNoVersion) || errors.Is(err, awsconfig.ErrNoCredentials) {
		return true
	}

	switch code(err) {
	case timedOut, "InternalServiceException", "RequestTimeout", "RequestTimeoutException":
		return false // These leave the outcome open, though Glue may send them with status 400.
	}
	status := status(err)
	if status == http.StatusBadRequest && (code(err) == "" || code(err) == noCode) {
		return false // The code was lost, and may have been one of those above.
	}
	return status >= 400 && status < 500 && status != http.StatusRequestTimeout
}

// status returns the HTTP status of the reply behind an error, or 0 if there was none.
func status(err error) int {
	e, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || e.Response == nil || e.Response.Response == nil {
		return 0
	}
	return e.HTTPStatusCode()
}

// awaitFollowUp waits before follow-up n of a write in doubt, counting from 0. It
// reports false if there have been enough of them, or ctx has ended.
func awaitFollowUp(ctx context.Context, n int) bool {
	if n >= maxFollowUps {
		return false
	}
	return retry.Sleep(ctx, backoff.Delay(n+1)) == nil
}
