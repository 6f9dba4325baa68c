package web

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sinter/sinter/cmd/internal/healthcache"
	"github.com/sinter/sinter/internal/metrics"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
)

// metricsHandler adds the catalog's gauges to the process's metrics. A gauge that
// cannot be had is left out, since a zero would say that all is well.
func metricsHandler(cfg Config) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const (
			maxAge  = 30 * time.Second
			maxWait = 2 * time.Second
		)
		ctx, cancel := context.WithTimeout(r.Context(), 2*maxWait)
		defer cancel()

		g := gauges{prometheus.NewRegistry()}
		if backlog, err := cfg.Service.Backlog(procedures.AsRoot(ctx)); err == nil {
			g.addBacklog(backlog)
		}
		if report := cfg.Health.Get(ctx, maxAge, maxWait); !report.At.IsZero() {
			g.addTables(report)
		}

		all := prometheus.Gatherers{metrics.Registry, g}
		promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// gauges holds the metrics that are worked out anew for each scrape.
type gauges struct{ *prometheus.Registry }

// add returns a gauge with a label, whose listed values start at zero.
func (g gauges) add(name, help, label string, values ...string) *prometheus.GaugeVec {
	vec := promauto.With(g).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		vec.WithLabelValues(value)
	}
	return vec
}

func (g gauges) set(name, help string, value float64) {
	promauto.With(g).NewGauge(prometheus.GaugeOpts{Name: name, Help: help}).Set(value)
}

func (g gauges) addBacklog(backlog []service.Job) {
	jobs := g.add("sinter_backlog_jobs", "Unfinished jobs of all processes that share the state.",
		"state", "queued", "running")
	for _, j := range backlog {
		jobs.WithLabelValues(j.State).Inc()
	}
}

func (g gauges) addTables(report healthcache.Report) {
	tables := g.add("sinter_tables", "Tables of the catalog.", "health", "fine", "due", "problem")
	var dataFiles, smallFiles, maxSmallFiles, deleteFiles, liveBytes float64
	for _, t := range report.Tables {
		switch {
		case t.Problem != "":
			tables.WithLabelValues("problem").Inc()
		case t.Advice != "":
			tables.WithLabelValues("due").Inc()
		default:
			tables.WithLabelValues("fine").Inc()
		}
		if h := t.Health; h != nil {
			dataFiles += float64(h.DataFiles)
			smallFiles += float64(h.SmallFiles)
			maxSmallFiles = max(maxSmallFiles, float64(h.SmallFiles))
			deleteFiles += float64(h.DeleteFiles)
			liveBytes += float64(h.TotalBytes)
		}
	}

	g.set("sinter_data_files", "Live data files of all tables.", dataFiles)
	g.set("sinter_small_files", "Those of them that are small.", smallFiles)
	g.set("sinter_small_files_max", "The most small files that one table has.", maxSmallFiles)
	g.set("sinter_delete_files", "Live delete files of all tables.", deleteFiles)
	g.set("sinter_live_bytes", "The size of all live files.", liveBytes)
	g.set("sinter_tables_counted_timestamp_seconds", "When the tables were counted.", float64(report.At.Unix()))
}
