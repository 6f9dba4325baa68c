package ddl

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

func setProperties(env *exec.Env, n *grammar.SetProperties) error {
	table, err := env.Table(n.Table)
	if err != nil {
		return err
	}
	properties, err := checkedProperties(n.Properties)
	if err != nil {
		return err
	}
	if err := table.SetProperties(env.Ctx, maps.Clone(properties), nil); err != nil {
		return err
	}
	warnOfProperties(env, table.Name(), properties)
	return nil
}

func unsetProperties(env *exec.Env, n *grammar.UnsetProperties) error {
	table, err := env.Table(n.Table)
	if err != nil {
		return err
	}
	if !n.IfExists {
		warnOfMissing(env, "table "+table.Name().String(), table.Metadata().Properties(), n.Keys)
	}
	return table.SetProperties(env.Ctx, nil, allSpellings(n.Keys))
}

// checkedProperties checks the values of properties, and returns them under Sinter's own names.
func checkedProperties(given map[string]string) (map[string]string, error) {
	if err := procedures.CheckProperties(given); err != nil {
		return nil, err
	}
	return procedures.Canonical(given)
}

func allSpellings(keys []string) []string {
	var all []string
	for _, key := range keys {
		all = append(all, exec.PropertySpellings(key)...)
	}
	return all
}

// warnOfMissing warns of each key that is not among the properties of owner, in any spelling.
func warnOfMissing(env *exec.Env, owner string, properties map[string]string, keys []string) {
	isSet := func(key string) bool {
		_, ok := properties[key]
		return ok
	}
	for _, key := range keys {
		if !slices.ContainsFunc(exec.PropertySpellings(key), isSet) {
			env.Warn("%s has no property %q", owner, key)
		}
	}
}

// warnOfProperties warns of a table's new properties that will have no effect. They have been
// stored by now, so it cannot fail the statement.
func warnOfProperties(env *exec.Env, table storage.Name, properties map[string]string) {
	warnOfUnread(env, properties)
	if env.Service == nil {
		return
	}
	warnings, err := env.Service.TriggerWarnings(env.Ctx, table, properties)
	env.WarnAll(warnings)
	if err != nil {
		env.Warn("could not check that a policy is on for %s: %v", table, err)
	}
}

// warnOfUnread points out those of ArgoDB's properties that Sinter does not read, which may be typing errors.
func warnOfUnread(env *exec.Env, properties map[string]string) {
	var aliases []string
	for _, s := range procedures.Inherited() {
		if s.Alias != "" {
			aliases = append(aliases, s.Alias)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		switch {
		case key == exec.ServiceAlias:
			env.Warn("%s is stored, but has no effect as a property; "+
				"use SET GLOBAL, or CALL disable_compaction for one table", key)
		case strings.HasPrefix(strings.ToLower(key), "holodesk.") && !slices.Contains(aliases, key):
			env.Warn("%s is stored, but Sinter does not read it%s", key, suggest.Nearest(key, aliases))
		}
	}
}
