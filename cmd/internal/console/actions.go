package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// An action is something that a table's page offers.
type action struct {
	Name, Title, About string
	Deletes            bool
	Fields             []field
	moment             time.Time // that the field older_than comes to. It is fixed, so that a run takes what its preview showed.
	sql                func(table string, a action) string
}

// A field is a whole number that an action takes.
type field struct {
	Name, Label, Value string
	Min                int
	Blank              string // what no value means, if that is allowed
}

func (a action) needs() accounts.Privileges {
	if a.Deletes {
		return accounts.Alter | accounts.Delete
	}
	return accounts.Alter
}

func (a action) statement(name storage.Name) string {
	return a.sql(sqltext.Table(name.Namespace, name.Table), a)
}

const (
	day          = 24 * time.Hour
	largestField = 100_000 // As days, it still fits a Duration.
)

func daysAgo(days int) time.Time {
	return time.Now().Truncate(time.Second).Add(-time.Duration(days) * day)
}

func tier(name, about string) action {
	return action{Name: name, Title: capital(name) + " compaction", About: about, sql: func(table string, _ action) string {
		return fmt.Sprintf("ALTER TABLE %s COMPACT '%s'", table, name)
	}}
}

// call gives a procedure the fields as its arguments, and then any others.
func call(procedure string, others ...string) func(string, action) string {
	return func(table string, a action) string {
		args := []string{sqltext.String(table)}
		for _, f := range a.Fields {
			switch {
			case f.Name == "older_than":
				args = append(args, "older_than => TIMESTAMP '"+a.moment.UTC().Format(time.DateTime+".999-07:00")+"'")
			case f.Value != "":
				args = append(args, f.Name+" => "+f.Value)
			case f.Name == "target_size_mb":
				args = append(args, "use_table_target => true")
			case f.Name == "keep_metadata_files":
				args = append(args, "keep_metadata_files => 0")
			}
		}
		return "CALL " + procedure + "(" + strings.Join(append(args, others...), ", ") + ")"
	}
}

// work returns what can be done to a table now. The cleanups start from its policy and properties.
func work(policy procedures.Policy, props iceberg.Properties) []action {
	days, last := retention(policy, props)
	days = min(days, largestField)
	orphanDays := int(policy.Suggested.Sweep.Age / day)
	return []action{
		tier("full", "Merges small files up to the target size, and applies their deletes."),
		tier("major", "Rewrites each file that has deletes, without the deleted rows."),
		tier("minor", "Merges each file's delete files into one. No data is rewritten."),
		{
			Name: "expire", Title: "Expire snapshots", About: "Ends time travel to old snapshots, and deletes the files that only they need.",
			Deletes: true, sql: call("expire_snapshots"), moment: daysAgo(days), Fields: []field{
				{Name: "older_than", Label: "Older than, in days", Value: strconv.Itoa(days)},
				{Name: "retain_last", Label: "Always keep the last", Value: strconv.Itoa(last), Min: 1},
			},
		},
		{
			Name: "orphans", Title: "Remove orphan files", About: "Moves old files in the table's folder that no snapshot refers to into its trash.",
			Deletes: true, sql: call("remove_orphan_files"), moment: daysAgo(orphanDays), Fields: []field{
				{Name: "older_than", Label: "Older than, in days", Value: strconv.Itoa(orphanDays), Min: 1},
			},
		},
	}
}

// retention returns the policy's, or the table's own where that keeps more or there is no policy.
func retention(policy procedures.Policy, props iceberg.Properties) (days, last int) {
	suggested := policy.Suggested.Retention
	// A bad property shows when the statement is previewed.
	r, _ := procedures.TableRetention(props, suggested)
	if policy.Retention != nil || policy.KeepsHistory {
		r.Age = max(r.Age, suggested.Age)
		r.RetainLast = max(r.RetainLast, suggested.RetainLast)
	}
	return int((r.Age + day - 1) / day), max(r.RetainLast, 1)
}

// An activity is what a policy switches, named as in its procedures.
type activity struct {
	name, title string
	deletes     bool
	about       string
}

var activities = []activity{
	{"compaction", "compaction", false, "From its next check on, the service compacts this table whenever it passes a trigger."},
	{"snapshot_expiration", "snapshot expiry", true, "From its next check on, the service expires snapshots and deletes their files, with no further preview."},
	{"orphan_removal", "orphan removal", true, "From its next check on, the service removes orphan files, with no further preview."},
}

// switches returns the actions that change a table's policies.
func switches(policy procedures.Policy) (all []action) {
	keep := policy.Suggested.Retention
	sweep := policy.Suggested.Sweep
	unlessZero := func(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }
	fields := [][]field{
		{{Name: "target_size_mb", Label: "Target size, in MiB", Value: unlessZero(int(policy.Suggested.TargetSize >> 20)), Min: 64, Blank: "the table's"}},
		{
			{Name: "older_than_days", Label: "Older than, in days", Value: strconv.Itoa(int(keep.Age / day))},
			{Name: "retain_last", Label: "Always keep the last", Value: strconv.Itoa(keep.RetainLast), Min: 1},
			{Name: "keep_metadata_files", Label: "Metadata files to keep", Value: unlessZero(keep.KeepMetadataFiles), Min: 1, Blank: "the table's"},
		},
		{
			{Name: "older_than_days", Label: "Older than, in days", Value: strconv.Itoa(int(sweep.Age / day)), Min: 1},
			{Name: "trash_days", Label: "Days in the trash", Value: strconv.Itoa(sweep.TrashDays)},
		},
	}
	for i, a := range activities {
		all = append(all,
			action{Name: "enable_" + a.name, Title: "Switch on automatic " + a.title, About: a.about, Deletes: a.deletes, Fields: fields[i], sql: call("enable_" + a.name)},
			action{Name: "disable_" + a.name, Title: "Switch off automatic " + a.title, Deletes: a.deletes, sql: call("disable_" + a.name)},
			action{Name: "inherit_" + a.name, Title: "Follow the wider policy for " + a.title, Deletes: a.deletes, sql: call("disable_"+a.name, "inherit => true")})
	}
	return append(all, action{Name: "resume", Title: "Resume maintenance", About: "Ends a pause, or the wait after a failure.", sql: call("resume_maintenance")})
}

// fill takes the fields' values from a form.
func (a *action) fill(r *request) error {
	for i, f := range a.Fields {
		if !r.Form.Has(f.Name) {
			continue
		}
		switch n, err := strconv.Atoi(strings.TrimSpace(r.FormValue(f.Name))); {
		case r.FormValue(f.Name) == "" && f.Blank != "":
			a.Fields[i].Value = ""
		case err != nil || n < f.Min || n > largestField:
			return fault.Errorf(fault.ErrInvalid, "%q must be a whole number from %d to %d", f.Label, f.Min, largestField)
		case f.Name == "older_than":
			a.Fields[i].Value, a.moment = strconv.Itoa(n), daysAgo(n)
		default:
			a.Fields[i].Value = strconv.Itoa(n)
		}
	}
	return nil
}
