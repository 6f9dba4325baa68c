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
func (s *Service) SetDatabaseProperties(ctx context.Context, db string, set map[string]string, unset []string) (warnings []string, _ error) {
	if err := checkDatabaseProperties(set); err != nil {
		return nil, err
	}
	set, err := procedures.Canonical(set)
	if err != nil {
		return nil, err
	}
	// A setting has one value, whichever of its names another engine stored it under.
	remove := slices.Clone(unset)
	for _, key := range slices.AppendSeq(slices.Clone(unset), maps.Keys(set)) {
		if setting, ok := policy.Setting(key); ok {
			remove = append(remove, setting.Name, cmp.Or(setting.Alias, setting.Name))
		}
	}
	remove = slices.DeleteFunc(remove, func(key string) bool { _, kept := set[key]; return kept })
	if warnings, err = s.settingWarnings(ctx, policy.Target{Namespace: db}, set); err != nil {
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
		if _, ok := policy.Setting(name); isVariable && !ok {
			return fault.Errorf(fault.ErrInvalid, "%s is not a property of a database; set it with SET GLOBAL", key)
		}
		if isVariable || strings.HasPrefix(strings.ToLower(key), "sinter.") {
			var names []string
			for _, s := range procedures.Inherited() {
				names = append(names, s.Name)
			}
			return fault.Errorf(fault.ErrInvalid, "there is no database property %q%s; Sinter's are %s", key, suggest.Nearest(cmp.Or(name, key), names), strings.Join(names, ", "))
		}
	}
	return procedures.CheckProperties(inherited)
}

// TriggerWarnings warns of triggers among a table's new properties that no policy
// would act on. The table need not exist yet.
func (s *Service) TriggerWarnings(ctx context.Context, table storage.Name, props map[string]string) ([]string, error) {
	return s.settingWarnings(ctx, policy.Target(table), props)
}

func (s *Service) settingWarnings(ctx context.Context, target policy.Target, props map[string]string) (warnings []string, _ error) {
	var triggers, window []string
	for _, key := range slices.Sorted(maps.Keys(props)) {
		switch setting, _ := policy.Setting(key); setting.Name {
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
	unused := triggers
	if rules.Reach(target, policy.Compaction) {
		unused = nil
	}
	if !rules.Reach(target, policy.Activities()...) {
		unused = append(unused, window...)
	}
	if len(unused) == 0 {
		return s.idleWarning(ctx)
	}
	return []string{fmt.Sprintf("Stored %s, but automatic compaction is off for %s; CALL enable_compaction(%s) switches it on",
		strings.Join(unused, " and "), target, quoteTarget(target))}, nil
}
