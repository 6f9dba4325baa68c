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

// An action is something that a table's page offers to do.
type action struct {
	Name    string // as the query of /preview gives it
	Title   string
	About   string
	Deletes bool // whether it may delete files, now or through a policy
	Fields  []field

	// olderThan is the time that the field older_than comes to. It is fixed
	// once, so that a run deletes no more than its preview showed.
	olderThan time.Time
	sql       func(table string, a action) string
}

// The names of some actions. That of a compaction is its procedures.Kind.
const (
	actionExpire  = "expire"
	actionOrphans = "orphans"
	actionResume  = "resume"
)

// A field is a whole number that an action takes.
type field struct {
	Name  string // of the procedure's parameter
	Label string
	Value string
	Min   int
	Blank string // what no value means, if that is allowed
}

const (
	day           = 24 * time.Hour
	maxFieldValue = 100_000 // As days, it still fits a Duration.
)

// privilegesFor returns what an action needs on its table.
func privilegesFor(deletes bool) accounts.Privileges {
	if deletes {
		return accounts.Alter | accounts.Delete
	}
	return accounts.Alter
}

func (a action) statement(name storage.Name) string {
	return a.sql(sqltext.Table(name.Namespace, name.Table), a)
}

// readForm takes the values of the action's fields from a request.
func (a *action) readForm(r *request) error {
	for i := range a.Fields {
		f := &a.Fields[i]
		if !r.Form.Has(f.Name) {
			continue
		}
		text := r.FormValue(f.Name)
		if text == "" && f.Blank != "" {
			f.Value = ""
			continue
		}

		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < f.Min || n > maxFieldValue {
			return fault.Errorf(fault.ErrInvalid,
				"%q must be a whole number from %d to %d", f.Label, f.Min, maxFieldValue)
		}
		f.Value = strconv.Itoa(n)
		if f.Name == "older_than" {
			a.olderThan = daysAgo(n)
		}
	}
	return nil
}

func daysAgo(days int) time.Time {
	return time.Now().Truncate(time.Second).Add(-time.Duration(days) * day)
}

// callSQL returns the sql of an action that calls a procedure. The arguments are
// the table, the action's fields, and then any others.
func callSQL(procedure string, others ...string) func(string, action) string {
	return func(table string, a action) string {
		args := []string{sqltext.String(table)}
		for _, f := range a.Fields {
			// Leaving a blank field out would keep its earlier value, so the last two cases reset it.
			switch {
			case f.Name == "older_than":
				timestamp := a.olderThan.UTC().Format(time.DateTime + ".999-07:00")
				args = append(args, "older_than => TIMESTAMP '"+timestamp+"'")
			case f.Value != "":
				args = append(args, f.Name+" => "+f.Value)
			case f.Name == "target_size_mb":
				args = append(args, "use_table_target => true")
			case f.Name == "keep_metadata_files":
				args = append(args, "keep_metadata_files => 0")
			}
		}
		args = append(args, others...)
		return "CALL " + procedure + "(" + strings.Join(args, ", ") + ")"
	}
}

// maintenanceActions returns what can be done to a table now. The fields of those
// that delete start from the table's policy and properties.
func maintenanceActions(policy procedures.Policy, props iceberg.Properties) []action {
	expiryDays, retainLast := retention(policy, props)
	expiryDays = min(expiryDays, maxFieldValue)
	orphanDays := int(policy.Suggested.Sweep.Age / day)
	return []action{
		compaction(procedures.KindFull, "Merges small data files up to the target size, and applies their deletes."),
		compaction(procedures.KindMajor, "Rewrites each data file that has deletes, without the deleted rows."),
		compaction(procedures.KindMinor, "Merges each data file's delete files into one. No data is rewritten."),
		{
			Name:    actionExpire,
			Title:   "Expire snapshots",
			About:   "Ends time travel to old snapshots, and deletes the files that only they need.",
			Deletes: true,
			Fields: []field{
				{Name: "older_than", Label: "Older than, in days", Value: strconv.Itoa(expiryDays)},
				{Name: "retain_last", Label: "Always keep the last", Value: strconv.Itoa(retainLast), Min: 1},
			},
			olderThan: daysAgo(expiryDays),
			sql:       callSQL(string(procedures.KindExpiry)),
		},
		{
			Name:    actionOrphans,
			Title:   "Remove orphan files",
			About:   "Moves old files in the table's folder that no snapshot refers to into its trash.",
			Deletes: true,
			Fields: []field{
				{Name: "older_than", Label: "Older than, in days", Value: strconv.Itoa(orphanDays), Min: 1},
			},
			olderThan: daysAgo(orphanDays),
			sql:       callSQL(string(procedures.KindOrphans)),
		},
	}
}

func compaction(tier procedures.Kind, about string) action {
	return action{
		Name:  string(tier),
		Title: kindTitle(tier),
		About: about,
		sql: func(table string, _ action) string {
			return fmt.Sprintf("ALTER TABLE %s COMPACT '%s'", table, tier)
		},
	}
}

// retention returns the age and the number of snapshots that an expiry's form starts with.
// They are the policy's, or the table's own where that keeps more or there is no policy.
func retention(policy procedures.Policy, props iceberg.Properties) (days, retainLast int) {
	suggested := policy.Suggested.Retention
	// A bad property shows when the statement is previewed.
	r, _ := procedures.TableRetention(props, suggested)
	if policy.Retention != nil || policy.KeepsHistory {
		r.Age = max(r.Age, suggested.Age)
		r.RetainLast = max(r.RetainLast, suggested.RetainLast)
	}
	days = int((r.Age + day - 1) / day) // rounded up
	return days, max(r.RetainLast, 1)
}
