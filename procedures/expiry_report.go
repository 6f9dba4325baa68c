package procedures

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Explain returns a row for each snapshot, and one for everything else that the expiry removes or releases.
func (p *expiryPlan) Explain() Result {
	rows := slices.Concat(
		verdictRows(p.decision.Verdicts),
		unusedRows("schema", p.expiry.Schemas),
		unusedRows("partition spec", p.expiry.Specs),
	)
	files := garbageGroups{
		{p.expiry.Garbage, "delete", "only expiring snapshots need it"},
		{p.oldMetadata, "delete", "it is beyond " + p.keepMetadataBy},
		{p.expiry.Imported, string(plan.Skip),
			"it is outside the table's location and write paths (see delete_imported)"},
	}
	r := Result{Rows: rows, More: files.eachRow, Warnings: p.allWarnings()}
	if len(rows) == 0 && files.empty() {
		r.Message = p.summary(storage.Disposal{}, storage.Disposal{})
	}
	return r
}

func verdictRows(verdicts []plan.Verdict) [][]any {
	var rows [][]any
	for _, v := range verdicts {
		action := string(plan.Skip)
		if v.Expires {
			action = "expire"
		}
		kind, name := verdictSubject(v)
		rows = append(rows, []any{kind, name, nil, action, v.Reason})
	}
	return rows
}

func unusedRows(kind string, ids []int) [][]any {
	var rows [][]any
	for _, id := range ids {
		rows = append(rows, []any{kind, strconv.Itoa(id), nil, "expire", "no retained snapshot uses it"})
	}
	return rows
}

// verdictSubject returns the kind and the name under which a plan lists a verdict.
func verdictSubject(v plan.Verdict) (kind, name string) {
	if v.Ref != "" {
		return "ref", v.Ref
	}
	return "snapshot", strconv.FormatInt(v.Snapshot, 10)
}

func (p *expiryPlan) allWarnings() []string {
	return slices.Concat(p.warnings, p.deeperThanPolicy(), p.moreThanNamed())
}

// moreThanNamed warns of a call that names some snapshots, and takes others by their age.
func (p *expiryPlan) moreThanNamed() []string {
	if len(p.request.IDs) == 0 {
		return nil
	}
	named := map[int64]bool{}
	for _, id := range p.request.IDs {
		named[id] = true
	}
	byAge := 0
	for _, id := range p.expiry.Snapshots {
		if !named[id] {
			byAge++
		}
	}
	if byAge == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"Besides snapshot_ids, the age limit takes %s; snapshot_ids alone takes just the named ones",
		plan.Count(byAge, "more snapshot"))}
}

// deeperThanPolicy warns of arguments that take snapshots which the policy keeps.
func (p *expiryPlan) deeperThanPolicy() []string {
	taken := p.expiry.Snapshots
	if len(taken) == 0 {
		return nil
	}
	if p.policy.KeepsHistory {
		return []string{fmt.Sprintf("This expiry takes %s, although automatic %s",
			plan.Count(len(taken), "snapshot"), expiryIsOff(p.table.Name()))}
	}
	if p.policy.Retention == nil {
		return nil
	}

	isTaken := map[int64]bool{}
	for _, id := range taken {
		isTaken[id] = true
	}
	// The plan has read the same settings, so this cannot fail.
	byPolicy, _ := p.policy.decide(p.table.Metadata(), p.request.Now)
	var overruled []plan.Verdict
	for _, v := range byPolicy.Verdicts {
		if !v.Expires && isTaken[v.Snapshot] {
			overruled = append(overruled, v)
		}
	}
	if len(overruled) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("This expiry cuts deeper than the retention policy of %s, "+
		"which keeps %d of the snapshots that it takes, such as %d, because %s",
		p.table.Name(), len(overruled), overruled[0].Snapshot, overruled[0].Reason)}
}

func (p *expiryPlan) whyNothing() string {
	verdicts := p.decision.Verdicts
	switch {
	case len(verdicts) == 0:
		return "the table has no snapshots"
	case slices.ContainsFunc(verdicts, func(v plan.Verdict) bool { return v.Expires }):
		return "another writer has since expired, or come to need, all that was planned"
	}
	// The oldest is the first that another setting would let go.
	return fmt.Sprintf("the oldest of %s stays because %s", plan.Count(len(verdicts), "snapshot"), verdicts[0].Reason)
}

// notes continues a message with what stays although the policy or the arguments would let it go.
// Each note begins with a semicolon.
func (p *expiryPlan) notes() string {
	var b strings.Builder
	for _, note := range slices.Concat(p.decision.Notes, p.decision.Holds) {
		b.WriteString("; " + note)
	}
	if imported := p.expiry.Imported; imported.Files > 0 {
		fmt.Fprintf(&b, "; leaving %s outside the table's location and write paths, such as %s (see delete_imported)",
			describeGarbage(imported.Tally, "imported file"), imported.First.Location)
	}
	return b.String()
}

// summary says in one line what the expiry did, given what became of its files and of the old metadata files.
func (p *expiryPlan) summary(files, oldMetadata storage.Disposal) string {
	if !p.changesMetadata() && oldMetadata.Gone.Files+oldMetadata.Left == 0 {
		return "Nothing to do: " + p.whyNothing() + p.notes()
	}
	expired := []string{plan.Count(len(p.expiry.Snapshots), "snapshot")}
	expired = appendCount(expired, len(p.expiry.Refs), "ref")
	expired = appendCount(expired, len(p.expiry.Schemas), "schema")
	expired = appendCount(expired, len(p.expiry.Specs), "partition spec")

	gone := files.Gone.Plus(oldMetadata.Gone)
	line := "Expired " + strings.Join(expired, ", ")
	if p.table.KeepsDeleted() {
		line += " and left " + describeGarbage(gone, "file") + leftToTheBucket
	} else {
		line += " and deleted " + describeGarbage(gone, "file")
	}
	if old := oldMetadata.Gone.Files; old > 0 {
		line += ", counting " + plan.Count(old, "old metadata file")
	}
	return line + p.notes()
}
