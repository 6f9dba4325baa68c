package console

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/service"
)

// A slowPage lists the compactions that took longest.
type slowPage struct {
	Hours   int // how far back to look
	Seconds int // the least duration
	Files   int // the least number of files merged
	Top     int // how many to list
	Jobs    []service.Job
}

func (c *Console) showSlow(r *request) error {
	page := slowPage{Hours: 24, Top: 10}
	if err := page.readForm(r); err != nil {
		return err
	}

	since := time.Now().Add(-time.Duration(page.Hours) * time.Hour)
	minDuration := time.Duration(page.Seconds) * time.Second
	for j, err := range c.cfg.Service.History(r.Context(), nil) {
		if err != nil {
			return err
		}
		large := j.Duration >= minDuration && j.Before.Files >= page.Files
		if j.Kind.Compacts() && j.Started.After(since) && large {
			page.Jobs = keepFirst(page.Jobs, j, page.Top, slowestFirst)
		}
	}
	c.show(r, http.StatusOK, "slow.html", "slow", "Slow compactions", page)
	return nil
}

func (p *slowPage) readForm(r *request) error {
	fields := map[string]*int{"hours": &p.Hours, "seconds": &p.Seconds, "files": &p.Files, "top": &p.Top}
	for key, field := range fields {
		text := r.FormValue(key)
		if text == "" {
			continue
		}
		n, err := strconv.ParseUint(text, 10, 20) // As hours, 20 bits still fit a Duration.
		if err != nil {
			return fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a whole number of up to six digits", key, text)
		}
		*field = int(n)
	}
	return nil
}

func slowestFirst(a, b service.Job) int { return cmp.Compare(b.Duration, a.Duration) }
