package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/metafile"
)

// javaCommitTime is how long a commit of Java's may take from its last write to its
// rename. If it takes longer, we stop it, and Java has to try again.
const javaCommitTime = 10 * time.Second

// Create implements catalog.Catalog.
func (c *folders) Create(ctx context.Context, name catalog.Name, metadata table.Metadata) error {
	_, err := c.publish(ctx, catalog.State{Name: name}, metadata)
	if errors.Is(err, catalog.ErrStale) {
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", name)
	}
	return err
}

// Commit implements catalog.Catalog.
func (c *folders) Commit(ctx context.Context, base catalog.State, updates []table.Update) (catalog.State, error) {
	metadata, err := metafile.Update(base.Metadata, updates, base.Location)
	if err != nil {
		return catalog.State{}, fmt.Errorf("update the metadata of %s: %w", base.Name, err)
	}
	return c.publish(ctx, base, metadata)
}

// An attempt is one try at giving a table its next version.
type attempt struct {
	*folders
	dir     string        // the table's folder
	temp    string        // the name under which the new file is written
	version int           // the number that the new file is to have
	base    catalog.State // has no metadata if the table is being created
	next    catalog.State
}

// publish makes metadata the version that follows base, in four steps:
//
//  1. Write the file under a temporary name.
//  2. Check that the table has not moved on.
//  3. Link the file to its name, vN.metadata.json. Others can see the commit from here on.
//  4. Confirm that the file is durable, and that no other writer has replaced or passed it.
//
// A failure before the link is a rejection. After it, the outcome is unknown unless step 4 can tell.
func (c *folders) publish(ctx context.Context, base catalog.State, metadata table.Metadata) (catalog.State, error) {
	a, err := c.newAttempt(ctx, base, metadata)
	if err != nil {
		return catalog.State{}, err
	}

	staging := fileio.NewStaging(c.fs)
	defer staging.Sweep(ctx) // This removes only the temporary name.
	if err := a.write(ctx, staging); err != nil {
		return catalog.State{}, err
	}
	if err := a.checkCurrent(ctx); err != nil {
		return catalog.State{}, err
	}

	ctx = context.WithoutCancel(ctx) // Stopping now would only make the outcome unknown.
	if err := a.link(ctx); err != nil {
		return catalog.State{}, err
	}
	err = a.confirm(ctx)
	if errors.Is(err, catalog.ErrStale) {
		return catalog.State{}, err
	}
	if err != nil {
		return catalog.State{}, catalog.Unknown(base, err)
	}

	c.parsed.Add(base.Name, a.next)
	return a.next, nil
}

func (c *folders) newAttempt(ctx context.Context, base catalog.State, metadata table.Metadata) (*attempt, error) {
	dir, err := c.Folder(ctx, base.Name)
	if err != nil {
		return nil, err
	}
	_, hasMetadataPath := metadata.Properties()[table.WriteMetadataPathKey]
	if hasMetadataPath || !sameDir(metadata.Location(), dir) {
		return nil, fault.Errorf(fault.ErrUnsupported,
			"a Hadoop catalog finds %s by its folder, %s, so it can have neither another location nor %s",
			base.Name, dir, table.WriteMetadataPathKey)
	}

	version := 1
	if base.Metadata != nil {
		version = catalog.FolderVersion(base.Location) + 1
	}
	return &attempt{
		folders: c,
		dir:     dir,
		temp:    filepath.Join(metadataDir(dir), uuid.NewString()+"-metadata.temp"),
		version: version,
		base:    base,
		next:    catalog.State{Name: base.Name, Metadata: metadata, Files: c.fs},
	}, nil
}

// write writes the new metadata file under its temporary name.
func (a *attempt) write(ctx context.Context, files fileio.FS) error {
	codec, err := a.codec()
	if err != nil {
		return err
	}
	data, extension, err := codec.Encode(a.next.Metadata)
	if err != nil {
		return err
	}

	if err := fileio.WriteFile(ctx, files, a.temp, data); err != nil {
		return err
	}
	a.next.Location = versionFile(a.dir, a.version, extension)
	a.next.Stamp = stamp(a.temp)
	return nil
}

// codec returns the codec of the new file. That is part of the file's name, and another writer
// notices only a file under the name that it wants itself. So a version that changes the codec
// still uses the old one.
func (a *attempt) codec() (catalog.Codec, error) {
	next, err := catalog.CodecOf(a.next.Metadata)
	if err != nil || a.base.Metadata == nil {
		return next, err
	}
	return catalog.CodecOf(a.base.Metadata)
}

// checkCurrent returns catalog.ErrStale unless the table is still at a.base. That the next
// name is free does not prove it: that version may have been committed and deleted again.
func (a *attempt) checkCurrent(ctx context.Context) error {
	l, err := a.listAfterJava(ctx)
	if err != nil {
		return err
	}
	tempIsGone := a.next.Stamp == "" // as it is if the table was dropped
	if l.version() != a.base.Version() || tempIsGone {
		return catalog.ErrStale
	}
	return nil
}

