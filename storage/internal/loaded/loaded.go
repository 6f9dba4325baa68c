// Package loaded holds a table as it was when it was loaded from its catalog.
//
// Every operation of storage starts from a [Table]. It has the table's metadata, reads
// as many of the live files as are asked for, and commits changes. Methods such as
// [Table.OnBranch] and [Table.At] derive a Table that stands for another snapshot.
package loaded

import (
	"context"
	"maps"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Table is one version of a table, seen on one branch or at one past snapshot.
// It never changes, and is safe for concurrent use.
type Table struct {
	Committer *commit.Committer
	Budget    *budget.Budget
	State     catalog.State
	Reader    *snapshot.Reader

	// Schema is the current schema, or that of Past.
	Schema *iceberg.Schema
	// Branch is the branch to read and commit to. It is "" if Past is set.
	Branch string
	// Past, if not nil, is the snapshot to read in place of a branch's newest.
	Past *table.Snapshot
	// Summary has more entries for the summaries of the snapshots that rewrites commit.
	Summary map[string]string

	check   func(table.Metadata) error // see WithCommitCheck
	overlay *overlay                   // see WithOverlay
	addedBy map[int64]bool             // see AddedBy

	pieces keptPieces

	mu    sync.Mutex
	whole *rewrite.LiveFiles // nil until readWhole has succeeded
}

// An Overlay lays uncommitted writes over a piece of a table. It must add new files only to the last.
type Overlay func(committed *rewrite.LiveFiles, last bool) *rewrite.LiveFiles

type overlay struct {
	under *Table
	apply Overlay
}

// New returns a version of a table, on its main branch.
func New(committer *commit.Committer, b *budget.Budget, state catalog.State) *Table {
	state = state.GuardFiles()
	return &Table{
		Committer: committer,
		Budget:    b,
		State:     state,
		Reader:    snapshot.NewReader(state.Files),
		Schema:    state.Metadata.CurrentSchema(),
		Branch:    table.MainBranch,
	}
}

// Name returns the table's name.
func (t *Table) Name() catalog.Name { return t.State.Name }

// Metadata returns the contents of the table's metadata file.
func (t *Table) Metadata() table.Metadata { return t.State.Metadata }

// Catalog returns the catalog that has the table.
func (t *Table) Catalog() catalog.Catalog { return t.Committer.Catalog }

// Served reports whether the catalog is a catalog.Server, which writes the metadata files itself.
func (t *Table) Served() bool {
	_, ok := t.Catalog().(catalog.Server)
	return ok
}

// Guard returns the guard that says whether the table's files may be deleted.
func (t *Table) Guard() cleanup.Guard {
	return cleanup.Guard{Catalog: t.Catalog(), Table: t.State}
}

// KeepsDeleted reports whether the table's store only tags or leaves the files that it is asked to delete.
func (t *Table) KeepsDeleted() bool { return t.State.Files.KeepsDeleted(t.Metadata().Location()) }

// Newest loads whatever the catalog has under the table's name now.
func (t *Table) Newest(ctx context.Context) (catalog.State, error) {
	return t.Catalog().Load(ctx, t.Name())
}

// Commit commits the updates that attempt works out on the newest version of the table.
func (t *Table) Commit(ctx context.Context, attempt commit.Attempt) error {
	_, err := t.Committer.Land(ctx, t.State, commit.Writer, attempt)
	return err
}

// CommitSnapshot commits the snapshot that produce makes on the newest version of the
// table, and returns its id. It removes the staged files that the table does not come to use.
func (t *Table) CommitSnapshot(ctx context.Context, produce commit.Producer, staged ...*fileio.Staging) (int64, error) {
	return t.Committer.CommitSnapshot(ctx, t.State, commit.Writer, staged, produce)
}

// CommitRewrite is CommitSnapshot for maintenance, which does not give up as soon as a writer may.
func (t *Table) CommitRewrite(ctx context.Context, produce commit.Producer, staged ...*fileio.Staging) (int64, error) {
	return t.Committer.CommitSnapshot(ctx, t.State, commit.Maintenance, staged, produce)
}

// SelectAt reads some of the live files of t's branch in the version that a change is
// being committed onto, which is t's own or a later one.
func (t *Table) SelectAt(ctx context.Context, m table.Metadata, sel snapshot.Selection) (*rewrite.LiveFiles, error) {
	if err := t.checkCommit(m); err != nil {
		return nil, err
	}
	return t.read(ctx, m, sel)
}

// Select reads some of the live files of the snapshot that t stands for.
func (t *Table) Select(ctx context.Context, sel snapshot.Selection) (*rewrite.LiveFiles, error) {
	return t.read(ctx, t.Metadata(), sel)
}

// Advance returns files of t's branch as they are in the version that a change is being
// committed onto. See snapshot.View.Advance.
func (t *Table) Advance(ctx context.Context, files *rewrite.LiveFiles, m table.Metadata) (*rewrite.LiveFiles, error) {
	if err := t.checkCommit(m); err != nil {
		return nil, err
	}
	if m == files.Metadata {
		return files, nil
	}
	view, err := files.Advance(ctx, m)
	if err != nil {
		return nil, err
	}
	return rewrite.NewLiveFiles(view, t.Budget), nil
}

// checkCommit fails if a change of t's files must not be committed onto a version.
func (t *Table) checkCommit(m table.Metadata) error {
	if t.Past != nil {
		return t.errPast()
	}
	if m == t.Metadata() || t.check == nil {
		return nil
	}
	return t.check(m)
}

func (t *Table) read(ctx context.Context, m table.Metadata, sel snapshot.Selection) (*rewrite.LiveFiles, error) {
	view, err := t.view(ctx, m, sel)
	if err != nil {
		return nil, err
	}
	return rewrite.NewLiveFiles(view, t.Budget), nil
}

// WithSummary returns the table with another Summary.
func (t *Table) WithSummary(entries map[string]string) *Table {
	with := t.clone()
	with.Summary = maps.Clone(entries)
	return with
}

// WithCommitCheck returns the table with a check that SelectAt and Advance apply to every later version.
func (t *Table) WithCommitCheck(check func(table.Metadata) error) *Table {
	with := t.clone()
	with.check = check
	return with
}

// clone returns a table with t's settings, which has no overlay and has read nothing.
func (t *Table) clone() *Table {
	c := New(t.Committer, t.Budget, t.State)
	c.Schema = t.Schema
	c.Branch = t.Branch
	c.Past = t.Past
	c.Summary = t.Summary
	c.check = t.check
	return c
}

// WithState returns another version of the table, on the same branch. The two share a Reader,
// so if both are read whole, a manifest that they have in common is read only once.
func (t *Table) WithState(state catalog.State) *Table {
	with := New(t.Committer, t.Budget, state)
	with.Reader = t.Reader
	with.Branch = t.Branch
	return with
}

// WithOverlay returns the table as a statement or transaction reads it, with its own writes.
// Only Pieces shows those.
func (t *Table) WithOverlay(apply Overlay) *Table {
	with := t.WithState(t.State)
	with.overlay = &overlay{under: t, apply: apply}
	return with
}

// HasOverlay reports whether the table shows writes that are not committed.
func (t *Table) HasOverlay() bool { return t.overlay != nil }
