package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// SetDatabaseProperties sets and removes properties of a database. Those that its
// tables inherit are checked, and stored under Sinter's own names.
func (s *Service) SetDatabaseProperties(
	ctx context.Context, db string, set map[string]string, unset []string,
) (warnings []string, err error) {
	if err := checkDatabaseProperties(set); err != nil {
		return nil, err
	}
	set, err = procedures.Canonical(set)
	if err != nil {
		return nil, err
	}

	// A setting has one value, whichever of its names another engine stored it under.
	// So setting or unsetting it removes it under every name but the one being set.
	changed := slices.AppendSeq(slices.Clone(unset), maps.Keys(set))
	remove := slices.Clone(unset)
	for _, key := range changed {
		if setting, ok := policy.Setting(key); ok {
			remove = append(remove, setting.Name, cmp.Or(setting.Alias, setting.Name))
		}
	}
	remove = slices.DeleteFunc(remove, func(key string) bool {
		_, kept := set[key]
		return kept
	})

	warnings, err = s.settingWarnings(ctx, policy.Target{Namespace: db}, set)
	if err != nil {
		return nil, err
	}
	return warnings, s.catalog.SetNamespaceProperties(ctx, db, set, remove)
}

// checkDatabaseProperties rejects what is meant for Sinter, but would have no effect.
func checkDatabaseProperties(props map[string]string) error {
	inherited := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if _, ok := policy.Setting(key); ok {
			inherited[key] = props[key]
			continue
		}
		name, isVariable := IsVariable(key)
		_, isInherited := policy.Setting(name)
		if isVariable && !isInherited {
			return fault.Errorf(fault.ErrInvalid, "%s is not a property of a database; set it with SET GLOBAL", key)
		}
		if isVariable || strings.HasPrefix(strings.ToLower(key), "sinter.") {
			var names []string
			for _, s := range procedures.Inherited() {
				names = append(names, s.Name)
			}
			return fault.Errorf(fault.ErrInvalid, "there is no database property %q%s; Sinter's are %s",
				key, suggest.Nearest(cmp.Or(name, key), names), strings.Join(names, ", "))
		}
	}
	return procedures.CheckProperties(inherited)
}

// TriggerWarnings warns of triggers among a table's new properties that no policy
// would act on. The table need not exist yet.
func (s *Service) TriggerWarnings(ctx context.Context, table storage.Name, props map[string]string) ([]string, error) {
	return s.settingWarnings(ctx, policy.Target(table), props)
}

// settingWarnings warns of triggers and windows among props that nothing would act on,
// because no policy is on for the target or no service is running.
func (s *Service) settingWarnings(
	ctx context.Context, target policy.Target, props map[string]string,
) ([]string, error) {
	var triggers, window []string
	for _, key := range slices.Sorted(maps.Keys(props)) {
		setting, _ := policy.Setting(key)
		switch setting.Name {
		case plan.Window:
			window = append(window, key)
		case plan.DeleteFileCount, plan.DeleteFileRatio, plan.FileCount, plan.SmallFileBytes:
			triggers = append(triggers, key)
		}
	}
	if len(triggers)+len(window) == 0 {
		return nil, nil
	}

	rules, err := s.store().Rules(ctx)
	if err != nil {
		return nil, err
	}
	var unused []string
	if !rules.MayBeOn(target, policy.Compaction) {
		unused = triggers
	}
	if !rules.MayBeOn(target, policy.Activities()...) {
		unused = append(unused, window...)
	}
	if len(unused) == 0 {
		return s.idleWarning(ctx)
	}
	warning := fmt.Sprintf(
		"Stored %s, but automatic compaction is off for %s; CALL enable_compaction(%s) switches it on",
		strings.Join(unused, " and "), target, quoteTarget(target))
	return []string{warning}, nil
}
