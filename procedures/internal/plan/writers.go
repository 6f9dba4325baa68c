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

// WriterGrace is how long a streaming writer's last commit outlives the age limit.
// A job that has ended for good must not hold history for ever.
const WriterGrace = 7 * 24 * time.Hour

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
	kind, name string
	operator   string // of a Flink job
}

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
	until  int64
}

// A stint is the commits of one writer, as places in a lineage.
type stint struct {
	writer  writer
	commits []int // newest first
}

func (s *stint) newest() int { return s.commits[0] }
func (s *stint) oldest() int { return s.commits[len(s.commits)-1] }

// markers returns those that a writer may still look for in a branch's lineage, which begins at the head.
func markers(lineage []table.Snapshot) (found []marker) {
	stints := stintsOf(lineage)
	for _, s := range stints {
		end := s.newest()
		replaced := false
		for _, other := range stints {
			if !sameSink(s.writer, other.writer) {
				continue
			}
			// A job that ran beside this one is no successor. The proof of that is
			// its commit just before the marker, so that has to stay too.
			before, _ := slices.BinarySearch(other.commits, s.newest())
			if before > 0 && before < len(other.commits) {
				end = max(end, other.commits[before])
			}
			if other.oldest() < s.newest() && continues(lineage[other.oldest()], lineage[s.newest()]) {
				replaced = true
			}
		}
		if !replaced {
			found = append(found, marker{writer: s.writer, commit: lineage[s.newest()], path: lineage[:end+1]})
		}
	}
	return found
}

func stintsOf(lineage []table.Snapshot) (stints []*stint) {
	byWriter := map[writer]*stint{}
	for i, s := range lineage {
		w, ok := writerOf(s)
		if !ok {
			continue
		}
		if byWriter[w] == nil {
			byWriter[w] = &stint{writer: w}
			stints = append(stints, byWriter[w])
		}
		byWriter[w].commits = append(byWriter[w].commits, i)
	}
	return stints
}

// sameSink reports whether one Flink job could have been restored from the other.
// A restored job gets a new id, and keeps the ids of its operators.
func sameSink(a, b writer) bool {
	return a.kind == flink && b.kind == flink && a.operator == b.operator && a.name != b.name
}

// continues reports whether a job's first commit goes on from another's last. A restored job
// counts its checkpoints on from the one that it was restored from, and a new job starts at 1.
// A batch job has no checkpoints, and commits under the highest id that there is.
func continues(first, last table.Snapshot) bool {
	later, errLater := strconv.ParseInt(history.Summary(&first, flinkCheckpoint), 10, 64)
	earlier, errEarlier := strconv.ParseInt(history.Summary(&last, flinkCheckpoint), 10, 64)
	return errLater == nil && errEarlier == nil && later > earlier && later != math.MaxInt64
}
