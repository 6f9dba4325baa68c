package catalog

import (
	"context"
	"errors"

	"github.com/sinter/sinter/internal/fault"
)

var errRejected = errors.New("the catalog was not changed")

// Rejected marks the error of a write that has certainly changed nothing, and never
// will. The caller will delete the files that the write was to add.
func Rejected(err error) error { return fault.Errorf(errRejected, "%w", err) }

// IsRejected reports whether a Registry's write is certain to have changed nothing.
// Any other error from a Registry leaves the outcome in doubt.
func IsRejected(err error) bool {
	return errors.Is(err, errRejected) || errors.Is(err, ErrStale) || errors.Is(err, fault.ErrTableExists)
}

// Unknown returns the error for a change to base whose outcome could not be learned.
// For a table that was being created, base has a name and no metadata.
func Unknown(base State, cause error) error {
	if IsRejected(cause) {
		// Only the text is kept. A caller that found a rejection in the error
		// would delete the new files, or commit them a second time.
		cause = errors.New(cause.Error())
	}
	if base.Metadata == nil {
		return fault.Errorf(fault.ErrUnknownOutcome,
			"%s may or may not have been created, so no file was deleted: %w", base.Name, cause)
	}
	return fault.Errorf(fault.ErrUnknownOutcome,
		"the commit to %s may or may not have happened, so no file was deleted; "+
			"look at its snapshots before trying again: %w", base.Name, cause)
}

// settle turns the result of a Registry's write, which was to replace base by next,
// into one of the three outcomes.
func (c *pointers) settle(ctx context.Context, base, next State, err error) error {
	if err == nil || IsRejected(err) || errors.Is(err, fault.ErrUnknownOutcome) {
		return err // The Registry has settled it.
	}
	if c.landed(ctx, next) {
		return nil
	}
	return Unknown(base, err)
}

// landed looks for proof that a write whose reply was lost took effect: the table is
// at next, or has next in its log of earlier metadata files. A false result proves
// nothing, because the write may still be on its way.
func (c *pointers) landed(ctx context.Context, next State) bool {
	// The end of ctx is often why the reply was lost, so it must not stop the look.
	current, err := c.Load(context.WithoutCancel(ctx), next.Name)
	if err != nil {
		return false
	}
	for previous := range current.Metadata.PreviousFiles() {
		if previous.MetadataFile == next.Location {
			return true
		}
	}
	return current.Location == next.Location
}
