package commit

import (
	"context"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
)

// dropOldMetadata removes the metadata files that a commit has pushed out of the metadata
// log, if the table asks for that. A failure leaves orphans, and does not fail the commit.
func (c *Committer) dropOldMetadata(ctx context.Context, before, after catalog.State) {
	if !setting.JavaBool(after.Metadata.Properties(), table.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	if !c.mayDelete(ctx, after) {
		return
	}
	if catalog.FolderVersion(after.Location) >= 0 {
		// The table is in a Hadoop catalog, where Java needs some versions to stay.
		_ = cleanup.TrimVersions(ctx, after)
		return
	}

	logged := map[string]bool{}
	for entry := range after.Metadata.PreviousFiles() {
		logged[entry.MetadataFile] = true
	}
	// The log of a registered copy names the files of the original, which must stay.
	owned := cleanup.Owned(after.Metadata)
	for entry := range before.Metadata.PreviousFiles() {
		if !logged[entry.MetadataFile] && owned(entry.MetadataFile) {
			_ = before.Files.Remove(ctx, entry.MetadataFile)
		}
	}
}

// mayDelete asks the table's guard. The search for a second name lists the whole
// catalog, which is too much for every commit, so its answer is kept for a while.
func (c *Committer) mayDelete(ctx context.Context, state catalog.State) bool {
	guard := cleanup.Guard{Catalog: c.Catalog, Table: state}
	if guard.CheckSettings() != nil {
		return false
	}
	checked, ok := c.guarded.Load(state.Name)
	if ok && time.Since(checked.(time.Time)) < catalog.SightingLife {
		return true
	}
	if guard.CheckAliases(ctx) != nil {
		return false
	}
	c.guarded.Store(state.Name, time.Now())
	return true
}
