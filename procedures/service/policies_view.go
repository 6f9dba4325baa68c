package service

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// rivals are the table properties that win over a policy's argument where they keep more.
var rivals = map[string][]string{
	"snapshot_expiration.older_than_days":     {plan.MaxSnapshotAge, plan.AthenaMaxAge},
	"snapshot_expiration.retain_last":         {plan.MinSnapshots, plan.AthenaMinSnapshots},
	"snapshot_expiration.keep_metadata_files": {plan.AthenaMetadataFiles},
	"orphan_removal.trash_days":               {plan.TrashDays},
}

// shownProperties returns those of a table's properties that sinter.policies needs.
func shownProperties(props map[string]string) map[string]string {
	others := []string{table.WriteTargetFileSizeBytesKey}
	for _, keys := range rivals {
		others = append(others, keys...)
	}
	shown := map[string]string{}
	for key, value := range props {
		if _, inherited := policy.Setting(key); inherited || slices.Contains(others, key) {
			shown[key] = value
		}
	}
	return shown
}

func (s *Service) policiesView() View {
	return View{
		Name: "policies",
		Columns: []procedures.Column{
			{Name: "table_name", Type: procedures.String},
			{Name: "setting", Type: procedures.String},
			{Name: "value", Type: procedures.String, Nullable: true},
			{Name: "source", Type: procedures.String, Nullable: true},
			{Name: "status", Type: procedures.String, Nullable: true},
		},
		Rows: func(ctx context.Context, only ...string) iter.Seq2[[]any, error] {
			return eachTable(ctx, s, only, func(t subject) [][]any { return s.policyRows(ctx, t) })
		},
	}
}

// PolicyRows returns one table's rows of sinter.policies, whose table_name cannot
// tell the table c in a.b from the table b.c in a.
func (s *Service) PolicyRows(ctx context.Context, name storage.Name) iter.Seq2[[]any, error] {
	return eachTable(ctx, s, []string{name.String()}, func(t subject) [][]any {
		if t.name != name {
			return nil
		}
		return s.policyRows(ctx, t)
	})
}

func (s *Service) policyRows(ctx context.Context, t subject) (rows [][]any) {
	facts, err := s.facts(ctx, t, false)
	if absent(err) {
		return nil
	}
	add := func(setting string, value, source, status any) {
		rows = append(rows, []any{t.name.String(), setting, value, source, status})
	}
	// A table that does not load is shown as it was last seen.
	if err == nil {
		t.record.Identify(facts.uuid)
	}
	effective := t.scope.For(t.name, t.record.UUID)
	for _, a := range policy.Activities() {
		d := effective.Decisions[a]
		d.Suspended = d.Suspended && err == nil // Only the table can tell that it is another.
		add(string(a), onOff(d.On()), d.Source, s.status(t, d, facts, err))
		if d.On() {
			for _, p := range parameters(d.Rule) {
				setting := string(a) + "." + p.name
				add(setting, p.value, d.Source, rivalNote(setting, facts.props))
			}
		}
	}
	for _, v := range t.scope.Values(facts.props) {
		switch invalid := v.Check(); {
		case err != nil:
			add(v.Name, nil, nil, "error: "+err.Error())
		case invalid != nil:
			add(v.Name, v.Text, v.Source, "error: "+invalid.Error())
		case v.Name == plan.SmallFileBytes:
			limit, note := smallLimit(v, effective, facts.props)
			add(v.Name, limit, v.Source, note)
		default:
			add(v.Name, textOrNull(v.Text), v.Source, nil)
		}
	}
	return rows
}

// status says whether an activity runs on a table, and if not, why.
func (s *Service) status(t subject, d policy.Decision, facts tableFacts, loadErr error) string {
	window, err := t.scope.Window(facts.props)
	hold := t.record.Hold(s.now(), d.Activity)
	err = cmp.Or(loadErr, err)
	switch {
	case d.Suspended:
		return suspension(policy.Target(t.name), d)
	case !d.Enabled:
		return "off"
	case hold != "":
		return hold
	case err != nil:
		return "error: " + err.Error()
	case d.Activity != policy.Compaction && facts.noDeletes != "":
		return "refused: " + facts.noDeletes
	case d.Activity != policy.Orphans && facts.holds.Audit != "":
		return facts.holds.Audit
	}
	if open, _ := plan.InWindow(window, s.now()); !open {
		return "waiting for the window " + window
	}
	if d.Activity == policy.Expiration && facts.holds.History != "" {
		return facts.holds.History
	}
	return "active"
}

func rivalNote(setting string, props map[string]string) any {
	var notes []string
	for _, key := range rivals[setting] {
		if value, set := props[key]; set {
			notes = append(notes, fmt.Sprintf("the table's %s (%s) wins where it keeps more", key, value))
		}
	}
	return textOrNull(strings.Join(notes, "; "))
}

// smallLimit returns the size up to which a base is small, which the target may
// decide in place of the setting v. The note says so.
func smallLimit(v policy.Value, e policy.Effective, props map[string]string) (limit string, note any) {
	props = maps.Clone(props)
	if v.Source != "default" {
		props[v.Name] = v.Text
	}
	sizes, err := plan.ParseSizes(props, e.Policy().TargetSize)
	if err != nil {
		return v.Text, "error: " + err.Error()
	}
	return strconv.FormatInt(sizes.Small, 10), nullUnless(sizes.SmallBy != v.Name, "just under 75% of "+sizes.TargetBy)
}
