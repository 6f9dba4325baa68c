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
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// SetProperties sets and removes properties in one commit, after checking the
// values of those that storage reads. Setting format-version upgrades the table.
func SetProperties(ctx context.Context, t *loaded.Table, set map[string]string, unset []string) error {
	for key := range set {
		if statement, ok := statementsForKeys[strings.ToLower(key)]; ok {
			return fault.Errorf(fault.ErrInvalid, "%s is not a table property; use %s", key, statement)
		}
	}
	return t.Committer.Do(ctx, t.State, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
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
			return nil, fault.Errorf(fault.ErrInvalid, "cannot set the properties of %s: %w", t.Name(), err)
		}
		if version == m.Version() && maps.Equal(next.Properties(), m.Properties()) {
			return nil, nil
		}
		if err := Check(m, next); err != nil {
			return nil, err
		}
		return updates, CheckProperties(next)
	})
}

func formatVersion(props map[string]string, current int) (int, error) {
	text, err := setting.Choice(props, table.PropertyFormatVersion, strconv.Itoa(current), "1", "2", "3")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

// CheckProperties fails now on values that would otherwise fail a later write.
func CheckProperties(m table.Metadata) error {
	props := m.Properties()
	_, dataErr := naming.DataOptions(m, m.CurrentSchema())
	if dataErr != nil {
		return dataErr
	}
	_, deleteErr := kernel.DeleteOptions(props)
	_, sizeErr := dml.TargetSize(props)
	_, retryErr := commit.RetryPolicy(props)
	_, gcErr := setting.Bool(props, cleanup.GCEnabled, true)
	_, manifestErr := snapshot.ManifestPolicy(props)
	return errors.Join(manifestErr, deleteErr, sizeErr, retryErr, gcErr)
}
