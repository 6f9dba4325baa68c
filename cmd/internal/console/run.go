package console

import (
	"crypto/rand"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
)

// A run is a statement that goes on whether or not its user stays.
type run struct {
	id       string
	title    string
	sql      string
	progress atomic.Pointer[procedures.Event]
	result   atomic.Pointer[result] // nil while it runs
}

// keptRuns is how many runs a login remembers, and so can have under way.
const keptRuns = 16

// remember adds a run to the login's, in place of the oldest that has ended if there is no room.
func (l *login) remember(r *run) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.runs) == keptRuns {
		oldest := slices.IndexFunc(l.runs, func(r *run) bool { return r.result.Load() != nil })
		if oldest < 0 {
			return fault.Errorf(fault.ErrInvalid, "you have %d statements running; wait for one, or abort it", keptRuns)
		}
		l.runs = slices.Delete(l.runs, oldest, oldest+1)
	}
	l.runs = append(l.runs, r)
	return nil
}

// startRun runs the statement of a ticket, and redirects to the page that shows its outcome.
func (c *Console) startRun(r *request) error {
	t, err := r.login.redeem(r.PostFormValue("ticket"))
	if err != nil {
		return err
	}
	ctx, err := c.runContext(r, t.Preview)
	if err != nil {
		return err
	}
	started := &run{id: rand.Text(), title: t.Title, sql: t.SQL}
	if err := r.login.remember(started); err != nil {
		return err
	}

	done := make(chan struct{})
	c.running.Go(func() {
		defer close(done)
		progress := func(e procedures.Event) { started.progress.Store(&e) }
		started.result.Store(c.query(ctx, r, t.SQL, progress))
	})
	// Most statements end at once, and then need no progress bar.
	select {
	case <-done:
	case <-time.After(time.Second):
	}
	http.Redirect(r.w, r.Request, link(t.Back, "run", started.id), http.StatusSeeOther)
	return nil
}

// A runView is a run at one moment.
type runView struct {
	ID       string
	Title    string
	SQL      string
	Progress *procedures.Event // nil while it waits for its table
	Result   *result           // nil until it has ended
}

// viewRun returns nil for a run that the login does not have.
func (l *login) viewRun(id string) *runView {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.runs {
		if r.id == id {
			return &runView{ID: id, Title: r.title, SQL: r.sql, Progress: r.progress.Load(), Result: r.result.Load()}
		}
	}
	return nil
}

// showRun writes a run's banner alone, for a page to poll.
func (c *Console) showRun(r *request) error {
	view := r.login.viewRun(r.FormValue("run"))
	if view == nil {
		return errNoPage
	}
	c.render(r.w, http.StatusOK, "run", view)
	return nil
}
