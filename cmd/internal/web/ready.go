package web

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sinter/sinter/procedures"
)

// readiness answers whether the catalog and the state can be reached. It keeps an
// answer for a moment, so that probes cannot become a load on either.
type readiness struct {
	cfg Config

	mu      sync.Mutex
	checked time.Time
	missing string // what could not be reached at that time, if anything
}

func (rd *readiness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if missing := rd.latest(r.Context()); missing != "" {
		http.Error(w, "the "+missing+" cannot be reached; the log says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// latest returns what cannot be reached, by a check that is at most a second old.
func (rd *readiness) latest(ctx context.Context) string {
	rd.mu.Lock()
	defer rd.mu.Unlock()
	if time.Since(rd.checked) > time.Second {
		// Other probes share the answer, so this one's leaving must not spoil it.
		rd.missing = rd.check(context.WithoutCancel(ctx))
		rd.checked = time.Now()
	}
	return rd.missing
}

// check returns "state" or "catalog" if that cannot be reached, and otherwise "".
func (rd *readiness) check(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := rd.cfg.Service.Backlog(procedures.AsRoot(ctx)); err != nil {
		rd.cfg.Log.Warn("not ready", "missing", "state", "error", err)
		return "state"
	}
	if _, err := rd.cfg.Catalog.Namespaces(ctx); err != nil {
		rd.cfg.Log.Warn("not ready", "missing", "catalog", "error", err)
		return "catalog"
	}
	return ""
}
