// Package loaded holds a table as it was when it was loaded from its catalog.
//
// Every operation of storage starts from a [Table]. It has the table's metadata, reads
// the list of live files on first use, and commits changes. Methods such as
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

	mu    sync.Mutex
	files *rewrite.LiveFiles // nil until first used
}

// An overlay lays uncommitted writes over the files of a table.
type overlay struct {
	under *Table
	apply func(committed *rewrite.LiveFiles) *rewrite.LiveFiles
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
	_, err := t.Committer.Land(ctx, t.State, attempt)
	return err
}

// CommitSnapshot commits the snapshot that produce makes on the newest version of the
// table, and returns its id. It removes the staged files that the table does not come to use.
func (t *Table) CommitSnapshot(ctx context.Context, produce commit.Producer, staged ...*fileio.Staging) (int64, error) {
	return t.Committer.CommitSnapshot(ctx, t.State, staged, produce)
}

// Files returns the live files of the snapshot that t stands for. The first call reads its manifests.
func (t *Table) Files(ctx context.Context) (*rewrite.LiveFiles, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files != nil {
		return t.files, nil
	}

	if t.overlay != nil {
		committed, err := t.overlay.under.Files(ctx)
		if err != nil {
			return nil, err
		}
		t.files = t.overlay.apply(committed)
		return t.files, nil
	}

	var err error
	t.files, err = t.read(ctx, t.Metadata())
	return t.files, err
}

// FilesIfRead returns what Files has returned, or nil if it has not yet succeeded.
func (t *Table) FilesIfRead() *rewrite.LiveFiles {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files
}

// FilesAt returns the live files of t's branch in the version that a change is
// being committed onto, which is t's own or a later one.
func (t *Table) FilesAt(ctx context.Context, m table.Metadata) (*rewrite.LiveFiles, error) {
	if t.Past != nil {
		return nil, t.errPast()
	}
	if m == t.Metadata() {
		return t.Files(ctx)
	}
	if t.check != nil {
		if err := t.check(m); err != nil {
			return nil, err
		}
	}
	return t.read(ctx, m)
}

func (t *Table) read(ctx context.Context, m table.Metadata) (*rewrite.LiveFiles, error) {
	view, err := t.view(ctx, m)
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

// WithCommitCheck returns the table with a check that FilesAt applies to every later version.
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

// WithState returns another version of the table, on the same branch. The two share
// a Reader, so a manifest that both have is read only once.
func (t *Table) WithState(state catalog.State) *Table {
	with := New(t.Committer, t.Budget, state)
	with.Reader = t.Reader
	with.Branch = t.Branch
	return with
}

// WithFiles returns the table as if it had only the given files.
func (t *Table) WithFiles(files *rewrite.LiveFiles) *Table {
	with := t.WithState(t.State)
	with.files = files
	return with
}

// WithOverlay returns the table as a transaction reads it. On first use, apply adds
// the transaction's writes to the committed files.
func (t *Table) WithOverlay(apply func(committed *rewrite.LiveFiles) *rewrite.LiveFiles) *Table {
	with := t.WithState(t.State)
	with.overlay = &overlay{under: t, apply: apply}
	return with
}

// HasOverlay reports whether the table shows writes that are not committed.
func (t *Table) HasOverlay() bool { return t.overlay != nil }
