package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
)

// An activity is what a policy switches on or off.
type activity struct {
	name    string // as in its procedures, such as enable_compaction
	title   string
	about   string // what switching it on means
	deletes bool
	fields  func(procedures.Suggestion) []field // of switching it on
}

var activities = []activity{
	{
		name:   "compaction",
		title:  "compaction",
		about:  "From its next check on, the service compacts this table whenever it passes a trigger.",
		fields: compactionFields,
	},
	{
		name:  "snapshot_expiration",
		title: "snapshot expiry",
		about: "From its next check on, the service expires snapshots and deletes their files, " +
			"with no further preview.",
		deletes: true,
		fields:  expirationFields,
	},
	{
		name:    "orphan_removal",
		title:   "orphan removal",
		about:   "From its next check on, the service removes orphan files, with no further preview.",
		deletes: true,
		fields:  orphanFields,
	},
}

func compactionFields(s procedures.Suggestion) []field {
	mib := int(s.TargetSize >> 20)
	return []field{
		{Name: "target_size_mb", Label: "Target size, in MiB", Value: blankIfZero(mib), Min: 64, Blank: "the table's"},
	}
}

func expirationFields(s procedures.Suggestion) []field {
	r := s.Retention
	return []field{
		{Name: "older_than_days", Label: "Older than, in days", Value: strconv.Itoa(int(r.Age / day))},
		{Name: "retain_last", Label: "Always keep the last", Value: strconv.Itoa(r.RetainLast), Min: 1},
		{
			Name:  "keep_metadata_files",
			Label: "Metadata files to keep",
			Value: blankIfZero(r.KeepMetadataFiles),
			Min:   1,
			Blank: "the table's",
		},
	}
}

func orphanFields(s procedures.Suggestion) []field {
	return []field{
		{Name: "older_than_days", Label: "Older than, in days", Value: strconv.Itoa(int(s.Sweep.Age / day)), Min: 1},
		{Name: "trash_days", Label: "Days in the trash", Value: strconv.Itoa(s.Sweep.TrashDays)},
	}
}

func blankIfZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// policyActions returns the actions that change a table's policies.
func policyActions(policy procedures.Policy) []action {
	var all []action
	for _, a := range activities {
		enable := action{
			Name:    "enable_" + a.name,
			Title:   "Switch on automatic " + a.title,
			About:   a.about,
			Deletes: a.deletes,
			Fields:  a.fields(policy.Suggested),
			sql:     callSQL("enable_" + a.name),
		}
		disable := action{
			Name:    "disable_" + a.name,
			Title:   "Switch off automatic " + a.title,
			Deletes: a.deletes,
			sql:     callSQL("disable_" + a.name),
		}
		inherit := action{
			Name:    "inherit_" + a.name,
			Title:   "Follow the wider policy for " + a.title,
			Deletes: a.deletes,
			sql:     callSQL("disable_"+a.name, "inherit => true"),
		}
		all = append(all, enable, disable, inherit)
	}
	return append(all, action{
		Name:  actionResume,
		Title: "Resume maintenance",
		About: "Ends a pause, or the wait after a failure.",
		sql:   callSQL("resume_maintenance"),
	})
}

// A setting is a row of sinter.policies.
type setting struct {
	Name   string
	Value  string
	Source string
	Status string
}

func newSetting(row []any) setting {
	text := func(column int) string {
		s, _ := row[column].(string) // NULL becomes "".
		return s
	}
	return setting{Name: text(1), Value: text(2), Source: text(3), Status: text(4)}
}

// A policyLine is an activity as a table's page shows it.
type policyLine struct {
	setting
	Title      string
	Parameters []setting
	Allowed    bool // the user may change it
}

// addPolicies sorts a table's rows of sinter.policies into the page. The row of an
// activity is followed by those of its parameters, named "activity.parameter".
func (c *Console) addPolicies(r *request, page *tablePage) error {
	for row, err := range c.cfg.Service.PolicyRows(r.Context(), page.Name) {
		if err != nil {
			return err
		}
		s := newSetting(row)
		if i := slices.IndexFunc(activities, func(a activity) bool { return a.name == s.Name }); i >= 0 {
			page.Policies = append(page.Policies, policyLine{
				setting: s,
				Title:   capital(activities[i].title),
				Allowed: r.account.Can(privilegesFor(activities[i].deletes), accounts.Object(page.Name)),
			})
			continue
		}

		prefix, parameter, _ := strings.Cut(s.Name, ".")
		last := len(page.Policies) - 1
		isParameter := last >= 0 && prefix == page.Policies[last].Name
		switch {
		case !isParameter:
			page.Settings = append(page.Settings, s)
		case s.Value != "":
			s.Name = parameter
			page.Policies[last].Parameters = append(page.Policies[last].Parameters, s)
		}
	}
	return nil
}
