package commit

import (
	"errors"
	"time"

	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/internal/setting"
)

const numRetriesKey = "commit.retry.num-retries"

// A Policy says how often a commit that lost a race tries again, and when.
type Policy struct {
	retries int64
	timeout time.Duration
	backoff retry.Backoff
}

// RetryPolicy reads a table's commit.retry properties. The defaults retry more
// often and sooner than Java's: a retry here costs a few manifests, while giving
// up throws a rewrite away, and waiting does not slow a streaming writer down.
func RetryPolicy(props map[string]string) (Policy, error) {
	const defaultTimeout = 30 * time.Minute
	retries, retriesErr := setting.Int(props, numRetriesKey, 100, 0)
	minWait, minErr := setting.Int(props, "commit.retry.min-wait-ms", 5, 0)
	maxWait, maxErr := setting.Int(props, "commit.retry.max-wait-ms", max(minWait, 250), 0)
	timeout, timeoutErr := setting.Int(props, "commit.retry.total-timeout-ms", defaultTimeout.Milliseconds(), 0)
	if err := errors.Join(retriesErr, minErr, maxErr, timeoutErr); err != nil {
		return Policy{}, err
	}

	backoff := retry.Backoff{
		First:  setting.Millis(minWait),
		Max:    setting.Millis(maxWait),
		Jitter: retry.JitterAboveFirst,
	}
	return Policy{retries: retries, timeout: setting.Millis(timeout), backoff: backoff}, nil
}
