package plan

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
)

// writerGrace is how long a streaming writer's last commit outlives the age limit.
// A job that has ended for good must not hold history for ever.
const writerGrace = 7 * 24 * time.Hour

// The summary keys by which streaming writers find their last commit after a restart.
const (
	flinkCheckpoint = "flink.max-committed-checkpoint-id"
	flinkJob        = "flink.job-id"
	flinkOperator   = "flink.operator-id"
	sparkQuery      = "spark.sql.streaming.queryId"
	// The control topic and the consumer group follow this prefix.
	connectOffsets = "kafka.connect.offsets."
)

// A writer is one streaming sink.
type writer struct {
	kind     string // in words, such as flink
	name     string
	operator string // of a Flink job
}

// flink is the kind of a Flink job's writer.
const flink = "the Flink job"

func (w writer) String() string { return strings.TrimSpace(w.kind + " " + w.name) }

// writerOf returns the streaming sink that committed a snapshot, if one did.
func writerOf(s table.Snapshot) (writer, bool) {
	if s.Summary == nil {
		return writer{}, false
	}
	summary := s.Summary.Properties
	if summary[flinkCheckpoint] != "" {
		return writer{kind: flink, name: summary[flinkJob], operator: summary[flinkOperator]}, true
	}
	if query := summary[sparkQuery]; query != "" {
		return writer{kind: "the Spark stream", name: query}, true
	}
	for key := range summary {
		if group, ok := strings.CutPrefix(key, connectOffsets); ok {
			return writer{kind: "the Kafka Connect sink", name: group}, true
		}
	}
	return writer{}, false
}

// A marker is the last commit of a writer to a branch. The writer walks back to it from
// the branch's head and stops at a gap, so the whole path has to stay.
type marker struct {
	writer writer
	commit table.Snapshot
	path   []table.Snapshot // from the head
	until  int64            // the last millisecond for which the path is held
}

// A writerLog lists the commits of one writer as indexes into a lineage, which is a branch's
// head and then its ancestors. A lower index is therefore a newer commit.
type writerLog struct {
	writer  writer
	commits []int // newest first
}

func (l *writerLog) newest() int { return l.commits[0] }

func (l *writerLog) oldest() int { return l.commits[len(l.commits)-1] }

// markers returns the commits in a lineage that a writer may still look for.
// A Flink job that another has taken over from will not.
func markers(lineage []table.Snapshot) []marker {
	var found []marker
	logs := writerLogs(lineage)
	for _, log := range logs {
		last := log.newest()
		end := last
		replaced := false
		for _, other := range logs {
			if !sameSink(log.writer, other.writer) {
				continue
			}
			// A job that ran beside this one is no successor. The proof of that is
			// its commit just before the marker, so that has to stay too.
			before, _ := slices.BinarySearch(other.commits, last)
			if before > 0 && before < len(other.commits) {
				end = max(end, other.commits[before])
			}
			startedLater := other.oldest() < last
			if startedLater && continues(lineage[other.oldest()], lineage[last]) {
				replaced = true
			}
		}
		if !replaced {
			found = append(found, marker{writer: log.writer, commit: lineage[last], path: lineage[:end+1]})
		}
	}
	return found
}

// writerLogs returns a log for each streaming writer that has committed to a lineage.
func writerLogs(lineage []table.Snapshot) []*writerLog {
	var logs []*writerLog
	byWriter := map[writer]*writerLog{}
	for i, s := range lineage {
		w, ok := writerOf(s)
		if !ok {
			continue
		}
		log := byWriter[w]
		if log == nil {
			log = &writerLog{writer: w}
			byWriter[w] = log
			logs = append(logs, log)
		}
		log.commits = append(log.commits, i)
	}
	return logs
}

// sameSink reports whether one Flink job could have been restored from the other.
// A restored job gets a new id, and keeps the ids of its operators.
func sameSink(a, b writer) bool {
	if a.kind != flink || b.kind != flink {
		return false
	}
	return a.operator == b.operator && a.name != b.name
}

// continues reports whether a job's first commit goes on from another's last. A restored job
// counts its checkpoints on from the one that it was restored from, and a new job starts at 1.
// A batch job has no checkpoints, and commits under the highest id that there is.
func continues(first, last table.Snapshot) bool {
	later, err := strconv.ParseInt(history.Summary(&first, flinkCheckpoint), 10, 64)
	if err != nil {
		return false
	}
	earlier, err := strconv.ParseInt(history.Summary(&last, flinkCheckpoint), 10, 64)
	if err != nil {
		return false
	}
	return later > earlier && later != math.MaxInt64
}
