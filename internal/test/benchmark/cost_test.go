package main

import (
	"errors"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// onlyCase returns the one cost case that a pattern selects.
func onlyCase(t *testing.T, pattern string) costCase {
	cases := chooseCostCases(options{engines: engines, only: regexp.MustCompile(pattern)})
	require.Len(t, cases, 1)
	return cases[0]
}

func TestEachCostCaseCanBeSelected(t *testing.T) {
	for _, c := range costCases() {
		require.Equal(t, c.table, onlyCase(t, "^"+c.fullName()+"$").table)
	}

	byDefault := chooseCostCases(options{engines: engines, skip: regexp.MustCompile("upserts")})
	require.NotEmpty(t, byDefault)
	for _, c := range byDefault {
		require.NotRegexp(t, "upserts|/10m/|requests", c.fullName())
	}
}

func TestCostReportNamesEveryMiss(t *testing.T) {
	result := func(name string, wall, cpu time.Duration, peakMiB int64) *costResult {
		return &costResult{
			costCase: onlyCase(t, name),
			sinter:   entry{name: sinterName, samples: []sample{{wall: wall, cpu: cpu, peak: peakMiB << 20}}},
		}
	}
	small := result("upserts/1k/full", time.Second, 500*time.Millisecond, 320)
	large := result("upserts/10k/full", time.Second, 6100*time.Millisecond, 321)
	slow := result("1m/expire", 1001*time.Millisecond, time.Second, 100)
	slow.spark = *took(sparkName, 10, 0)
	late := result("10k/compact-beside", time.Second, time.Second, 100)
	late.sinter.samples = append(late.sinter.samples, late.sinter.samples[0], sample{wall: 6 * time.Second})
	late.writer = writerCounts{paced: 9, failures: 2, time: 10 * time.Second}

	rep := costReport{options: options{engines: engines, scale: 1}, results: []*costResult{small, large, slow, late}}
	require.Empty(t, rep.misses(small))
	require.Equal(t, []string{
		"6.10 s of CPU, where the limit is 5",
		"a run took 321 MiB of memory, where the limit is 320",
		"12.20 times the CPU of a tenth of the table, where the limit is 12",
	}, rep.misses(large))
	require.Equal(t, []string{"9.9 times as fast as Spark, where the target is 10"}, rep.misses(slow))
	require.Equal(t, []string{"2 of the writer's commits failed", "a run took 6.00 s, where the limit is 5"}, rep.misses(late))

	small.sinter.problem = errors.New("wrong rows")
	require.Contains(t, rep.markdown(), "- `cost/upserts/1k/full`, Sinter: wrong rows")
	require.NotContains(t, rep.markdown(), "12.2", "a failed run gives no ratio")
}

func TestTallyCountsOn(t *testing.T) {
	rows := tally{}.plus(3).plus(2)
	require.NoError(t, rows.check([][]string{{"5", "10"}}))
	require.Error(t, rows.check([][]string{{"5", "11"}}))
	require.Error(t, rows.check(nil))
}

func TestRequestsAreCountedByKindOfFile(t *testing.T) {
	r := &costResult{costCase: onlyCase(t, "requests/100k/expire")}
	for _, request := range [][2]string{
		{"GET", "/lake/t/metadata/00001-a.metadata.json"},
		{"GET", "/lake/t/metadata/snap-1-1-a.avro"},
		{"GET", "/lake/t/metadata/a-m0.avro"},
		{"POST", "/lake/t/metadata/b-m0.avro?uploads"},
		{"PUT", "/lake/t/metadata/b-m0.avro?partNumber=1&uploadId=2"},
		{"HEAD", "/lake/t/data/a.parquet"},
		{"GET", "/lake?list-type=2&prefix=t"},
		{"POST", "/lake?delete"},
	} {
		address, err := url.Parse(request[1])
		require.NoError(t, err)
		r.requests = append(r.requests, peers.Request{Method: request[0], URL: address})
	}
	require.Equal(t, "| Task on S3 | Of | GET | HEAD | PUT | LIST | DELETE |\n"+
		"|---|---|--:|--:|--:|--:|--:|\n"+
		"| `expire` | batches of files |  |  |  |  | 1 |\n"+
		"|  | data files |  | 1 |  |  |  |\n"+
		"|  | folders |  |  |  | 1 |  |\n"+
		"|  | manifest lists | 1 |  |  |  |  |\n"+
		"|  | manifests | 1 |  | 2 |  |  |\n"+
		"|  | metadata files | 1 |  |  |  |  |\n", requestTable([]*costResult{r}))
}
