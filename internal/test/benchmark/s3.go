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
	// latency is what the proxy adds to each request.
	latency = 30 * time.Millisecond
	// maxSlowdown limits the time with latency, relative to the time without.
	maxSlowdown = 2
	// maxGets limits the requests for each input file.
	maxGets = 1.2

	// The table is in a catalog of its own, beside the bench's.
	s3Catalog = "lake"
	s3Table   = "lake.db.small_files"
)

// An s3Trial runs the workload small-files on SeaweedFS. Sinter reaches the store through
// a proxy, and Spark reaches it directly.
type s3Trial struct {
	*bench
	proxy  *peers.Proxy
	sinter *peers.Sinter
	start  string // the id of the snapshot at which each run begins
}

// s3Latency is the trial of how well a rewrite hides the latency of an object store.
func s3Latency(ctx context.Context, l *lake) (_ string, err error) {
	b, err := openBench(l.opts)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	store, err := peers.StartS3(ctx, filepath.Join(b.scratch, "s3"))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	proxy, err := peers.StartProxy(store.Endpoint)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, proxy.Close()) }()

	t := &s3Trial{bench: b, proxy: proxy}
	place := peers.SQLite(filepath.Join(b.scratch, "lake.db"), store.Place())
	if err := t.fill(ctx, place); err != nil {
		return "", err
	}

	place.Properties["s3.endpoint"] = proxy.URL
	t.sinter, err = peers.StartSinterAt(ctx, b.binary, place, "--state", filepath.Join(b.scratch, "state"))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, t.sinter.Close()) }()
	return t.compare(ctx)
}

// fill has Spark write the table.
func (t *s3Trial) fill(ctx context.Context, place peers.Place) error {
	log.Printf("Spark writes %s", s3Table)
	if err := t.generateLineitem(ctx); err != nil {
		return err
	}
	if err := t.spark.Attach(ctx, s3Catalog, place); err != nil {
		return err
	}
	if err := t.exec(ctx, "CREATE NAMESPACE "+s3Catalog+".db"); err != nil {
		return err
	}
	for _, sql := range smallFiles.sql {
		if err := t.exec(ctx, strings.ReplaceAll(sql, "$t", s3Table)); err != nil {
			return err
		}
	}

	start, err := t.value(ctx, "SELECT snapshot_id FROM "+s3Table+".snapshots")
	t.start = start
	return err
}

// compare takes turns with and without latency, after a run that warms the store.
func (t *s3Trial) compare(ctx context.Context) (string, error) {
	rowsBefore, filesBefore, err := t.inspect(ctx)
	if err != nil {
		return "", err
	}
	if _, _, err := t.run(ctx, 0); err != nil {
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

	rowsAfter, filesAfter, err := t.inspect(ctx)
	if err != nil {
		return "", err
	}
	if rowsAfter != rowsBefore || filesAfter >= filesBefore {
		return "", fmt.Errorf("%s in %d files became %s in %d", rowsBefore, filesBefore, rowsAfter, filesAfter)
	}

	near := median(samples[0], sample.wallSeconds)
	far := median(samples[latency], sample.wallSeconds)
	peak := median(samples[latency], sample.peakMiB)
	gets := float64(mostGets) / float64(filesBefore)
	report := fmt.Sprintf("%d files took %.2f s, and %.2f s with %v on each request: "+
		"%.2f times as long (at most %d), with %.3f GETs for each (at most %.1f) and a peak of %.0f MiB.",
		filesBefore, near, far, latency, far/near, maxSlowdown, gets, maxGets, peak)
	if far > maxSlowdown*near || gets > maxGets {
		return "", errors.New(report)
	}
	return report, nil
}

// inspect returns the count and hash of the table's rows, and its number of files.
func (t *s3Trial) inspect(ctx context.Context) (rows string, files int, err error) {
	rows, err = t.hashRows(ctx, icebergRows(s3Table))
	if err != nil {
		return "", 0, err
	}
	paths, err := t.spark.Query(ctx, "SELECT file_path FROM "+s3Table+".files")
	return rows, len(paths.Rows), err
}

// run rewrites the table as Spark wrote it, and counts all the GETs and HEADs of the statement.
func (t *s3Trial) run(ctx context.Context, delay time.Duration) (s sample, gets int, err error) {
	t.proxy.Delay(0)
	rollback := fmt.Sprintf("CALL system.set_current_snapshot('%s', %s)", smallFiles.table, t.start)
	if _, err := t.sinter.Query(ctx, rollback); err != nil {
		return sample{}, 0, err
	}
	if err := t.waitUntilQuiet(); err != nil {
		return sample{}, 0, err
	}

	t.proxy.Requests() // This forgets the requests so far.
	t.proxy.Delay(delay)
	s, err = timed(t.sinter.PID(), func() error {
		_, err := t.sinter.Query(ctx, workload{input: smallFiles, job: binpack}.statement())
		return err
	})
	if err != nil {
		return sample{}, 0, err
	}
	for _, r := range t.proxy.Requests() {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			gets++
		}
	}
	return s, gets, nil
}
