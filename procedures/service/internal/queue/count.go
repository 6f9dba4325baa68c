package queue

import (
	"time"

	"github.com/sinter/sinter/internal/metrics"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// Every counter starts at 0. Prometheus sees no increase in one that first appears
// as 1, so an alert would miss the first failure.
func init() {
	for _, kind := range append(procedures.JobKinds(), procedures.KindCheck) {
		for _, state := range []string{Succeeded, Failed, Aborted} {
			metrics.Jobs.WithLabelValues(string(kind), state)
		}
	}
}

// count adds a job or check that has ended to the metrics.
func count(kind procedures.Kind, state string, took time.Duration, result procedures.Result) {
	metrics.Jobs.WithLabelValues(string(kind), state).Inc()
	metrics.JobSeconds.WithLabelValues(string(kind)).Observe(max(took, 0).Seconds())
	if kind != procedures.KindCheck {
		countFiles(kind, "removed", result.Before)
		countFiles(kind, "written", result.After)
	}
}

func countFiles(kind procedures.Kind, change string, files storage.Tally) {
	metrics.JobFiles.WithLabelValues(string(kind), change).Add(float64(files.Files))
	metrics.JobBytes.WithLabelValues(string(kind), change).Add(float64(max(files.Bytes, 0)))
}
