// Package policy decides what maintenance a table gets, and when: which rule and
// which settings are in force for it, and what earlier checks and jobs left to do.
// It reads no table.
package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// An Activity is something that a policy switches on.
type Activity string

// The activities, named as in their procedures.
const (
	Compaction Activity = "compaction"
	Expiration Activity = "snapshot_expiration"
	Orphans    Activity = "orphan_removal"
)

// Activities lists them in the order in which a table gets them.
func Activities() []Activity { return []Activity{Compaction, Expiration, Orphans} }

// ActivityOf returns the activity that a kind of automatic job belongs to.
func ActivityOf(kind procedures.Kind) Activity {
	switch kind {
	case procedures.KindExpiry:
		return Expiration
	case procedures.KindOrphans:
		return Orphans
	}
	return Compaction
}

// A Target is a table, without Table a database, and without Namespace the catalog.
type Target storage.Name

// Level is "table", "database" or "catalog".
func (t Target) Level() string {
	switch {
	case t.Table != "":
		return "table"
	case t.Namespace != "":
		return "database"
	}
	return "catalog"
}

func (t Target) String() string {
	if t.Table != "" {
		return storage.Name(t).String()
	}
	return cmp.Or(t.Namespace, "*")
}

// holds reports whether other is a narrower target inside t.
func (t Target) holds(other Target) bool {
	return other != t && t.Table == "" && (t.Namespace == "" || t.Namespace == other.Namespace)
}

// A Rule switches an activity on or off for a target.
type Rule struct {
	Target   Target
	Activity Activity
	UUID     string // of the table that had the name when the rule was made
	Enabled  bool
	Params   Params
}

// hasParams reports whether the rule is on, or remembers what it was on with.
func (r Rule) hasParams() bool { return r.Enabled || r.Params.Earlier }

// Off returns the rule switched off. It remembers its arguments for when it is switched on again.
func (r Rule) Off() Rule {
	r.Params.Earlier = r.hasParams()
	r.Enabled = false
	return r
}

type ruleKey struct {
	target   Target
	activity Activity
}

// Rules are all the rules of a catalog.
type Rules struct {
	all     []Rule
	byName  map[ruleKey]Rule
	byUUID  map[string][]Rule
	removed map[ruleKey]Rule
}

// newRules indexes rules.
func newRules(all []Rule) Rules {
	r := Rules{byName: map[ruleKey]Rule{}, byUUID: map[string][]Rule{}, removed: map[ruleKey]Rule{}}
	for _, rule := range all {
		key := ruleKey{rule.Target, rule.Activity}
		if rule.Params.Removed {
			r.removed[key] = rule
			continue
		}
		r.all = append(r.all, rule)
		r.byName[key] = rule
		if rule.UUID != "" {
			r.byUUID[rule.UUID] = append(r.byUUID[rule.UUID], rule)
		}
	}
	return r
}

// Has reports whether the target has a rule of its own.
func (r Rules) Has(target Target, a Activity) bool {
	_, ok := r.byName[ruleKey{target, a}]
	return ok
}

// Own returns the target's own rule. Without one, it is a rule that is off and has no arguments.
func (r Rules) Own(target Target, a Activity) Rule {
	return cmp.Or(r.byName[ruleKey{target, a}], Rule{Target: target, Activity: a})
}

// Suggest returns the arguments that switching an activity on takes for those that are left out: the
// target's earlier ones, under this name or another, else a wider rule's, else those of the
// target's removed rule, else the defaults.
func (r Rules) Suggest(target Target, uuid string, a Activity) Params {
	wider := []Rule{r.named(Target{Namespace: target.Namespace}, a).Rule, r.Own(Target{}, a)}
	removed := []Rule{r.removed[ruleKey{target, a}]}
	for _, rule := range slices.Concat([]Rule{r.Own(target, a)}, r.byUUID[uuid], wider, removed) {
		if rule.Activity == a && rule.hasParams() {
			rule.Params.Earlier = false
			rule.Params.Removed = false
			return rule.Params
		}
	}
	return defaultParams[a]
}

