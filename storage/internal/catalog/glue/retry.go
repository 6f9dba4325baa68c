package glue

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
)

const (
	attempts  = 10 // of one request
	followUps = 5  // of a write that got no clear answer
)

func backoff(attempt int) time.Duration {
	const first, longest = 25 * time.Millisecond, 5 * time.Second
	limit := min(first<<attempt, longest)
	return limit/2 + rand.N(limit/2)
}

// retryer repeats a request after throttling and passing faults. It has no quota
// of retries, which one throttled listing would use up for the commits after it.
func retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attempts
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			// An error with status 200 is a reply that was cut short.
			if code(err) == timedOut || status(err) == http.StatusTooManyRequests || status(err) == http.StatusOK {
				return aws.TrueTernary
			}
			return aws.UnknownTernary
		}))
	})
}

// impatient is for the first request, whose failure is most likely a wrong setting.
func impatient(o *glue.Options) { o.Retryer = retry.AddWithMaxAttempts(o.Retryer, 4) }

// once repeats a write only if it has had no effect. Else Glue's refusal of the
// second try, because the first has landed, would pass for the refusal of both.
func once(o *glue.Options) { o.Retryer = onlyRefused{o.Retryer} }

type onlyRefused struct{ aws.Retryer }

func (r onlyRefused) IsErrorRetryable(err error) bool {
	return refused(err) && r.Retryer.IsErrorRetryable(err)
}

// refused reports whether a request has certainly had no effect.
func refused(err error) bool {
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return true
	}
	if errors.Is(err, errNoVersion) || errors.Is(err, awsconfig.ErrNoCredentials) {
		return true
	}
	switch code(err) {
	case timedOut, "InternalServiceException", "RequestTimeout", "RequestTimeoutException":
		return false // Glue sends these too with status 400.
	}
	status := status(err)
	if status == http.StatusBadRequest && (code(err) == "" || code(err) == noCode) {
		return false // The reason was lost, and may have been one of those.
	}
	return status >= 400 && status < 500 && status != http.StatusRequestTimeout
}

// status returns that of the reply, or 0 if there was none.
func status(err error) int {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		return e.HTTPStatusCode()
	}
	return 0
}

// pause waits before a follow-up, and reports whether to make it.
func pause(ctx context.Context, try int) bool {
	if try >= followUps {
		return false
	}
	select {
	case <-time.After(backoff(try + 1)):
		return true
	case <-ctx.Done():
		return false
	}
}
