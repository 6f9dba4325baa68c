package console

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

const jobsPerPage = 50

type jobsPage struct {
	Active          []activeJob
	Running, Queued int
	Workers         *result // nil for a user who may not see them

	Search, Kind, Outcome string
	History               []service.Job
	Older, Newest         string
}

type activeJob struct {
	service.Job
	Abort offer // without a ticket if the user may not
}

// first returns up to n of the jobs that keep accepts; nil accepts all.
func first(jobs iter.Seq2[service.Job, error], n int, keep func(service.Job) bool) (found []service.Job, _ error) {
	for j, err := range jobs {
		if err != nil {
			return nil, err
		}
		if keep == nil || keep(j) {
			found = append(found, j)
			if len(found) == n {
				break
			}
		}
	}
	return found, nil
}

func hasEnded(j service.Job) bool { return j.State != "queued" && j.State != "running" }

func (c *Console) showJobs(r *request) error {
	page := jobsPage{Search: r.FormValue("q"), Kind: r.FormValue("kind"), Outcome: r.FormValue("outcome")}
	if err := c.addActive(r, &page); err != nil {
		return err
	}
	if r.account.Can(accounts.Select, accounts.Object{}) {
		page.Workers = c.query(r.Context(), r, "SELECT role, host, pid, running_jobs AS running, slots FROM sinter.`$workers` ORDER BY id", nil)
	}
	before, _ := strconv.ParseInt(r.FormValue("before"), 10, 64) // Anything else is the newest.
	history, err := first(c.cfg.Service.History(r.Context(), nil), jobsPerPage+1, func(j service.Job) bool {
		return (before == 0 || j.ID < before) && page.admits(j)
	})
	if err != nil {
		return err
	}
	newest := link("/jobs", "q", page.Search, "kind", page.Kind, "outcome", page.Outcome)
	page.History = history
	if len(history) > jobsPerPage {
		page.History = history[:jobsPerPage]
		page.Older = link(newest, "before", fmt.Sprint(history[jobsPerPage-1].ID))
	}
	if before != 0 {
		page.Newest = newest
	}
	c.show(r, http.StatusOK, "jobs.html", "jobs", "Jobs", page)
	return nil
}

func (p *jobsPage) admits(j service.Job) bool {
	check := j.Kind == procedures.KindCheck
	kinds := map[string]bool{"": !check, "all": true, "check": check, "compaction": j.Kind.Compacts(), "cleanup": !check && !j.Kind.Compacts()}
	return hasEnded(j) && kinds[p.Kind] && (p.Outcome == "" || p.Outcome == j.State) &&
		strings.Contains(strings.ToLower(j.Table.String()), strings.ToLower(strings.TrimSpace(p.Search)))
}

func (c *Console) addActive(r *request, page *jobsPage) error {
	backlog, err := c.cfg.Service.Backlog(r.Context())
	// "running" sorts after "queued".
	slices.SortStableFunc(backlog, func(a, b service.Job) int { return cmp.Compare(b.State, a.State) })
	for _, j := range backlog {
		if j.State == "running" {
			page.Running++
		} else if page.Queued++; page.Queued > listed {
			continue
		}
		active := activeJob{Job: j}
		if j.MayAbort {
			active.Abort = r.login.offer(ticket{Title: fmt.Sprint("Abort job ", j.ID), SQL: fmt.Sprint("ABORT COMPACTIONS ", j.ID), Back: "/jobs"})
		}
		page.Active = append(page.Active, active)
	}
	return err
}

type slowPage struct {
	Hours, Seconds, Files, Top int
	Jobs                       []service.Job
}

func (c *Console) showSlow(r *request) error {
	page := slowPage{Hours: 24, Top: 10}
	for key, into := range map[string]*int{"hours": &page.Hours, "seconds": &page.Seconds, "files": &page.Files, "top": &page.Top} {
		if text := r.FormValue(key); text != "" {
			n, err := strconv.ParseUint(text, 10, 20)
			if err != nil {
				return fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a whole number of up to six digits", key, text)
			}
			*into = int(n)
		}
	}
	since := time.Now().Add(-time.Duration(page.Hours) * time.Hour)
	for j, err := range c.cfg.Service.History(r.Context(), nil) {
		if err != nil {
			return err
		}
		if j.Kind.Compacts() && j.Started.After(since) && j.Duration >= time.Duration(page.Seconds)*time.Second && j.Before.Files >= page.Files {
			page.keep(j)
		}
	}
	c.show(r, http.StatusOK, "slow.html", "slow", "Slow compactions", page)
	return nil
}

// keep adds a job if it is among the slowest so far.
func (p *slowPage) keep(j service.Job) {
	i, _ := slices.BinarySearchFunc(p.Jobs, j, func(a, b service.Job) int { return cmp.Compare(b.Duration, a.Duration) })
	p.Jobs = slices.Insert(p.Jobs, i, j)
	p.Jobs = p.Jobs[:min(len(p.Jobs), p.Top)]
}
