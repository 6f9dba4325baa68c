package console

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

const jobsPerPage = 50

// A jobsPage shows the jobs that are under way, the workers, and a part of the history.
type jobsPage struct {
	Active          []activeJob
	Running, Queued int
	Workers         *result // nil for a user who may not see them

	// The filters of the history, as the query gives them.
	Search  string
	Kind    string // a group of kinds; see matchesKind
	Outcome string

	History       []service.Job
	Older, Newest string // links to other parts of the history, if there are any
}

// An activeJob is one that is running or queued.
type activeJob struct {
	service.Job
	Abort offer // without a ticket if the user may not abort it
}

// firstJobs returns up to n of the jobs that keep accepts. A nil keep accepts all.
func firstJobs(jobs iter.Seq2[service.Job, error], n int, keep func(service.Job) bool) ([]service.Job, error) {
	var found []service.Job
	for j, err := range jobs {
		if err != nil {
			return nil, err
		}
		if keep != nil && !keep(j) {
			continue
		}
		found = append(found, j)
		if len(found) == n {
			break
		}
	}
	return found, nil
}

func (c *Console) showJobs(r *request) error {
	page := jobsPage{Search: r.FormValue("q"), Kind: r.FormValue("kind"), Outcome: r.FormValue("outcome")}
	if err := c.addActive(r, &page); err != nil {
		return err
	}
	if r.account.Can(accounts.Select, accounts.Object{}) {
		const workers = "SELECT role, host, pid, running_jobs AS running, slots FROM sinter.`$workers` ORDER BY id"
		page.Workers = c.query(r.Context(), r, workers, nil)
	}
	if err := c.addHistory(r, &page); err != nil {
		return err
	}
	c.show(r, http.StatusOK, "jobs.html", "jobs", "Jobs", page)
	return nil
}

// addActive adds the running jobs, and then the first few that are queued.
func (c *Console) addActive(r *request, page *jobsPage) error {
	backlog, err := c.cfg.Service.Backlog(r.Context())
	if err != nil {
		return err
	}
	var running, queued []service.Job
	for _, j := range backlog {
		if j.State == "running" {
			running = append(running, j)
		} else {
			queued = append(queued, j)
		}
	}
	page.Running = len(running)
	page.Queued = len(queued)

	for _, j := range slices.Concat(running, head(queued, shortList)) {
		active := activeJob{Job: j}
		if j.MayAbort {
			active.Abort = r.login.offer(ticket{
				Title: fmt.Sprintf("Abort job %d", j.ID),
				SQL:   fmt.Sprintf("ABORT COMPACTIONS %d", j.ID),
				Back:  "/jobs",
			})
		}
		page.Active = append(page.Active, active)
	}
	return nil
}

func (c *Console) addHistory(r *request, page *jobsPage) error {
	before, _ := strconv.ParseInt(r.FormValue("before"), 10, 64) // Anything but a number means the newest jobs.
	keep := func(j service.Job) bool { return (before == 0 || j.ID < before) && page.matches(j) }
	// One job more than a page holds tells whether there are older ones.
	history, err := firstJobs(c.cfg.Service.History(r.Context(), nil), jobsPerPage+1, keep)
	if err != nil {
		return err
	}

	page.History = head(history, jobsPerPage)
	newest := link("/jobs", "q", page.Search, "kind", page.Kind, "outcome", page.Outcome)
	if len(history) > jobsPerPage {
		page.Older = link(newest, "before", fmt.Sprint(history[jobsPerPage-1].ID))
	}
	if before != 0 {
		page.Newest = newest
	}
	return nil
}

// matches reports whether a job has ended, and passes the page's filters.
func (p *jobsPage) matches(j service.Job) bool {
	if j.State == "queued" || j.State == "running" {
		return false
	}
	if p.Outcome != "" && p.Outcome != j.State {
		return false
	}
	return p.matchesKind(j.Kind) && matchesSearch(j.Table, p.Search)
}

func (p *jobsPage) matchesKind(kind procedures.Kind) bool {
	isCheck := kind == procedures.KindCheck
	switch p.Kind {
	case "":
		return !isCheck
	case "all":
		return true
	case "check":
		return isCheck
	case "compaction":
		return kind.Compacts()
	case "cleanup":
		return !isCheck && !kind.Compacts()
	default:
		return false
	}
}
