package expiry

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
)

// confirm looks at an expiry that a REST server has committed. It returns why no garbage
// may be deleted, or nil if all of it may.
//
// The expiry was planned on base, but may have landed on a later version: a server
// cannot be told to insist that no ref or snapshot has appeared, and it drops a ref whose
// snapshot expires. So confirm reads the versions between base and next.
func (e *Expiry) confirm(ctx context.Context, base, next catalog.State) error {
	between, err := catalog.Between(ctx, base, next)
	if err != nil {
		return fmt.Errorf(
			"the metadata that it replaced cannot be read, so it may have dropped a new tag or branch: %w", err)
	}
	expired := setOf(e.Snapshots)

	if err := e.checkNoRefLost(between, expired); err != nil {
		return err
	}
	if err := e.table.Guard().At(next.Metadata).CheckSettings(); err != nil {
		return err
	}

	// After a lost answer, next may be another writer's commit that expired the same snapshots and did more.
	retained := map[int64]bool{}
	for _, s := range base.Metadata.Snapshots() {
		retained[s.SnapshotID] = !expired[s.SnapshotID]
	}
	unexpected := func(s table.Snapshot) bool { return !retained[s.SnapshotID] }
	asPlanned := len(between) == 0 && !slices.ContainsFunc(next.Metadata.Snapshots(), unexpected)
	if asPlanned {
		return nil
	}

	if err := e.checkStillUnused(ctx, between); err != nil {
		return err
	}
	return e.checkStillUnneeded(ctx, next.Metadata)
}

// checkNoRefLost fails if another writer had put a ref on a snapshot that has now expired.
func (e *Expiry) checkNoRefLost(between []catalog.State, expired map[int64]bool) error {
	removed := setOf(e.Refs)
	for _, version := range between {
		for name, ref := range version.Metadata.Refs() {
			if expired[ref.SnapshotID] && !removed[name] {
				return fmt.Errorf("it dropped the %s %q, which another writer had just put on snapshot %d; "+
					"%s still has both, so copy what you need from it before orphans are removed",
					ref.SnapshotRefType, name, ref.SnapshotID, version.Location)
			}
		}
	}
	return nil
}

// checkStillUnused fails if a snapshot was written meanwhile with a schema or spec that has now gone.
func (e *Expiry) checkStillUnused(ctx context.Context, between []catalog.State) error {
	if len(e.Schemas) == 0 && len(e.Specs) == 0 {
		return nil
	}
	for _, version := range between {
		m := version.Metadata
		unusedSchemas, unusedSpecs, err := e.planner.usage.Unused(ctx, m, e.Snapshots, e.kept)
		if err != nil {
			return fmt.Errorf("what others committed meanwhile cannot be read: %w", err)
		}

		usesSchema := func(id int) bool {
			exists := slices.ContainsFunc(m.Schemas(), func(s *iceberg.Schema) bool { return s.ID == id })
			return exists && !slices.Contains(unusedSchemas, id)
		}
		usesSpec := func(id int) bool {
			exists := m.PartitionSpecByID(id) != nil
			return exists && !slices.Contains(unusedSpecs, id)
		}
		if slices.ContainsFunc(e.Schemas, usesSchema) || slices.ContainsFunc(e.Specs, usesSpec) {
			return fmt.Errorf("it removed a schema or partition spec that a snapshot committed meanwhile uses; "+
				"%s still has it", version.Location)
		}
	}
	return nil
}

// checkStillUnneeded fails if a version of the table reaches some of the garbage after all.
func (e *Expiry) checkStillUnneeded(ctx context.Context, m table.Metadata) error {
	if e.Garbage.Len() == 0 {
		return nil
	}
	location, found, err := e.firstNeeded(ctx, m)
	if err != nil {
		return fmt.Errorf("what others committed meanwhile cannot be read: %w", err)
	}
	if found {
		return fmt.Errorf("a snapshot that it did not expect to remain needs %s", location)
	}
	return nil
}

// firstNeeded looks for garbage in the snapshots of a version that the plan did not retain.
func (e *Expiry) firstNeeded(ctx context.Context, m table.Metadata) (location string, found bool, err error) {
	unexpected, err := e.kept.Beyond(ctx, m, m.Snapshots())
	if err != nil {
		return "", false, err
	}
	garbage, err := cleanup.FileSet(ctx, func(add func(cleanup.File) error) error { return e.Garbage.Each(ctx, add) })
	if err != nil {
		return "", false, err
	}
	defer garbage.Close()
	return cleanup.FirstNeeded(ctx, garbage, unexpected)
}
