package service

import (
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

// competingProperties has, for a policy's argument, the table properties that win over it where they keep more.
var competingProperties = map[string][]string{
	"snapshot_expiration.older_than_days":     {plan.MaxSnapshotAge, plan.AthenaMaxAge},
	"snapshot_expiration.retain_last":         {plan.MinSnapshots, plan.AthenaMinSnapshots},
	"snapshot_expiration.keep_metadata_files": {plan.AthenaMetadataFiles},
	"orphan_removal.trash_days":               {plan.TrashDays},
}

// shownProperties returns those of a table's properties that sinter.policies needs.
func shownProperties(props map[string]string) map[string]string {
	others := []string{table.WriteTargetFileSizeBytesKey}
	for _, keys := range competingProperties {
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
			return eachTable(ctx, s, only, func(t listedTable) [][]any { return s.policyRows(ctx, t) })
		},
	}
}

// PolicyRows returns one table's rows of sinter.policies. A filter on that view's table_name
// would not do, since it cannot tell the table c in a.b from the table b.c in a.
func (s *Service) PolicyRows(ctx context.Context, name storage.Name) iter.Seq2[[]any, error] {
	return eachTable(ctx, s, []string{name.String()}, func(t listedTable) [][]any {
		if t.name != name {
			return nil
		}
		return s.policyRows(ctx, t)
	})
}

// policyRows returns a row for each activity, for each argument of those that are on,
// and for each inherited setting.
func (s *Service) policyRows(ctx context.Context, t listedTable) [][]any {
	facts, loadErr := s.facts(ctx, t, false)
	if isDropped(loadErr) {
		return nil
	}
	// A table that does not load is shown as it was last seen.
	if loadErr == nil {
		t.record.Identify(facts.uuid)
	}
	effective := t.scope.For(t.name, t.record.UUID)

	var rows [][]any
	add := func(setting string, value, source, status any) {
		rows = append(rows, []any{t.name.String(), setting, value, source, status})
	}
	for _, a := range policy.Activities() {
		d := effective.Decisions[a]
		if loadErr != nil {
			d.Suspended = false // Only the table's own metadata can show that it was replaced.
		}
		add(string(a), onOff(d.On()), d.Source, s.activityStatus(t, d, facts, loadErr))
		if d.On() {
			for _, p := range parameters(d.Rule) {
				setting := string(a) + "." + p.name
				add(setting, p.value, d.Source, competitionNote(setting, facts.props))
			}
		}
	}

	for _, v := range t.scope.Values(facts.props) {
		invalid := v.Check()
		switch {
		case loadErr != nil:
			add(v.Name, nil, nil, "error: "+loadErr.Error())
		case invalid != nil:
			add(v.Name, v.Text, v.Source, "error: "+invalid.Error())
		case v.Name == plan.SmallFileBytes:
			limit, note := smallFileLimit(v, effective, facts.props)
			add(v.Name, limit, v.Source, note)
		default:
			add(v.Name, textOrNull(v.Text), v.Source, nil)
		}
	}
	return rows
}

// activityStatus says whether an activity runs on a table, and if not, why.
func (s *Service) activityStatus(t listedTable, d policy.Decision, facts tableFacts, loadErr error) string {
	window, windowErr := t.scope.Window(facts.props, d.Activity)
	hold := t.record.Hold(s.now(), d.Activity)
	switch {
	case d.Suspended:
		return explainSuspension(policy.Target(t.name), d)
	case !d.Enabled:
		return "off"
	case hold != "":
		return hold
	case loadErr != nil:
		return "error: " + loadErr.Error()
	case windowErr != nil:
		return "error: " + windowErr.Error()
	case d.Activity != policy.Compaction && facts.whyNoDeletion != "":
		return "refused: " + facts.whyNoDeletion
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

// competitionNote names the table's properties that may win over a setting. It is nil if there are none.
func competitionNote(setting string, props map[string]string) any {
	var notes []string
	for _, key := range competingProperties[setting] {
		if value, set := props[key]; set {
			notes = append(notes, fmt.Sprintf("the table's %s (%s) wins where it keeps more", key, value))
		}
	}
	return textOrNull(strings.Join(notes, "; "))
}

// smallFileLimit returns the size up to which a data file counts as small. If the
// target size lowers that below the setting v, the note says so.
func smallFileLimit(v policy.Value, e policy.Effective, props map[string]string) (limit string, note any) {
	props = maps.Clone(props)
	if v.Source != "default" {
		props[v.Name] = v.Text
	}
	sizes, err := plan.ParseSizes(props, e.Policy().TargetSize)
	if err != nil {
		return v.Text, "error: " + err.Error()
	}
	if sizes.SmallBy != v.Name {
		note = "just under 75% of " + sizes.TargetBy
	}
	return strconv.FormatInt(sizes.Small, 10), note
}
