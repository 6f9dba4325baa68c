package commit

import (
	"context"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
)

// dropOldMetadata removes the metadata files that have left the log, if the
// table asks for that. Failures leave orphans, not a failed commit.
func (c *Committer) dropOldMetadata(ctx context.Context, before, after catalog.State) {
	if !strings.EqualFold(after.Metadata.Properties()[table.MetadataDeleteAfterCommitEnabledKey], "true") {
		return
	}
	if !c.mayDelete(ctx, after) {
		return
	}
	if catalog.FolderVersion(after.Location) >= 0 {
		_ = cleanup.TrimVersions(ctx, after)
		return
	}
	logged := map[string]bool{}
	for entry := range after.Metadata.PreviousFiles() {
		logged[entry.MetadataFile] = true
	}
	// The log of a registered copy names the files of the original.
	owned := cleanup.Owned(after.Metadata)
	for entry := range before.Metadata.PreviousFiles() {
		if !logged[entry.MetadataFile] && owned(entry.MetadataFile) {
			_ = before.Files.Remove(ctx, entry.MetadataFile)
		}
	}
}

// mayDelete asks the guard. The look for a second name lists the whole
// catalog, which is too much for every commit, so its answer is kept for a while.
func (c *Committer) mayDelete(ctx context.Context, state catalog.State) bool {
	guard := cleanup.Guard{Catalog: c.Catalog, Table: state}
	if guard.CheckSettings() != nil {
		return false
	}
	if at, ok := c.guarded.Load(state.Name); ok && time.Since(at.(time.Time)) < catalog.SightingLife {
		return true
	}
	if guard.CheckAliases(ctx) != nil {
		return false
	}
	c.guarded.Store(state.Name, time.Now())
	return true
}
