package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sort"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/storage"
)

// shortList is how many partitions, snapshots or jobs a page lists as a sample.
const shortList = 8

// head returns the first n items, or all if there are fewer.
func head[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// keepFirst adds an item to a sorted list, after any that equal it, and returns the first n.
func keepFirst[T any](sorted []T, item T, n int, compare func(a, b T) int) []T {
	i := sort.Search(len(sorted), func(i int) bool { return compare(sorted[i], item) > 0 })
	return head(slices.Insert(sorted, i, item), n)
}

// A tablePage shows one table's health, history and policy, and what can be done to it.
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
	Offer offer  // without a ticket if it needs a preview
	Lacks string // the privileges that it needs, if the user does not have them all
}

// requestedTable returns the table that a request is about, if the user may read it.
func requestedTable(r *request) (storage.Name, error) {
	name := storage.Name{Namespace: r.FormValue("db"), Table: r.FormValue("name")}
	if name.Namespace == "" || name.Table == "" {
		return name, errNoPage
	}
	return name, r.account.Check(accounts.Select, accounts.Object(name))
}

func errNoTable(name storage.Name) error {
	return fault.Errorf(storage.ErrNoTable, "there is no table %s; it may have been dropped or renamed", name)
}

// load returns a table and its policy.
func (c *Console) load(ctx context.Context, name storage.Name) (*storage.Table, procedures.Policy, error) {
	t, err := c.cfg.Catalog.Table(ctx, name)
	if errors.Is(err, storage.ErrNoTable) || errors.Is(err, storage.ErrNoNamespace) {
		// The catalog's own message lists other tables, which the user may have no right to know of.
		return nil, procedures.Policy{}, errNoTable(name)
	}
	if err != nil {
		return nil, procedures.Policy{}, err
	}
	env := c.cfg.Service.Env(procedures.Env{})
	policy, err := env.Policy(ctx, name)
	return t, policy, err
}

func (c *Console) showTable(r *request) error {
	name, err := requestedTable(r)
	if err != nil {
		return err
	}
	health, err := c.health(r.Context(), name)
	if err != nil {
		return err
	}
	jobs, err := firstJobs(c.cfg.Service.History(r.Context(), &name), shortList, nil)
	if err != nil {
		return err
	}

	page := tablePage{TableHealth: health, Verdict: judge(health), Jobs: jobs}
	if fix := page.Verdict.Action; fix != "" {
		page.MayMend = r.account.Can(privilegesFor(fix == actionExpire), accounts.Object(name))
	}
	if page.Health != nil {
		if err := c.addDetails(r, &page); err != nil {
			return err
		}
		if err := c.addPolicies(r, &page); err != nil {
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

// addDetails adds the parts of the page that only a readable table has. It reads no manifest.
func (c *Console) addDetails(r *request, page *tablePage) error {
	t, policy, err := c.load(r.Context(), page.Name)
	if err != nil {
		return err
	}

	past := ancestry(t.Metadata())
	page.Sizes = newHistogram(page.Health)
	page.Timeline = newTimeline(past)
	page.Snapshots = head(past, shortList)
	page.Partitions = worstPartitions(page.Health.Partitions)
	for _, a := range maintenanceActions(policy, t.Metadata().Properties()) {
		page.Work = append(page.Work, newButton(r, a, t.Name()))
	}
	return nil
}

func newButton(r *request, a action, table storage.Name) button {
	sql := a.statement(table)
	b := button{action: a, Offer: offer{SQL: sql}}
	needs := privilegesFor(a.Deletes)
	switch {
	case !r.account.Can(needs, accounts.Object(table)):
		b.Lacks = needs.String()
	case !a.Deletes:
		b.Offer = r.login.offer(ticket{Title: a.Title, SQL: sql, Back: tableLink(table)})
	}
	return b
}

// worstPartitions returns the few partitions with the most small files and delete files.
func worstPartitions(all []procedures.PartitionHealth) []procedures.PartitionHealth {
	worstFirst := func(a, b procedures.PartitionHealth) int {
		return cmp.Compare(b.SmallFiles+b.DeleteFiles, a.SmallFiles+a.DeleteFiles)
	}
	var worst []procedures.PartitionHealth
	for _, p := range all {
		worst = keepFirst(worst, p, shortList, worstFirst)
	}
	return worst
}
