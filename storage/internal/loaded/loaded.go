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
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Table is a table as it was when loaded. It never changes.
type Table struct {
	Committer *commit.Committer
	Budget    *budget.Budget
	State     catalog.State
	Schema    *iceberg.Schema
	Reader    *snapshot.Reader
	Branch    string
	Past      *table.Snapshot            // see At
	Summary   map[string]string          // see WithSummary
	check     func(table.Metadata) error // see WithCommitCheck
	draft     *overlay                   // see Transaction.Table

	mu    sync.Mutex
	files *rewrite.State // read on first use
}

func New(committer *commit.Committer, b *budget.Budget, state catalog.State) *Table {
	state = state.GuardFiles()
	return &Table{Committer: committer, Budget: b, State: state, Schema: state.Metadata.CurrentSchema(), Reader: snapshot.NewReader(state.Files), Branch: table.MainBranch}
}

// Name returns the table's name.
func (t *Table) Name() catalog.Name { return t.State.Name }

// Metadata returns the contents of the table's metadata file.
func (t *Table) Metadata() table.Metadata { return t.State.Metadata }

// WithSummary returns the table with more entries for the summary of each snapshot
// that Snapshot.Commit or a ManifestRewrite commits.
func (t *Table) WithSummary(entries map[string]string) *Table {
	with := t.copy()
	with.Summary = maps.Clone(entries)
	return with
}

// WithCommitCheck returns the table with a check for the versions that others commit while
// a rewrite is under way. If the newest fails it, the rewrite ends with the check's error.
func (t *Table) WithCommitCheck(check func(table.Metadata) error) *Table {
	with := t.copy()
	with.check = check
	return with
}

func (t *Table) copy() *Table {
	c := New(t.Committer, t.Budget, t.State)
	c.Schema = t.Schema
	c.Branch = t.Branch
	c.Past = t.Past
	c.Summary = t.Summary
	c.check = t.check
	return c
}

// loaded returns the files of the snapshot that was current when t was loaded.
func (t *Table) Files(ctx context.Context) (_ *rewrite.State, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files == nil && t.draft != nil {
		committed, err := t.draft.base.Files(ctx)
		if err != nil {
			return nil, err
		}
		t.files = t.draft.Over(committed)
	}
	if t.files == nil {
		t.files, err = t.read(ctx, t.State.Metadata)
	}
	return t.files, err
}

// at returns the files of a version of the table, which is t's or a later one.
func (t *Table) FilesAt(ctx context.Context, m table.Metadata) (*rewrite.State, error) {
	if t.Past != nil {
		return nil, t.errPast()
	}
	if m == t.State.Metadata {
		return t.Files(ctx)
	}
	if t.check != nil {
		if err := t.check(m); err != nil {
			return nil, err
		}
	}
	return t.read(ctx, m)
}

func (t *Table) read(ctx context.Context, m table.Metadata) (*rewrite.State, error) {
	view, err := t.view(ctx, m)
	if err != nil {
		return nil, err
	}
	return rewrite.NewState(view, t.Budget), nil
}

func (t *Table) WithState(state catalog.State) *Table {
	with := New(t.Committer, t.Budget, state)
	with.Reader = t.Reader
	with.Branch = t.Branch
	return with
}

func (t *Table) Catalog() catalog.Catalog { return t.Committer.Catalog }

func (t *Table) Guard() cleanup.Guard { return cleanup.Guard{Catalog: t.Catalog(), Table: t.State} }

func (t *Table) Served() bool {
	_, ok := t.Catalog().(catalog.Server)
	return ok
}

func (t *Table) FilesIfRead() *rewrite.State {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.files
}

func (t *Table) WithFiles(files *rewrite.State) *Table {
	with := t.WithState(t.State)
	with.files = files
	return with
}

func (t *Table) WithOverlay(over func(*rewrite.State) *rewrite.State) *Table {
	with := t.WithState(t.State)
	with.draft = &overlay{t, over}
	return with
}

func (t *Table) HasOverlay() bool { return t.draft != nil }

type overlay struct {
	base *Table
	Over func(*rewrite.State) *rewrite.State
}

// KeepsDeleted reports whether the table's store only tags or leaves the files that it is
// asked to delete, as S3 does with s3.delete-enabled=false.
func (t *Table) KeepsDeleted() bool { return t.State.Files.KeepsDeleted(t.State.Metadata.Location()) }
