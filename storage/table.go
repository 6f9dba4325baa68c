package storage

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Table is a table as it was when loaded. It never changes.
type Table struct {
	catalog *Catalog
	state   catalog.State
	schema  *iceberg.Schema
	reader  *snapshot.Reader
	branch  string
	past    *table.Snapshot            // see At
	summary map[string]string          // see WithSummary
	check   func(table.Metadata) error // see WithCommitCheck
	draft   *overlay                   // see Transaction.Table

	mu    sync.Mutex
	files *rewrite.State // read on first use
}

func newTable(c *Catalog, state catalog.State) *Table {
	state = state.GuardFiles()
	return &Table{catalog: c, state: state, schema: state.Metadata.CurrentSchema(), reader: snapshot.NewReader(state.Files), branch: table.MainBranch}
}

// Name returns the table's name.
func (t *Table) Name() Name { return Name(t.state.Name) }

// Version is opaque, and changes with every commit.
func (t *Table) Version() string { return t.state.Version() }

// Metadata returns the contents of the table's metadata file.
func (t *Table) Metadata() table.Metadata { return t.state.Metadata }

// Encrypted reports whether the table's files must be encrypted. Sinter adds no file to such a table.
func (t *Table) Encrypted() bool { return catalog.Encrypted(t.state.Metadata) }

// Schema returns the current schema.
func (t *Table) Schema() *iceberg.Schema { return t.schema }

// WithSummary returns the table with more entries for the summary of each snapshot
// that Snapshot.Commit or a ManifestRewrite commits.
func (t *Table) WithSummary(entries map[string]string) *Table {
	with := t.copy()
	with.summary = maps.Clone(entries)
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
	c := newTable(t.catalog, t.state)
	c.schema = t.schema
	c.branch = t.branch
	c.past = t.past
	c.summary = t.summary
	c.check = t.check
	return c
}

// loaded returns the files of the snapshot that was current when t was loaded.
func (t *Table) loaded(ctx context.Context) (_ *rewrite.State, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.files == nil && t.draft != nil {
		committed, err := t.draft.base.loaded(ctx)
		if err != nil {
			return nil, err
		}
		t.files = t.draft.Over(committed)
	}
	if t.files == nil {
		t.files, err = t.read(ctx, t.state.Metadata)
	}
	return t.files, err
}

// at returns the files of a version of the table, which is t's or a later one.
func (t *Table) at(ctx context.Context, m table.Metadata) (*rewrite.State, error) {
	if t.past != nil {
		return nil, t.errPast()
	}
	if m == t.state.Metadata {
		return t.loaded(ctx)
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
	return rewrite.NewState(view, t.catalog.budget), nil
}

// SetProperties sets and removes properties in one commit, after checking the
// values of those that storage reads. Setting format-version upgrades the table.
func (t *Table) SetProperties(ctx context.Context, set map[string]string, unset []string) error {
	for key := range set {
		if statement, ok := statementsForKeys[strings.ToLower(key)]; ok {
			return fault.Errorf(ErrInvalid, "%s is not a table property; use %s", key, statement)
		}
	}
	return t.catalog.committer.Do(ctx, t.state, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		version, err := formatVersion(set, m.Version())
		if err != nil {
			return nil, err
		}
		props := maps.Clone(set)
		delete(props, table.PropertyFormatVersion)
		updates := []table.Update{
			table.NewUpgradeFormatVersionUpdate(version), table.NewRemovePropertiesUpdate(unset), table.NewSetPropertiesUpdate(props),
		}
		next, err := table.UpdateTableMetadata(m, updates, "")
		if err != nil {
			return nil, fault.Errorf(ErrInvalid, "cannot set the properties of %s: %w", t.Name(), err)
		}
		if version == m.Version() && maps.Equal(next.Properties(), m.Properties()) {
			return nil, nil
		}
		if err := checkDefinition(m, next); err != nil {
			return nil, err
		}
		return updates, checkProperties(next)
	})
}

func formatVersion(props map[string]string, current int) (int, error) {
	text, err := setting.Choice(props, table.PropertyFormatVersion, strconv.Itoa(current), "1", "2", "3")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// checkProperties fails now on values that would otherwise fail a later write.
func checkProperties(m table.Metadata) error {
	props := m.Properties()
	_, dataErr := naming.DataOptions(m, m.CurrentSchema())
	if dataErr != nil {
		return dataErr
	}
	_, deleteErr := kernel.DeleteOptions(props)
	_, sizeErr := dml.TargetSize(props)
	_, retryErr := commit.RetryPolicy(props)
	_, gcErr := setting.Bool(props, gcEnabled, true)
	_, manifestErr := snapshot.ManifestPolicy(props)
	return errors.Join(manifestErr, deleteErr, sizeErr, retryErr, gcErr)
}
