package plan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// A flinkCommit is what a test knows of a snapshot.
type flinkCommit struct {
	job, operator int
	checkpoint    int64
	age           time.Duration
}

var writersNow = time.UnixMilli(1_800_000_000_000)

// flinkHistory returns a branch with the given commits, newest first. The index of each is its id.
func flinkHistory(commits []flinkCommit) History {
	h := History{Refs: map[string]table.SnapshotRef{table.MainBranch: {SnapshotRefType: table.BranchRef}}}
	for i, c := range commits {
		h.Snapshots = append(h.Snapshots, table.Snapshot{
			SnapshotID:       int64(i),
			ParentSnapshotID: new(int64(i + 1)),
			TimestampMs:      writersNow.Add(-c.age).UnixMilli(),
			Summary: &table.Summary{Properties: map[string]string{
				flinkJob:        strconv.Itoa(c.job),
				flinkOperator:   strconv.Itoa(c.operator),
				flinkCheckpoint: strconv.FormatInt(c.checkpoint, 10),
			}},
		})
	}
	return h
}

// heldByDefinition compares each job with every other, and returns how many snapshots from the head on must stay.
func heldByDefinition(commits []flinkCommit) int {
	byWriter := map[[2]int][]int{}
	for i, c := range commits {
		w := [2]int{c.operator, c.job}
		byWriter[w] = append(byWriter[w], i)
	}

	held := 1
	for w, own := range byWriter {
		last := own[0]
		end := last
		ended := commits[last].age > writerGrace
		for other, theirs := range byWriter {
			if other == w || other[0] != w[0] {
				continue
			}
			for i := 1; i < len(theirs); i++ {
				if theirs[i-1] < last && last < theirs[i] {
					end = max(end, theirs[i])
				}
			}
			first := theirs[len(theirs)-1]
			restored := commits[first].checkpoint > commits[last].checkpoint && commits[first].checkpoint != math.MaxInt64
			ended = ended || (first < last && restored)
		}
		if !ended {
			held = max(held, end+1)
		}
	}
	return held
}

var expireAllHistory = ExpiryRequest{Now: writersNow, Arguments: Limits{Age: Limit{By: "older_than"}}}

func TestWritersHoldWhatTheirDefinitionSays(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		commits := make([]flinkCommit, 1+random.IntN(12))
		for i := range commits {
			// The times are not in order, as when writers' clocks differ.
			age := time.Duration(i+random.IntN(4))*24*time.Hour + time.Hour
			commits[i] = flinkCommit{job: random.IntN(5), operator: random.IntN(2), checkpoint: random.Int64N(6), age: age}
			if commits[i].checkpoint == 0 {
				commits[i].checkpoint = math.MaxInt64
			}
		}
		decision, err := Expiry(flinkHistory(commits), expireAllHistory)
		require.NoError(t, err)
		held := heldByDefinition(commits)
		for i, v := range decision.Verdicts {
			require.Equal(t, i >= held, v.Expires, "snapshot %d of %v", i, commits)
		}
	}
}

// Each of Flink's batch jobs is a writer of its own.
func BenchmarkExpiryAmongManyWriters(b *testing.B) {
	for _, snapshots := range []int{1_000, 10_000, 100_000} {
		commits := make([]flinkCommit, snapshots)
		for i := range commits {
			commits[i] = flinkCommit{job: i, checkpoint: math.MaxInt64, age: time.Duration(i+1) * time.Second}
		}
		h := flinkHistory(commits)
		b.Run(fmt.Sprint(snapshots), func(b *testing.B) {
			for b.Loop() {
				_, err := Expiry(h, expireAllHistory)
				require.NoError(b, err)
			}
		})
	}
}
