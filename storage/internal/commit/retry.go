package commit

import (
	"errors"
	"time"

	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/internal/setting"
)

const (
	// MaintenanceRetriesKey is the table property that limits the retries of Maintenance.
	MaintenanceRetriesKey = "sinter.maintenance.commit-retries"

	writerRetriesKey = "commit.retry.num-retries"
	defaultTimeout   = 30 * time.Minute
)

// A Role says on whose behalf a commit is made, and so how it goes on after a lost race.
type Role int

const (
	// Writer is the role of a statement that changes a table's rows, refs or definition.
	// It follows the table's commit.retry properties, as other engines' writers do.
	Writer Role = iota
	// Maintenance is the role of a rewrite or an expiry. It ignores those properties. They are
	// tuned for writers that have little to lose, and giving up here throws a whole job away.
	Maintenance
)

// A Policy says how often a commit that lost a race tries again, and when.
type Policy struct {
	retries    int64
	retriesKey string // the property that sets retries
	timeout    time.Duration
	backoff    retry.Backoff
}

// RetryPolicy returns the policy of a role on a table with the given properties.
func RetryPolicy(role Role, props map[string]string) (Policy, error) {
	if role == Maintenance {
		return maintenancePolicy(props)
	}
	return writerPolicy(props)
}

// maintenancePolicy hardly waits. A race is lost just after another writer has committed,
// which is when a streaming writer's pause begins. The jitter only parts rivals that keep step.
func maintenancePolicy(props map[string]string) (Policy, error) {
	retries, err := setting.Int(props, MaintenanceRetriesKey, 1000, 0)
	if err != nil {
		return Policy{}, err
	}
	backoff := retry.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond, Jitter: retry.FullJitter}
	return Policy{retries: retries, retriesKey: MaintenanceRetriesKey, timeout: defaultTimeout, backoff: backoff}, nil
}

// writerPolicy reads a table's commit.retry properties. The defaults retry more often and
// sooner than Java's, because a retry here costs only a few manifests.
func writerPolicy(props map[string]string) (Policy, error) {
	retries, retriesErr := setting.JavaInt(props, writerRetriesKey, 100, 0)
	minWait, minErr := setting.JavaInt(props, "commit.retry.min-wait-ms", 5, 0)
	maxWait, maxErr := setting.JavaInt(props, "commit.retry.max-wait-ms", max(minWait, 250), 0)
	timeout, timeoutErr := setting.JavaInt(props, "commit.retry.total-timeout-ms", defaultTimeout.Milliseconds(), 0)
	if err := errors.Join(retriesErr, minErr, maxErr, timeoutErr); err != nil {
		return Policy{}, err
	}

	backoff := retry.Backoff{
		First:  setting.Millis(minWait),
		Max:    setting.Millis(maxWait),
		Jitter: retry.JitterAboveFirst,
	}
	policy := Policy{
		retries:    retries,
		retriesKey: writerRetriesKey,
		timeout:    setting.Millis(timeout),
		backoff:    backoff,
	}
	return policy, nil
}
