package session

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// checkedProperties returns properties under Sinter's names for them.
func checkedProperties(given map[string]string) (map[string]string, error) {
	if err := procedures.CheckProperties(given); err != nil {
		return nil, err
	}
	return procedures.Canonical(given)
}

// spellings returns all the names of a property. Another engine stores an alias as it is.
func spellings(key string) []string {
	for _, s := range procedures.Inherited() {
		if s.Alias != "" && (key == s.Name || key == s.Alias) {
			return []string{s.Name, s.Alias}
		}
	}
	return []string{key}
}

// warnOfUnread points out ArgoDB's properties that mean nothing here, which may be slips.
func (x *execution) warnOfUnread(properties map[string]string) {
	var aliases []string
	for _, s := range procedures.Inherited() {
		if s.Alias != "" {
			aliases = append(aliases, s.Alias)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		switch {
		case key == serviceAlias:
			x.warn(levelWarning, "%s is stored, but has no effect as a property; use SET GLOBAL, or CALL disable_compaction for one table", key)
		case strings.HasPrefix(strings.ToLower(key), "holodesk.") && !slices.Contains(aliases, key):
			x.warn(levelWarning, "%s is stored, but Sinter does not read it%s", key, suggest.Nearest(key, aliases))
		}
	}
}

// warnOfTriggers follows a change that has been made, and so cannot fail it.
func (x *execution) warnOfTriggers(table storage.Name, properties map[string]string) {
	x.warnOfUnread(properties)
	if x.engine.service == nil {
		return
	}
	warnings, err := x.engine.service.TriggerWarnings(x.ctx, table, properties)
	x.warnAll(warnings)
	if err != nil {
		x.warn(levelWarning, "could not check that a policy is on for %s: %v", table, err)
	}
}

func (x *execution) setProperties(n *grammar.SetProperties) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	properties, err := checkedProperties(n.Properties)
	if err != nil {
		return err
	}
	if err := table.SetProperties(x.ctx, maps.Clone(properties), nil); err != nil {
		return err
	}
	x.warnOfTriggers(table.Name(), properties)
	return nil
}

func (x *execution) unsetProperties(n *grammar.UnsetProperties) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	return table.SetProperties(x.ctx, nil, x.unsetKeys("table "+table.Name().String(), table.Metadata().Properties(), n.Keys, n.IfExists))
}

// unsetKeys returns the keys in all their spellings, and warns of any that is not set.
func (x *execution) unsetKeys(owner string, properties map[string]string, keys []string, ifExists bool) (all []string) {
	isSet := func(key string) bool { _, ok := properties[key]; return ok }
	for _, key := range keys {
		if !ifExists && !slices.ContainsFunc(spellings(key), isSet) {
			x.warn(levelWarning, "%s has no property %q", owner, key)
		}
		all = append(all, spellings(key)...)
	}
	return all
}

func (x *execution) databaseProperties(name string) (map[string]string, error) {
	if err := x.checkDatabase(name); err != nil {
		return nil, err
	}
	return x.engine.catalog.NamespaceProperties(x.ctx, name)
}

func (x *execution) alterDatabase(n *grammar.AlterDatabase) error {
	if err := x.needService("ALTER DATABASE"); err != nil {
		return err
	}
	properties, err := x.databaseProperties(n.Name)
	if err != nil {
		return err
	}
	unset := x.unsetKeys("database "+n.Name, properties, n.Unset, n.IfExists)
	warnings, err := x.engine.service.SetDatabaseProperties(x.ctx, n.Name, maps.Clone(n.Set), unset)
	if err != nil {
		return err
	}
	x.warnAll(warnings)
	x.warnOfUnread(n.Set)
	return nil
}

var propertiesSchema = sql.Schema{{Name: "key", Type: types.Text}, {Name: "value", Type: types.LongText}}

func (x *execution) showProperties(n *grammar.ShowProperties) error {
	table, err := x.table(n.Table)
	if err != nil {
		return err
	}
	properties := map[string]string{}
	maps.Copy(properties, table.Metadata().Properties())
	properties["format-version"] = strconv.Itoa(table.Metadata().Version())
	return x.sendProperties("table "+table.Name().String(), properties, n.Key)
}

func (x *execution) showDatabaseProperties(n *grammar.ShowDatabaseProperties) error {
	properties, err := x.databaseProperties(n.Name)
	if err != nil {
		return err
	}
	return x.sendProperties("database "+n.Name, properties, n.Key)
}

// sendProperties sends the one property that is named, or else all.
func (x *execution) sendProperties(owner string, properties map[string]string, only string) error {
	var rows [][]any
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		text := properties[key]
		if isSecret(key) {
			text = "(redacted)"
		}
		if only == "" || slices.Contains(spellings(only), key) {
			rows = append(rows, []any{key, text})
		}
	}
	if rows == nil && only != "" {
		x.warn(levelNote, "%s has no property %q", owner, only)
	}
	return x.sendRows(propertiesSchema, rows)
}

func isSecret(key string) bool {
	words := []string{
		"secret", "password", "token", "credential", "access-key", "access.key", "account-key", "account.key",
		"s3.sse.key", "connection-string", "jsonkey", "header.authorization",
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}
