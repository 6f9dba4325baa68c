package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

const (
	latency = 30 * time.Millisecond
	// The limits on the time with latency over that without, and on the GETs for each input.
	maxSlowdown, maxGets = 2, 1.2
	// s3Table is in a catalog of its own, beside the bench's.
	s3Catalog, s3Table = "lake", "lake.db.small_files"
)

// An s3Trial is small-files on SeaweedFS. Sinter reaches it through a proxy, and Spark directly.
type s3Trial struct {
	*bench
	proxy  *peers.Proxy
	sinter *peers.Sinter
	start  string // the snapshot that each run begins at
}

func s3Latency(ctx context.Context, l *lake) (_ string, err error) {
	t := &s3Trial{}
	if t.bench, err = openBench(l.opts); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	store, err := peers.StartS3(ctx, filepath.Join(t.scratch, "s3"))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if t.proxy, err = peers.StartProxy(store.Endpoint); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, t.proxy.Close()) }()
	place := peers.SQLite(filepath.Join(t.scratch, "lake.db"), store.Place())
	if err := t.fill(ctx, place); err != nil {
		return "", err
	}
	place.Properties["s3.endpoint"] = t.proxy.URL
	if t.sinter, err = peers.StartSinterAt(ctx, t.binary, place, "--state", filepath.Join(t.scratch, "state")); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, t.sinter.Close()) }()
	return t.compare(ctx)
}

func (t *s3Trial) fill(ctx context.Context, place peers.Place) (err error) {
	log.Printf("Spark writes %s", s3Table)
	if err := t.generate(ctx); err != nil {
		return err
	}
	if err := t.spark.Attach(ctx, s3Catalog, place); err != nil {
		return err
	}
	for _, sql := range append([]string{"CREATE NAMESPACE " + s3Catalog + ".db"}, smallFiles.sql...) {
		if err := t.exec(ctx, strings.ReplaceAll(sql, "$t", s3Table)); err != nil {
			return err
		}
	}
	t.start, err = t.value(ctx, "SELECT snapshot_id FROM "+s3Table+".snapshots")
	return err
}

// compare takes turns with and without latency, after a run that warms the store.
func (t *s3Trial) compare(ctx context.Context) (string, error) {
	want, errRows := t.hashRows(ctx, icebergRows(s3Table))
	files, errFiles := t.spark.Query(ctx, "SELECT file_path FROM "+s3Table+".files")
	_, _, errWarm := t.run(ctx, 0)
	if err := errors.Join(errRows, errFiles, errWarm); err != nil {
		return "", err
	}
	samples := map[time.Duration][]sample{}
	mostGets := 0
	for range t.runs {
		for _, delay := range []time.Duration{0, latency} {
			s, gets, err := t.run(ctx, delay)
			if err != nil {
				return "", err
			}
			log.Printf("s3-latency: %.2f s and %d GETs with %v", s.wallSeconds(), gets, delay)
			samples[delay] = append(samples[delay], s)
			mostGets = max(mostGets, gets)
		}
	}
	got, errRows := t.hashRows(ctx, icebergRows(s3Table))
	left, errFiles := t.spark.Query(ctx, "SELECT file_path FROM "+s3Table+".files")
	if err := errors.Join(errRows, errFiles); err != nil {
		return "", err
	} else if got != want || len(left.Rows) >= len(files.Rows) {
		return "", fmt.Errorf("%s in %d files became %s in %d", want, len(files.Rows), got, len(left.Rows))
	}
	near := median(samples[0], sample.wallSeconds)
	far := median(samples[latency], sample.wallSeconds)
	gets := float64(mostGets) / float64(len(files.Rows))
	report := fmt.Sprintf("%d files took %.2f s, and %.2f s with %v on each request: %.2f times as long (at most %d), with %.3f GETs for each (at most %.1f) and a peak of %.0f MiB.",
		len(files.Rows), near, far, latency, far/near, maxSlowdown, gets, maxGets, median(samples[latency], sample.peakMiB))
	if far > maxSlowdown*near || gets > maxGets {
		return "", errors.New(report)
	}
	return report, nil
}

// run rewrites the table as Spark wrote it, and counts all the GETs and HEADs of the statement.
func (t *s3Trial) run(ctx context.Context, delay time.Duration) (s sample, gets int, err error) {
	t.proxy.Delay(0)
	_, err = t.sinter.Query(ctx, fmt.Sprintf("CALL system.set_current_snapshot('%s', %s)", smallFiles.table, t.start))
	if err = errors.Join(err, t.settle()); err != nil {
		return s, 0, err
	}
	t.proxy.Requests()
	t.proxy.Delay(delay)
	s, err = timed(t.sinter.PID(), func() error {
		_, err := t.sinter.Query(ctx, workload{input: smallFiles, job: binpack}.statement())
		return err
	})
	for _, r := range t.proxy.Requests() {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			gets++
		}
	}
	return s, gets, err
}
