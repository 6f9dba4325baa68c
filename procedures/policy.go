package procedures

import (
	"context"
	"fmt"
	"time"

	"github.com/sinter/sinter/storage"
)

// A Policy is what a table's maintenance follows besides the table's properties.
// The zero Policy changes nothing.
type Policy struct {
	// Defaults stand in for the properties of Sinter's that the table does not set.
	Defaults map[string]string
	// TargetSize, if above 0, is the tiers' target in bytes.
	TargetSize int64
	// Retention, if set, asks for snapshots to expire.
	Retention *Retention
	// KeepsHistory, in place of a Retention, says that expiry has been switched off for
	// the table. Then snapshots expire only by an age or an id that a statement gives.
	KeepsHistory bool
	// Sweep, if set, asks for orphan files to be removed.
	Sweep *Sweep
	// Suggested has the values that switching each activity on would take by default.
	// They are the ones in force, or else those from before it was switched off.
	Suggested Suggestion
}

// A Suggestion has a value for each setting of a policy.
type Suggestion struct {
	TargetSize int64
	Retention  Retention
	Sweep      Sweep
}

// A Retention says which snapshots expire: those that are both older than Age
// and outside the last RetainLast of their branch.
type Retention struct {
	Age        time.Duration
	RetainLast int
	// KeepMetadataFiles, if above 0, is how many earlier metadata files stay.
	KeepMetadataFiles int
}

// A Sweep says which orphan files go: those that are older than Age.
// An orphan is a file in the table's location that no version of the table refers to.
type Sweep struct {
	Age       time.Duration
	TrashDays int // with 0 they are deleted at once
}

// policy returns a table's policy, which is the zero Policy if the caller has none.
func (e Env) policy(ctx context.Context, name storage.Name) (Policy, error) {
	if e.Policy == nil {
		return Policy{}, nil
	}
	policy, err := e.Policy(ctx, name)
	if err != nil {
		return Policy{}, fmt.Errorf("find the policy of %s: %w", name, err)
	}
	return policy, nil
}
