package commit

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sinter/sinter/internal/setting"
)

const numRetries = "commit.retry.num-retries"

// A Policy says how often a commit that lost a race tries again, and when.
type Policy struct {
	retries                   int64
	minWait, maxWait, timeout time.Duration
}

// RetryPolicy reads a table's commit.retry properties. The defaults retry more
// often and sooner than Java's: a retry here costs a few manifests, while giving
// up throws a rewrite away, and waiting does not slow a streaming writer down.
func RetryPolicy(props map[string]string) (Policy, error) {
	retries, err1 := setting.Int(props, numRetries, 100, 0)
	minWait, err2 := setting.Int(props, "commit.retry.min-wait-ms", 5, 0)
	maxWait, err3 := setting.Int(props, "commit.retry.max-wait-ms", max(minWait, 250), 0)
	timeout, err4 := setting.Int(props, "commit.retry.total-timeout-ms", (30 * time.Minute).Milliseconds(), 0)
	return Policy{retries, setting.Millis(minWait), setting.Millis(maxWait), setting.Millis(timeout)}, errors.Join(err1, err2, err3, err4)
}

// wait doubles with each try, with jitter so that rivals fall out of step.
func (p Policy) wait(tries int) time.Duration {
	limit := p.minWait
	for ; tries > 0 && limit < p.maxWait; tries-- {
		limit *= 2
	}
	return p.minWait + rand.N(max(min(limit, p.maxWait)-p.minWait, 1))
}
