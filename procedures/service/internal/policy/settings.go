package policy

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Scope is all that the tables of one database inherit.
type Scope struct {
	Rules    Rules
	Global   map[string]string // what SET GLOBAL stored
	Database map[string]string // the namespace's properties, which any engine may have written
}

// Effective is what is in force for one table.
type Effective struct {
	Scope
	Decisions map[Activity]Decision

	table Target
	uuid  string
}

// For decides each activity for a table.
func (s Scope) For(name storage.Name, uuid string) Effective {
	e := Effective{Scope: s, Decisions: map[Activity]Decision{}, table: Target(name), uuid: uuid}
	for _, a := range Activities() {
		e.Decisions[a] = s.Rules.Decide(Target(name), uuid, a)
	}
	return e
}

// On reports whether an activity runs.
func (e Effective) On(a Activity) bool { return e.Decisions[a].On() }

// Fingerprint changes whenever a rule or an inherited setting that is in force does.
// It does not cover the table's own properties, which change the table's version.
func (e Effective) Fingerprint() string {
	h := sha256.New()
	fmt.Fprintf(h, "%v %q", e.Decisions, e.defaults())
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}

// defaults returns the inherited settings that someone has set.
func (s Scope) defaults() map[string]string {
	defaults := map[string]string{}
	for _, v := range s.Values(nil) {
		if v.Source != "default" {
			defaults[v.Name] = v.Text
		}
	}
	return defaults
}

// Policy returns what the table's maintenance follows.
func (e Effective) Policy() procedures.Policy {
	suggest := func(a Activity) Params { return e.Rules.Suggest(e.table, e.uuid, a) }
	p := procedures.Policy{
		Defaults: e.defaults(),
		Suggested: procedures.Suggestion{
			TargetSize: suggest(Compaction).targetSize(),
			Retention:  suggest(Expiration).retention(),
			Sweep:      suggest(Orphans).sweep(),
		},
	}
	if d := e.Decisions[Compaction]; d.On() {
		p.TargetSize = d.Params.targetSize()
	}

	expiration := e.Decisions[Expiration]
	switch {
	case expiration.On():
		p.Retention = new(expiration.Params.retention())
	case expiration.Target != Target{}:
		// It was switched off for this table or its database in particular.
		p.KeepsHistory = true
	case expiration.Params.Earlier:
		// Switching it off for the whole catalog singles no table out, so statements still expire
		// snapshots. But they take neither more than the policy did, nor more than they would without it.
		p.Retention = &procedures.Retention{
			Age:        max(days(expiration.Params.OlderThanDays), plan.DefaultAge),
			RetainLast: expiration.Params.RetainLast,
		}
	}

	if d := e.Decisions[Orphans]; d.On() {
		p.Sweep = new(d.Params.sweep())
	}
	return p
}

func (p Params) targetSize() int64 { return int64(p.TargetSizeMB) << 20 }

func (p Params) retention() procedures.Retention {
	return procedures.Retention{
		Age:               days(p.OlderThanDays),
		RetainLast:        p.RetainLast,
		KeepMetadataFiles: p.KeepMetadataFiles,
	}
}

func (p Params) sweep() procedures.Sweep {
	return procedures.Sweep{Age: days(p.OlderThanDays), TrashDays: p.TrashDays}
}

// MaxDays is the longest age that a rule can give. It is a century, which fits a time.Duration.
const MaxDays = 36500

func days(n int) time.Duration { return time.Duration(n) * 24 * time.Hour }

// Setting finds an inherited setting by either of its names.
func Setting(key string) (procedures.Setting, bool) {
	for _, s := range procedures.Inherited() {
		if key != "" && (key == s.Name || key == s.Alias) {
			return s, true
		}
	}
	return procedures.Setting{}, false
}

// A Value is an inherited setting as it stands for one table.
type Value struct {
	Name   string
	Text   string
	Source string // "table", "database", "global" or "default"
	key    string // the name under which it was set
}

// Check reports an invalid value, which another engine may have stored unchecked.
func (v Value) Check() error {
	if v.key == "" {
		return nil
	}
	if err := procedures.CheckProperties(map[string]string{v.key: v.Text}); err != nil {
		return fmt.Errorf("the %s setting %w", v.Source, err)
	}
	return nil
}

// Values resolves every inherited setting for a table with the given properties.
func (s Scope) Values(table map[string]string) []Value {
	var values []Value
	for _, setting := range procedures.Inherited() {
		values = append(values, s.value(setting, table))
	}
	return values
}

func (s Scope) value(setting procedures.Setting, table map[string]string) Value {
	levels := []struct {
		source string
		props  map[string]string
	}{
		{"table", table},
		{"database", s.Database},
		{"global", s.Global},
	}
	for _, level := range levels {
		for _, key := range []string{setting.Name, setting.Alias} {
			if text, ok := level.props[key]; ok && key != "" {
				return Value{Name: setting.Name, Text: text, Source: level.source, key: key}
			}
		}
	}
	return Value{Name: setting.Name, Text: setting.Default, Source: "default"}
}

// Window checks the inherited settings that an activity depends on, and returns the table's daily window.
func (s Scope) Window(table map[string]string, a Activity) (string, error) {
	var window string
	for _, v := range s.Values(table) {
		if a != Compaction && strings.HasPrefix(v.Name, "sinter.compaction.") {
			continue
		}
		if err := v.Check(); err != nil {
			return "", err
		}
		if v.Name == plan.Window {
			window = v.Text
		}
	}
	return window, nil
}
