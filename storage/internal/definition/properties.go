package definition

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/metafile"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// statementsForKeys has the keys that Spark's SET TBLPROPERTIES never stores, and what to use for them.
var statementsForKeys = map[string]string{
	"sort-order":              "WRITE ORDERED BY",
	"identifier-fields":       "SET IDENTIFIER FIELDS",
	"cherry-pick-snapshot-id": "CALL cherrypick_snapshot",
}

// SetProperties sets and removes properties in one commit. Setting format-version upgrades the table.
func SetProperties(ctx context.Context, t *loaded.Table, set map[string]string, unset []string) error {
	for key := range set {
		if statement, ok := statementsForKeys[strings.ToLower(key)]; ok {
			return fault.Errorf(fault.ErrInvalid, "%s is not a table property; use %s", key, statement)
		}
	}
	stored := maps.Clone(set)
	delete(stored, table.PropertyFormatVersion)

	return t.Commit(ctx, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		version, err := formatVersion(set, m.Version())
		if err != nil {
			return nil, err
		}
		updates := []table.Update{
			table.NewUpgradeFormatVersionUpdate(version),
			table.NewRemovePropertiesUpdate(unset),
			table.NewSetPropertiesUpdate(stored),
		}
		next, err := metafile.Update(m, updates, "")
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "cannot set the properties of %s: %w", t.Name(), err)
		}

		if version == m.Version() && maps.Equal(next.Properties(), m.Properties()) {
			return nil, nil
		}
		if err := checkUsable(m, next); err != nil {
			return nil, err
		}
		if err := CheckProperties(next); err != nil {
			return nil, err
		}
		return updates, nil
	})
}

// formatVersion returns the format version that properties ask for, or else the given one.
func formatVersion(properties map[string]string, otherwise int) (int, error) {
	text, err := setting.Choice(properties, table.PropertyFormatVersion, strconv.Itoa(otherwise), "1", "2", "3")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// CheckProperties refuses values that would otherwise make a later write of Sinter's own fail.
func CheckProperties(m table.Metadata) error {
	if _, err := naming.DataOptions(m, m.CurrentSchema()); err != nil {
		return err
	}

	properties := m.Properties()
	_, manifestErr := snapshot.ManifestPolicy(properties)
	_, deleteErr := kernel.DeleteOptions(kernel.Respelled(properties))
	_, sizeErr := dml.TargetSize(properties)
	_, retryErr := commit.RetryPolicy(commit.Writer, properties)
	return errors.Join(manifestErr, deleteErr, sizeErr, retryErr)
}
