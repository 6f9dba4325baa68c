package plan

import (
	"math"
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

// A writerCommit is a snapshot of a lineage, which is a branch's head and then
// its ancestors. A lower index in the lineage is therefore a newer commit.
type writerCommit struct {
	writer writer
	index  int
	// previous is the index of the writer's commit before this one, or 0 if this is its first.
	previous int
	isLast   bool
}

// writerCommits returns the commits of streaming writers in a lineage, newest first.
func writerCommits(lineage []table.Snapshot) []writerCommit {
	var commits []writerCommit
	oldestSoFar := map[writer]int{} // an index in commits
	for i, s := range lineage {
		w, ok := writerOf(s)
		if !ok {
			continue
		}
		next, hasNext := oldestSoFar[w]
		if hasNext {
			commits[next].previous = i
		}
		oldestSoFar[w] = len(commits)
		commits = append(commits, writerCommit{writer: w, index: i, isLast: !hasNext})
	}
	return commits
}

// laterJobs sum up the commits that Flink jobs have made through one operator after some
// point. A restored job gets a new id, and keeps the ids of its operators.
type laterJobs struct {
	// reachBack is the index of the oldest commit that comes just before one of them in its job.
	reachBack int
	// firstCheckpoint is the highest checkpoint with which a job has started.
	firstCheckpoint int64
}

// markers returns the commits in a lineage that a writer may still look for, newest first.
// A Flink job that another has taken over from will not.
func markers(lineage []table.Snapshot) []marker {
	var found []marker
	byOperator := map[string]laterJobs{}
	for _, c := range writerCommits(lineage) {
		s := lineage[c.index]
		if c.writer.kind != flink {
			if c.isLast {
				found = append(found, marker{writer: c.writer, commit: s, path: lineage[:c.index+1]})
			}
			continue
		}

		later, known := byOperator[c.writer.operator]
		if !known {
			later.firstCheckpoint = math.MinInt64
		}
		// A restored job counts its checkpoints on from the one that it was restored from, and a new job starts at 1.
		checkpoint, numbered := checkpointOf(s)
		replaced := numbered && later.firstCheckpoint > checkpoint
		if c.isLast && !replaced {
			// A job that ran beside this one is no successor. The proof of that is
			// its commit just before the marker, so that has to stay too.
			end := max(c.index, later.reachBack)
			found = append(found, marker{writer: c.writer, commit: s, path: lineage[:end+1]})
		}

		later.reachBack = max(later.reachBack, c.previous)
		if c.previous == 0 && numbered {
			later.firstCheckpoint = max(later.firstCheckpoint, checkpoint)
		}
		byOperator[c.writer.operator] = later
	}
	return found
}

// checkpointOf returns the checkpoint of a Flink job's commit. A batch
// job has no checkpoints, and commits under the highest id that there is.
func checkpointOf(s table.Snapshot) (checkpoint int64, numbered bool) {
	checkpoint, err := strconv.ParseInt(history.Summary(&s, flinkCheckpoint), 10, 64)
	return checkpoint, err == nil && checkpoint != math.MaxInt64
}
