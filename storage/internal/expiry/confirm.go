package expiry

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// confirm returns why no garbage may be deleted, if an expiry that was planned on
// base has landed on something else. A server cannot be told to insist that no ref
// or snapshot has appeared, and it drops a ref whose snapshot expires.
func (e *Expiry) confirm(ctx context.Context, base, next catalog.State) error {
	between, err := catalog.Between(ctx, base, next)
	if err != nil {
		return fmt.Errorf("the metadata that it replaced cannot be read, so it may have dropped a new tag or branch: %w", err)
	}
	expired := make(map[int64]bool, len(e.Snapshots))
	for _, id := range e.Snapshots {
		expired[id] = true
	}
	for _, version := range between {
		for name, ref := range version.Metadata.Refs() {
			if expired[ref.SnapshotID] && !slices.Contains(e.Refs, name) {
				return fmt.Errorf("it dropped the %s %q, which another writer had just put on snapshot %d; %s still has both, so copy what you need from it before orphans are removed",
					ref.SnapshotRefType, name, ref.SnapshotID, version.Location)
			}
		}
	}
	if err := e.table.Guard().At(next.Metadata).CheckSettings(); err != nil {
		return err
	}
	// After a lost answer, next may be another writer's commit that expired the same snapshots and did more.
	unplanned := func(s table.Snapshot) bool {
		return expired[s.SnapshotID] || base.Metadata.SnapshotByID(s.SnapshotID) == nil
	}
	if len(between) == 0 && !slices.ContainsFunc(next.Metadata.Snapshots(), unplanned) {
		return nil
	}
	if err := e.checkUnused(ctx, between); err != nil {
		return err
	}
	return e.checkUnneeded(ctx, next.Metadata)
}

// checkUnused finds a snapshot that was written meanwhile with a schema or spec which has now gone.
func (e *Expiry) checkUnused(ctx context.Context, between []catalog.State) error {
	if len(e.Schemas)+len(e.Specs) == 0 {
		return nil
	}
	for _, version := range between {
		schemas, specs, err := e.walker.Unused(ctx, version.Metadata, e.Snapshots)
		if err != nil {
			return fmt.Errorf("what others committed meanwhile cannot be read: %w", err)
		}
		usedSchema := func(id int) bool {
			return !slices.Contains(schemas, id) && slices.ContainsFunc(version.Metadata.Schemas(), func(s *iceberg.Schema) bool { return s.ID == id })
		}
		usedSpec := func(id int) bool { return !slices.Contains(specs, id) && version.Metadata.PartitionSpecByID(id) != nil }
		if slices.ContainsFunc(e.Schemas, usedSchema) || slices.ContainsFunc(e.Specs, usedSpec) {
			return fmt.Errorf("it removed a schema or partition spec that a snapshot committed meanwhile uses; %s still has it", version.Location)
		}
	}
	return nil
}

// checkUnneeded finds garbage that a version of the table reaches after all.
func (e *Expiry) checkUnneeded(ctx context.Context, m table.Metadata) error {
	needed, err := e.walker.Reach(ctx, m, m.Snapshots())
	if err != nil {
		return fmt.Errorf("what others committed meanwhile cannot be read: %w", err)
	}
	var paths fileio.Resolver
	garbage := make(map[fileio.URI]bool, len(e.Garbage))
	for _, g := range e.Garbage {
		garbage[paths.File(g.Location)] = true
	}
	for _, f := range needed {
		if slices.ContainsFunc(paths.Needs(f.Location), func(u fileio.URI) bool { return garbage[u] }) {
			return fmt.Errorf("a snapshot that it did not expect to remain needs %s", f.Location)
		}
	}
	return nil
}
