package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/storage"
)

// listed is how many partitions, snapshots and jobs a table's page has.
const listed = 8

type tablePage struct {
	service.TableHealth
	Verdict    verdict
	Sizes      histogram
	Timeline   timeline
	Partitions []procedures.PartitionHealth // the worst
	Snapshots  []snapshot                   // the newest
	Jobs       []service.Job
	Work       []button
	Policies   []policyLine
	Settings   []setting
	MayMend    bool // the user may take the verdict's action
}

// A button is an action as one user sees it.
type button struct {
	action
	Offer offer // without a ticket if it needs a preview
	Lacks string
}

// A setting is a row of sinter.policies.
type setting struct{ Name, Value, Source, Status string }

type policyLine struct {
	setting
	Title      string
	Parameters []setting
	Allowed    bool
}

// named returns the table that a request is about, if the user may read it.
func named(r *request) (storage.Name, error) {
	name := storage.Name{Namespace: r.FormValue("db"), Table: r.FormValue("name")}
	if name.Namespace == "" || name.Table == "" {
		return name, errNoPage
	}
	return name, r.account.Check(accounts.Select, accounts.Object(name))
}

func errNoTable(name storage.Name) error {
	return fault.Errorf(storage.ErrNoTable, "there is no table %s; it may have been dropped or renamed", name)
}

func (c *Console) load(ctx context.Context, name storage.Name) (t *storage.Table, policy procedures.Policy, err error) {
	t, err = c.cfg.Catalog.Table(ctx, name)
	if errors.Is(err, storage.ErrNoTable) || errors.Is(err, storage.ErrNoNamespace) {
		err = errNoTable(name) // The catalog's own message lists other tables.
	} else if err == nil {
		policy, err = c.cfg.Service.Env(procedures.Env{}).Policy(ctx, name)
	}
	return t, policy, err
}

func (c *Console) showTable(r *request) error {
	name, err := named(r)
	if err != nil {
		return err
	}
	var page tablePage
	if page.TableHealth, err = c.health(r.Context(), name); err != nil {
		return err
	}
	page.Verdict = judge(page.TableHealth)
	mend := action{Deletes: page.Verdict.Action == "expire"}
	page.MayMend = page.Verdict.Action != "" && r.account.Can(mend.needs(), accounts.Object(name))
	if page.Jobs, err = first(c.cfg.Service.History(r.Context(), &name), listed, nil); err != nil {
		return err
	}
	if page.Health != nil {
		if err := errors.Join(c.describe(r, &page), c.addPolicies(r, &page)); err != nil {
			return err
		}
	}
	c.show(r, http.StatusOK, "table.html", "tables", name.String(), page)
	return nil
}

func (c *Console) health(ctx context.Context, name storage.Name) (service.TableHealth, error) {
	for h, err := range c.cfg.Service.Health(ctx, name.String()) {
		if err != nil || h.Name == name {
			return h, err
		}
	}
	return service.TableHealth{}, errNoTable(name)
}

// describe adds what takes the table's files and history.
func (c *Console) describe(r *request, page *tablePage) error {
	t, policy, err := c.load(r.Context(), page.Name)
	if err != nil {
		return err
	}
	current, err := t.Snapshot(r.Context())
	if err != nil {
		return err
	}
	dataFiles, _, err := current.Select(storage.Selection{})
	if err != nil {
		return err
	}
	past := ancestry(t.Metadata())
	page.Sizes = newHistogram(dataFiles, page.Health.TargetSize, page.Health.SmallSize)
	page.Timeline = newTimeline(past)
	page.Snapshots = past[:min(len(past), listed)]
	page.Partitions = worstPartitions(page.Health.Partitions)
	for _, a := range work(policy, t.Metadata().Properties()) {
		b := button{action: a, Offer: offer{SQL: a.statement(t.Name())}}
		if !r.account.Can(a.needs(), accounts.Object(t.Name())) {
			b.Lacks = a.needs().String()
		} else if !a.Deletes {
			b.Offer = r.login.offer(ticket{Title: a.Title, SQL: b.Offer.SQL, Back: tableLink(t.Name())})
		}
		page.Work = append(page.Work, b)
	}
	return nil
}

func worstPartitions(all []procedures.PartitionHealth) []procedures.PartitionHealth {
	sorted := slices.Clone(all)
	slices.SortStableFunc(sorted, func(a, b procedures.PartitionHealth) int {
		return cmp.Compare(b.SmallFiles+b.DeleteFiles, a.SmallFiles+a.DeleteFiles)
	})
	return sorted[:min(len(sorted), listed)]
}

func (c *Console) addPolicies(r *request, page *tablePage) error {
	for row, err := range c.cfg.Service.PolicyRows(r.Context(), page.Name) {
		if err != nil {
			return err
		}
		text := func(i int) string { s, _ := row[i].(string); return s }
		s := setting{Name: text(1), Value: text(2), Source: text(3), Status: text(4)}
		i := slices.IndexFunc(activities, func(a activity) bool { return a.name == s.Name })
		owner, parameter, _ := strings.Cut(s.Name, ".")
		switch last := len(page.Policies) - 1; {
		case i >= 0:
			needs := action{Deletes: activities[i].deletes}.needs()
			page.Policies = append(page.Policies, policyLine{setting: s, Title: capital(activities[i].title), Allowed: r.account.Can(needs, accounts.Object(page.Name))})
		case last < 0 || owner != page.Policies[last].Name:
			page.Settings = append(page.Settings, s)
		case s.Value != "":
			s.Name = parameter
			page.Policies[last].Parameters = append(page.Policies[last].Parameters, s)
		}
	}
	return nil
}
