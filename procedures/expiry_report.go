package procedures

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func (p *expiryPlan) Explain() Result {
	r := Result{Warnings: p.allWarnings()}
	for _, v := range p.decision.Verdicts {
		action := string(plan.Skip)
		if v.Expires {
			action = "expire"
		}
		kind, name := verdictSubject(v)
		r.Rows = append(r.Rows, []any{kind, name, nil, action, v.Reason})
	}
	unused := func(kind string, ids []int) {
		for _, id := range ids {
			r.Rows = append(r.Rows, []any{kind, strconv.Itoa(id), nil, "expire", "no retained snapshot uses it"})
		}
	}
	unused("schema", p.expiry.Schemas)
	unused("partition spec", p.expiry.Specs)
	r.Rows = slices.Concat(r.Rows,
		garbageRows(p.expiry.Garbage, "delete", "only expiring snapshots need it"),
		garbageRows(p.oldMetadata, "delete", "it is beyond the policy's keep_metadata_files"),
		garbageRows(p.expiry.Imported, string(plan.Skip), "it is outside the table's location and write paths (see delete_imported)"))
	if len(r.Rows) == 0 {
		r.Message = p.summary(nil)
	}
	return r
}

// verdictSubject returns the kind and the name under which a plan lists a verdict.
func verdictSubject(v plan.Verdict) (kind, name string) {
	if v.Ref != "" {
		return "ref", v.Ref
	}
	return "snapshot", strconv.FormatInt(v.Snapshot, 10)
}

func (p *expiryPlan) allWarnings() []string {
	warnings := slices.Concat(p.warnings, p.deeperThanPolicy())
	byAge := slices.DeleteFunc(slices.Clone(p.expiry.Snapshots), func(id int64) bool { return slices.Contains(p.request.IDs, id) })
	if len(p.request.IDs) > 0 && len(byAge) > 0 {
		warnings = append(warnings, fmt.Sprintf("Besides snapshot_ids, the age limit takes %s; snapshot_ids alone takes just the named ones", plan.Count(len(byAge), "more snapshot")))
	}
	return warnings
}

// deeperThanPolicy warns of arguments that take snapshots which the policy keeps.
func (p *expiryPlan) deeperThanPolicy() []string {
	taken := p.expiry.Snapshots
	if p.policy.KeepsHistory && len(taken) > 0 {
		return []string{fmt.Sprintf("This expiry takes %s, although automatic %s", plan.Count(len(taken), "snapshot"), expiryIsOff(p.table.Name()))}
	}
	if p.policy.Retention == nil || len(taken) == 0 {
		return nil
	}
	// The plan has read the same settings, so this cannot fail.
	byPolicy, _ := p.policy.decide(p.table.Metadata(), p.request.Now)
	expires := map[int64]bool{}
	for _, id := range taken {
		expires[id] = true
	}
	kept := slices.DeleteFunc(byPolicy.Verdicts, func(v plan.Verdict) bool { return v.Expires || !expires[v.Snapshot] })
	if len(kept) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("This expiry cuts deeper than the retention policy of %s, which keeps %d of the snapshots that it takes, such as %d, because %s",
		p.table.Name(), len(kept), kept[0].Snapshot, kept[0].Reason)}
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
func (p *expiryPlan) notes() string {
	notes := slices.Concat([]string{""}, p.decision.Notes, p.decision.Holds)
	if imported := p.expiry.Imported; len(imported) > 0 {
		notes = append(notes, fmt.Sprintf("leaving %s outside the table's location and write paths, such as %s (see delete_imported)",
			describeGarbage(imported, "imported file"), imported[0].Location))
	}
	return strings.Join(notes, "; ")
}

func (p *expiryPlan) summary(gone []storage.Garbage) string {
	if p.idle() {
		return "Nothing to do: " + p.whyNothing() + p.notes()
	}
	e := p.expiry
	summary := "Expired " + plan.Count(len(e.Snapshots), "snapshot")
	for _, more := range []struct {
		n    int
		noun string
	}{{len(e.Refs), "ref"}, {len(e.Schemas), "schema"}, {len(e.Specs), "partition spec"}} {
		if more.n > 0 {
			summary += ", " + plan.Count(more.n, more.noun)
		}
	}
	if p.table.KeepsDeleted() {
		summary += " and left " + describeGarbage(gone, "file") + leftToTheBucket
	} else {
		summary += " and deleted " + describeGarbage(gone, "file")
	}
	if old, _ := disposed(p.oldMetadata); len(old) > 0 {
		summary += ", counting " + plan.Count(len(old), "old metadata file")
	}
	return summary + p.notes()
}
