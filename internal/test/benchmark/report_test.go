package main

import (
	"encoding/xml"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func took(name string, seconds float64, bytes int64) *entry {
	return &entry{name: name, samples: []sample{{wall: time.Duration(seconds * float64(time.Second))}}, output: fileSet{bytes: bytes}}
}

func TestReportNamesEveryMiss(t *testing.T) {
	wrong := took(icebergGoName, 0.1, 100)
	hungry := took(sinterName, 2.001, 106)
	wrong.problem = errors.New("wrong rows")
	hungry.samples[0].peak = 1300 << 20
	good := &result{
		workload: workload{name: "good", title: "a < b", job: binpack, target: 20},
		entries:  []*entry{took(sparkName, 20, 100), took(sinterName, 1, 105), wrong},
		reads:    []readTime{{"scan", 1, 1.09}},
	}
	bad := &result{
		workload: workload{name: "bad", job: binpack, target: 5},
		entries:  []*entry{took(sparkName, 10, 100), hungry, took(duckName, 2, 100)},
		reads:    []readTime{{"scan", 1, 1.2}},
	}
	require.Empty(t, good.misses())
	require.Equal(t, []string{
		"4.9 times as fast as Spark, where the target is 5",
		"2.00 s, where DuckDB takes 2.00 s",
		"a run took 1300 MiB of memory, where the limit is 1280",
		"the output is 1.060 times the size of Spark's, where the limit is 1.05",
		"DuckDB's scan takes 1.20 times as long as on Spark's output, where the limit is 1.10",
	}, bad.misses())

	rep := report{options: options{engines: engines}, results: []*result{good, bad}}
	require.Contains(t, rep.markdown(), "is **9.9** times as fast")
	require.Contains(t, rep.markdown(), "- `good`, iceberg-go: wrong rows")
	require.NoError(t, xml.Unmarshal([]byte(rep.chart()), new(struct{})))

	hungry.problem = errors.New("wrong rows")
	require.Len(t, bad.misses(), 1)
	require.Contains(t, rep.markdown(), "over 1 of the")
}
