package web

import (
	"cmp"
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
	missing string
}

func (rd *readiness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rd.mu.Lock()
	if time.Since(rd.checked) > time.Second {
		rd.missing = rd.check(context.WithoutCancel(r.Context()))
		rd.checked = time.Now()
	}
	missing := rd.missing
	rd.mu.Unlock()
	if missing != "" {
		http.Error(w, "the "+missing+" cannot be reached; the log says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (rd *readiness) check(ctx context.Context) (missing string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, stateErr := rd.cfg.Service.Backlog(procedures.AsRoot(ctx))
	_, catalogErr := rd.cfg.Catalog.Namespaces(ctx)
	switch {
	case stateErr != nil:
		missing = "state"
	case catalogErr != nil:
		missing = "catalog"
	default:
		return ""
	}
	rd.cfg.Log.Warn("not ready", "missing", missing, "error", cmp.Or(stateErr, catalogErr))
	return missing
}
