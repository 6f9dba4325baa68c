package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// A previewPage shows an action's statement, and what EXPLAIN says of it.
type previewPage struct {
	Table  storage.Name
	Action action
	Offer  offer // without a ticket if it would fail, or delete nothing
	Plan   *result
}

// A preview records which table a statement that deletes was shown for, and when.
type preview struct {
	Table storage.Name
	UUID  string
	At    time.Time
	// Listing is the key in Console.listings of what a cleanup's plan has listed, or is empty.
	Listing string
}

const (
	// previewLifetime keeps a forgotten tab from acting on what its user saw long ago.
	previewLifetime = 15 * time.Minute
	// maxListings is how many plans of cleanups the console remembers.
	maxListings = 64
	// maxListedRows is how many rows those may have together, which then take 16 MiB.
	maxListedRows = 2 << 20
)

func (c *Console) showPreview(r *request) error {
	name, err := requestedTable(r)
	if err != nil {
		return err
	}
	t, policy, err := c.load(r.Context(), name)
	if err != nil {
		return err
	}

	all := maintenanceActions(policy, t.Metadata().Properties())
	all = append(all, policyActions(policy)...)
	i := slices.IndexFunc(all, func(a action) bool { return a.Name == r.FormValue("action") })
	if i < 0 {
		return errNoPage
	}
	a := all[i]
	if err := r.account.Check(privilegesFor(a.Deletes), accounts.Object(name)); err != nil {
		return err
	}
	if err := a.readForm(r); err != nil {
		return err
	}

	sql := a.statement(name)
	plan := c.query(r.Context(), r, "EXPLAIN "+sql, nil)
	page := previewPage{Table: name, Action: a, Plan: plan, Offer: offer{SQL: sql}}
	deletesNothing := a.Deletes && plan.Idle
	if plan.Problem == "" && !deletesNothing {
		run := ticket{Title: a.Title, SQL: sql, Back: tableLink(name)}
		if a.Deletes {
			run.Preview = c.rememberPreview(name, t, plan)
		}
		page.Offer = r.login.offer(run)
	}
	c.show(r, http.StatusOK, "preview.html", "tables", a.Title, page)
	return nil
}

// rememberPreview keeps what a plan has listed, for the run that may follow.
func (c *Console) rememberPreview(name storage.Name, t *storage.Table, plan *result) *preview {
	p := &preview{Table: name, UUID: t.Metadata().TableUUID().String(), At: time.Now()}
	if plan.listed != nil {
		p.Listing = rand.Text()
		c.listings.Add(p.Listing, plan.listed)
		c.trimListings(maxListedRows)
	}
	return p
}

// trimListings forgets the oldest listings until the others have at most so many rows. The newest always stays.
func (c *Console) trimListings(maxRows int) {
	rows := 0
	for _, listed := range c.listings.Values() {
		rows += listed.Len()
	}
	for rows > maxRows && c.listings.Len() > 1 {
		if _, oldest, ok := c.listings.RemoveOldest(); ok {
			rows -= oldest.Len()
		}
	}
}

// checkCurrent refuses a preview that no longer tells what its statement would delete.
func (c *Console) checkCurrent(r *request, p *preview) error {
	if time.Since(p.At) > previewLifetime {
		return fault.Errorf(fault.ErrInvalid,
			"the preview is more than %.0f minutes old, so nothing was run; preview it again",
			previewLifetime.Minutes())
	}
	if err := r.account.Check(accounts.Select, accounts.Object(p.Table)); err != nil {
		return err
	}
	t, _, err := c.load(r.Context(), p.Table)
	if err != nil {
		return err
	}
	if t.Metadata().TableUUID().String() != p.UUID {
		return fault.Errorf(fault.ErrInvalid,
			"another table has taken the name %s since the preview, so nothing was run; preview it again", p.Table)
	}
	return nil
}

// runContext returns the context of a ticket's statement. In it, a cleanup takes only what its preview has listed.
func (c *Console) runContext(r *request, p *preview) (context.Context, error) {
	if p == nil {
		return c.lifetime, nil
	}
	if err := c.checkCurrent(r, p); err != nil {
		return nil, err
	}
	if p.Listing == "" {
		return c.lifetime, nil
	}
	listed, ok := c.listings.Get(p.Listing)
	if !ok {
		return nil, fault.Errorf(fault.ErrInvalid,
			"newer previews have taken the place of this one, so nothing was run; preview it again")
	}
	return procedures.Within(c.lifetime, listed), nil
}