// Without returns the rules less the target's own.
func (r Rules) Without(target Target, a Activity) Rules {
	return newRules(slices.DeleteFunc(slices.Clone(r.all), func(rule Rule) bool { return rule.Target == target && rule.Activity == a }))
}

// Inside returns an activity's rules for the narrower targets inside one.
func (r Rules) Inside(target Target, a Activity) (inside []Rule) {
	for _, rule := range r.all {
		if rule.Activity == a && target.holds(rule.Target) {
			inside = append(inside, rule)
		}
	}
	return inside
}

// Guarding returns the rules of single tables, the target or those inside it, that
// would still hold back a wider policy if their table were renamed.
func (r Rules) Guarding(target Target) (guarding []Rule) {
	for _, rule := range r.all {
		if rule.UUID != "" && rule.guards() && (rule.Target == target || target.holds(rule.Target)) {
			guarding = append(guarding, rule)
		}
	}
	return guarding
}

func (r Rule) guards() bool { return !r.Enabled || r.Activity != Compaction }

// Reach reports whether one of the activities may be on for the target or for
// anything inside it. It goes by names alone, so it needs no table loaded.
func (r Rules) Reach(target Target, activities ...Activity) bool {
	return slices.ContainsFunc(activities, func(a Activity) bool {
		return r.named(target, a).Enabled ||
			target.Table == "" && slices.ContainsFunc(r.Inside(target, a), func(rule Rule) bool { return rule.Enabled })
	})
}

// NameTables reports whether any rule is for a single table. If none is, Decide needs no UUID.
func (r Rules) NameTables() bool { return len(r.byUUID) > 0 }

// A Decision is the rule that is in force for a target.
type Decision struct {
	Rule
	Source string // the rule's level, or "default" if there is none
	// Suspended says that the rule is enabled, but is not followed: it deletes,
	// and its table has since been replaced or renamed.
	Suspended bool
}

// On reports whether the activity runs.
func (d Decision) On() bool { return d.Enabled && !d.Suspended }

// Decide returns the most specific rule. uuid is that of the table, if the target is one.
//
// Where a table's name and identity have parted, it errs towards doing less. An
// opt-out holds for both. A rule that deletes holds for neither, and still hides
// the wider rules, which might delete more than it did.
func (r Rules) Decide(target Target, uuid string, a Activity) Decision {
	d := r.named(target, a)
	if d.Target.Table == "" {
		for _, rule := range r.byUUID[uuid] {
			if rule.Activity == a && rule.guards() {
				return Decision{Rule: rule, Source: "table", Suspended: rule.Enabled}
			}
		}
		return d
	}
	d.Suspended = d.Enabled && a != Compaction && d.UUID != uuid
	return d
}

// named returns the most specific rule for a name.
func (r Rules) named(target Target, a Activity) Decision {
	for _, t := range []Target{target, {Namespace: target.Namespace}} {
		if rule, ok := r.byName[ruleKey{t, a}]; ok {
			return Decision{Rule: rule, Source: t.Level()}
		}
	}
	d := Decision{Rule: Rule{Activity: a}, Source: "default"}
	if r.Has(Target{}, a) {
		d = Decision{Rule: r.Own(Target{}, a), Source: "catalog"}
	}
	// The rule of an enclosing database switches nothing on. But the catalog's must not
	// delete what that rule keeps, just because a table is one level further down.
	outer, enclosed := r.enclosing(target.Namespace, a)
	switch {
	case !enclosed || a == Compaction:
	case !outer.Enabled:
		return Decision{Rule: outer, Source: "database"}
	case d.Enabled && d.Params.atLeast(outer.Params) != d.Params:
		d.Params = d.Params.atLeast(outer.Params)
		d.Source = "database"
	}
	return d
}

// enclosing returns the rule of the nearest database in which another is nested.
func (r Rules) enclosing(namespace string, a Activity) (Rule, bool) {
	for dot := strings.LastIndex(namespace, "."); dot > 0; dot = strings.LastIndex(namespace[:dot], ".") {
		if rule, ok := r.byName[ruleKey{Target{Namespace: namespace[:dot]}, a}]; ok {
			return rule, true
		}
	}
	return Rule{}, false
}
