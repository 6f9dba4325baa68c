// Package policy decides what maintenance a table gets, and when. It reads no table.
//
// A [Rule] switches one [Activity] on or off for a table, a database or the catalog, and
// the most specific rule wins. A rule that switches an activity off is called an opt-out.
// Settings, such as triggers, are inherited in the same way. A [Scope] has the rules and
// settings that one database's tables inherit, and resolves them to what is [Effective]
// for one table. A [Record] remembers what earlier checks and jobs left to do on a table.
// The [Store] keeps rules, global settings and records in the state database.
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

// A Target is what a rule applies to. It is a table, or a database if Table is
// empty, or the catalog if Namespace is empty too.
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

// contains reports whether other is a narrower target inside t.
func (t Target) contains(other Target) bool {
	if other == t || t.Table != "" {
		return false
	}
	return t.Namespace == "" || t.Namespace == other.Namespace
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
	candidates := []Rule{r.Own(target, a)}
	candidates = append(candidates, r.byUUID[uuid]...)
	candidates = append(candidates,
		r.decideByName(Target{Namespace: target.Namespace}, a).Rule,
		r.Own(Target{}, a),
		r.removed[ruleKey{target, a}],
	)
	for _, rule := range candidates {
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
	others := slices.DeleteFunc(slices.Clone(r.all), func(rule Rule) bool {
		return rule.Target == target && rule.Activity == a
	})
	return newRules(others)
}

// Inside returns an activity's rules for the narrower targets inside one.
func (r Rules) Inside(target Target, a Activity) []Rule {
	var inside []Rule
	for _, rule := range r.all {
		if rule.Activity == a && target.contains(rule.Target) {
			inside = append(inside, rule)
		}
	}
	return inside
}

// Protective returns the rules of single tables, the target or those inside it, that
// would still hold back a wider policy if their table were renamed.
func (r Rules) Protective(target Target) []Rule {
	var protective []Rule
	for _, rule := range r.all {
		within := rule.Target == target || target.contains(rule.Target)
		if within && rule.UUID != "" && rule.protects() {
			protective = append(protective, rule)
		}
	}
	return protective
}

// protects reports whether the rule may keep something that a wider rule would change
// or delete. That is so for an opt-out, and for any rule of an activity that deletes.
func (r Rule) protects() bool { return !r.Enabled || r.Activity != Compaction }

// MayBeOn reports whether one of the activities may be on for the target or for
// anything inside it. It goes by names alone, so it needs no table loaded.
func (r Rules) MayBeOn(target Target, activities ...Activity) bool {
	for _, a := range activities {
		if r.decideByName(target, a).Enabled {
			return true
		}
		if target.Table != "" {
			continue // Nothing is inside a table, so the search can be spared.
		}
		if slices.ContainsFunc(r.Inside(target, a), func(rule Rule) bool { return rule.Enabled }) {
			return true
		}
	}
	return false
}

// HasTableRules reports whether any rule is for a single table. If none is, Decide needs no UUID.
func (r Rules) HasTableRules() bool { return len(r.byUUID) > 0 }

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
// Another engine may have renamed a rule's table, or created a new table under its name.
// Decide then errs towards doing less. An opt-out holds for both the renamed table and
// the new one. A rule that deletes holds for neither, and still hides the wider rules,
// which might delete more than it did.
func (r Rules) Decide(target Target, uuid string, a Activity) Decision {
	d := r.decideByName(target, a)
	if d.Target.Table != "" {
		replaced := d.UUID != uuid
		d.Suspended = replaced && d.Enabled && a != Compaction
		return d
	}

	// The name has no rule of its own, but the table may have one under an earlier name.
	for _, rule := range r.byUUID[uuid] {
		if rule.Activity == a && rule.protects() {
			return Decision{Rule: rule, Source: "table", Suspended: rule.Enabled}
		}
	}
	return d
}

// decideByName returns the most specific rule for a name, whichever table has it now.
func (r Rules) decideByName(target Target, a Activity) Decision {
	for _, t := range []Target{target, {Namespace: target.Namespace}} {
		if rule, ok := r.byName[ruleKey{t, a}]; ok {
			return Decision{Rule: rule, Source: t.Level()}
		}
	}
	d := Decision{Rule: Rule{Activity: a}, Source: "default"}
	if r.Has(Target{}, a) {
		d = Decision{Rule: r.Own(Target{}, a), Source: "catalog"}
	}

	// The rule of a database a switches nothing on in the nested database a.b. But the catalog's
	// rule must not delete what a's rule keeps, just because a table is one level further down.
	outer, nested := r.enclosing(target.Namespace, a)
	if !nested || a == Compaction {
		return d
	}
	if !outer.Enabled {
		return Decision{Rule: outer, Source: "database"}
	}
	if stricter := d.Params.atLeast(outer.Params); d.Enabled && stricter != d.Params {
		d.Params = stricter
		d.Source = "database"
	}
	return d
}

// enclosing returns the rule of the nearest database in which another is nested.
func (r Rules) enclosing(namespace string, a Activity) (Rule, bool) {
	for {
		dot := strings.LastIndex(namespace, ".")
		if dot <= 0 {
			return Rule{}, false
		}
		namespace = namespace[:dot]
		if rule, ok := r.byName[ruleKey{Target{Namespace: namespace}, a}]; ok {
			return rule, true
		}
	}
}