// listAfterJava lists the table once the commits that Java has under way are over. Java
// checks that a name is free and then renames its file to it, which would replace a file
// that we linked in between.
func (a *attempt) listAfterJava(ctx context.Context) (listing, error) {
	l, err := list(a.dir)
	if err != nil || len(l.pending) == 0 {
		return l, err
	}

	deadline := time.Now().Add(javaCommitTime)
	for slices.ContainsFunc(l.pending, isFresh) && time.Now().Before(deadline) {
		if err := retry.Sleep(ctx, time.Millisecond); err != nil {
			return listing{}, err
		}
	}

	// A writer that seems dead may wake. Without its file it can overwrite nothing, and tries again.
	for _, file := range l.pending {
		if err := os.Rename(file, file+".abandoned"); err != nil && !absent(err) {
			return listing{}, fmt.Errorf("stop another writer's unfinished commit: %w", err)
		}
	}
	return list(a.dir)
}

// isFresh reports whether a file is still there, and so new that its writer is worth waiting for.
func isFresh(file string) bool {
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()).Abs() < javaCommitTime
}

// link gives the file its name by a hard link. Unlike a rename, that replaces nothing.
func (a *attempt) link(ctx context.Context) error {
	// A deleted file of the same name may have left its checksum, by which Java would reject ours.
	if err := os.Remove(fileio.Sidecar(a.next.Location)); err != nil && !absent(err) {
		return err
	}

	err := intercept.Do(ctx, intercept.Swap, a.base.Name.String(), func() error {
		return os.Link(a.temp, a.next.Location)
	})
	found := stamp(a.next.Location)
	switch {
	case err == nil:
		return nil
	case found == a.next.Stamp:
		return nil // NFS may repeat the call, and report that the second one failed.
	case errors.Is(err, fs.ErrExist) && found != "":
		return catalog.ErrStale // Another writer has taken the name.
	case absent(err):
		return catalog.ErrStale // The table was dropped, and our file went with its folder.
	case errors.Is(err, syscall.EPERM), errors.Is(err, errors.ErrUnsupported):
		return fault.Errorf(fault.ErrUnsupported,
			"a Hadoop catalog needs a file system with hard links, for commits that overwrite no other: %w", err)
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.ENOSPC),
		errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EROFS):
		return err // With these, no link was made.
	}
	return catalog.Unknown(a.base, err)
}

// confirm makes sure that the linked file is part of the table's history, and will stay so.
// Any error but catalog.ErrStale leaves that in doubt, since others may have built on the file.
func (a *attempt) confirm(ctx context.Context) error {
	if err := fileio.SyncDir(ctx, metadataDir(a.dir)); err != nil {
		return err
	}
	l, err := a.listAfterJava(ctx)
	if err != nil {
		return err
	}

	files := filesOfVersion(a.dir, a.version)
	replaced := len(files) == 1 && stamp(files[0]) != a.next.Stamp
	if len(files) > 1 || replaced {
		return fmt.Errorf("another writer committed version %d at the same moment", a.version)
	}
	if l.version() != a.next.Version() {
		return a.checkAncestry(ctx)
	}

	a.writeHint(ctx, a.dir, a.version)
	return nil
}

// checkAncestry judges a commit after which the table already has a later version. That may
// build on our file, and we have committed. Or it may build on an earlier file of the same
// name, which was committed and deleted while we were held up, and we are stale.
func (a *attempt) checkAncestry(ctx context.Context) error {
	now, err := a.read(ctx, a.base.Name, a.dir)
	if err != nil {
		return err
	}
	added := a.addedSnapshot()
	if added != nil && now.Metadata.SnapshotByID(added.SnapshotID) != nil {
		return nil
	}

	// The log has the timestamp of the file that the table went through at our version.
	if logged, ok := a.findInLog(now.Metadata); ok {
		if logged.TimestampMs != a.next.Metadata.LastUpdatedMillis() {
			_ = a.fs.Remove(ctx, a.next.Location) // If our file stays, it only looks like an old version.
			return catalog.ErrStale
		}
		// Two writers can have the same timestamp, so that is not enough if our snapshot is missing.
		if added == nil {
			return nil
		}
	}
	return fmt.Errorf("the table is already at %s, which does not show whether it builds on version %d",
		now.Location, a.version)
}

// findInLog returns the entry for the attempt's version in a later version's log of metadata files.
func (a *attempt) findInLog(later table.Metadata) (table.MetadataLogEntry, bool) {
	if later.TableUUID() != a.next.Metadata.TableUUID() {
		return table.MetadataLogEntry{}, false
	}
	// The newest entry counts. A table that Java has registered starts again at 1,
	// and its log has the old numbers too.
	for _, logged := range slices.Backward(slices.Collect(later.PreviousFiles())) {
		if catalog.FolderVersion(logged.MetadataFile) == a.version {
			return logged, true
		}
	}
	return table.MetadataLogEntry{}, false
}

// addedSnapshot returns the stub of a snapshot that the attempt adds, or nil if it adds none.
func (a *attempt) addedSnapshot() *table.Snapshot {
	all := history.Stubs(a.next.Metadata)
	if len(all) == 0 {
		return nil
	}
	last := &all[len(all)-1]
	if a.base.Metadata != nil && a.base.Metadata.SnapshotByID(last.SnapshotID) != nil {
		return nil
	}
	return last
}
