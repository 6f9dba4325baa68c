// Package metrics counts what this process does, for Prometheus. No label holds a
// name that a user chose, since anyone who reaches the port can read them.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Registry has the metrics of this package, and those of the Go runtime.
var Registry = newRegistry()

func newRegistry() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// The metrics of jobs.
var (
	Jobs       = counters("sinter_jobs_total", "Jobs and checks that ended in this process.", "kind", "state")
	JobSeconds = promauto.With(Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "sinter_job_duration_seconds",
		Help:    "How long they took.",
		Buckets: []float64{0.1, 0.5, 2, 10, 30, 120, 600, 1800, 7200},
	}, []string{"kind"})
	JobFiles = counters("sinter_job_files_total", "Files that jobs removed from tables, and wrote.", "kind", "change")
	JobBytes = counters("sinter_job_bytes_total", "The size of those files.", "kind", "change")
)

// The metrics of races with other writers.
var (
	conflicts = counters("sinter_conflicts_total", "Races that were lost to another writer.", "outcome")
	// Retries counts the commits that were worked out again.
	Retries = conflicts.WithLabelValues("retried")
	// Rejections counts the commits that were given up.
	Rejections = conflicts.WithLabelValues("rejected")
	// DroppedGroups counts the groups of files that a rewrite left out of its commit.
	DroppedGroups = conflicts.WithLabelValues("group_dropped")
)

// The metrics of clients.
var (
	Connections = promauto.With(Registry).NewGauge(prometheus.GaugeOpts{
		Name: "sinter_connections",
		Help: "MySQL clients that are logged in.",
	})
	FailedLogins = promauto.With(Registry).NewCounter(prometheus.CounterOpts{
		Name: "sinter_failed_logins_total",
		Help: "Logins that failed, of MySQL clients and at the console.",
	})
)

func counters(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(Registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}
