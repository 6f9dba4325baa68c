package console

import (
	"cmp"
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

type previewPage struct {
	Table  storage.Name
	Action action
	Offer  offer // without a ticket if it would fail, or delete nothing
	Plan   *result
}

// A preview is which table a statement that deletes was shown for, and when.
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
	// mostListings is how many plans of cleanups the console remembers. Each takes some 20 bytes for a file.
	mostListings = 64
)

func (c *Console) showPreview(r *request) error {
	name, err := named(r)
	if err != nil {
		return err
	}
	t, policy, err := c.load(r.Context(), name)
	if err != nil {
		return err
	}
	all := append(work(policy, t.Metadata().Properties()), switches(policy)...)
	i := slices.IndexFunc(all, func(a action) bool { return a.Name == r.FormValue("action") })
	if i < 0 {
		return errNoPage
	}
	a := all[i]
	if err := cmp.Or(r.account.Check(a.needs(), accounts.Object(name)), a.fill(r)); err != nil {
		return err
	}
	plan := c.query(r.Context(), r, "EXPLAIN "+a.statement(name), nil)
	page := previewPage{Table: name, Action: a, Plan: plan, Offer: offer{SQL: a.statement(name)}}
	if plan.Problem == "" && (!plan.Idle || !a.Deletes) {
		run := ticket{Title: a.Title, SQL: page.Offer.SQL, Back: tableLink(name)}
		if a.Deletes {
			run.Preview = &preview{Table: name, UUID: t.Metadata().TableUUID().String(), At: time.Now()}
		}
		if a.Deletes && plan.listed != nil {
			run.Preview.Listing = rand.Text()
			c.listings.Add(run.Preview.Listing, plan.listed)
		}
		page.Offer = r.login.offer(run)
	}
	c.show(r, http.StatusOK, "preview.html", "tables", a.Title, page)
	return nil
}

// checkCurrent refuses a preview that no longer tells what its statement would delete.
func (c *Console) checkCurrent(r *request, p *preview) error {
	if time.Since(p.At) > previewLifetime {
		return fault.Errorf(fault.ErrInvalid, "the preview is more than %.0f minutes old, so nothing was run; preview it again", previewLifetime.Minutes())
	}
	if err := r.account.Check(accounts.Select, accounts.Object(p.Table)); err != nil {
		return err
	}
	t, _, err := c.load(r.Context(), p.Table)
	if err == nil && t.Metadata().TableUUID().String() != p.UUID {
		return fault.Errorf(fault.ErrInvalid, "another table has taken the name %s since the preview, so nothing was run; preview it again", p.Table)
	}
	return err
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
		return nil, fault.Errorf(fault.ErrInvalid, "newer previews have taken the place of this one, so nothing was run; preview it again")
	}
	return procedures.Within(c.lifetime, listed), nil
}
