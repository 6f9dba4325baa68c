package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/storage"
)

// consoleTables is the trial of the console's list of 10,000 tables, on a server that has just started.
func consoleTables(ctx context.Context, l *lake) (_ string, err error) {
	tables := 10 * l.opts.scaled(1000)
	if err := l.fillDatabases(ctx, tables); err != nil {
		return "", err
	}
	server, address, err := peers.StartConsole(ctx, l.opts.binary, "--warehouse", l.warehouse)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	jar, _ := cookiejar.New(nil) // It cannot fail.
	b := browser{client: &http.Client{Jar: jar}, address: address}
	if _, err := b.load(ctx, http.MethodPost, "/login", url.Values{"user": {"root"}, "next": {"/slow"}}); err != nil {
		return "", err
	}

	all := "of " + humanize.Comma(int64(tables)) + ", read"
	var first time.Duration
	listing, err := timed(server.PID(), func() error {
		began := time.Now()
		for {
			page, err := b.load(ctx, http.MethodGet, "/", nil)
			if err != nil {
				return err
			}
			if first == 0 {
				first = time.Since(began)
			}
			if strings.Contains(page, all) {
				return nil
			}
			time.Sleep(time.Second) // The page's script reloads at this pace.
		}
	})
	if err != nil {
		return "", err
	}
	report := fmt.Sprintf("%d tables. The first page took %d ms. "+
		"All were listed after %.1f s, with %.1f s of CPU time and %.0f MiB.",
		tables, first.Milliseconds(), listing.wallSeconds(), listing.cpuSeconds(), listing.peakMiB())

	// The server rests after a pass over the tables. We wait, so that the loads below meet its later passes.
	time.Sleep(4 * listing.wall)
	views := []struct{ path, has string }{
		{"/", all},
		{"/?sort=size", all},
		{"/?q=t7", ".</span>t7"},
		{"/table?db=db0&name=t0", "Healthy"},
	}
	for _, view := range views {
		times, err := b.repeat(ctx, server.PID(), view.path, view.has)
		if err != nil {
			return "", err
		}
		report += fmt.Sprintf(" `%s`: %s.", view.path, times)
	}
	return report, nil
}

// fillDatabases makes databases of 100 tables, each with one file.
func (l *lake) fillDatabases(ctx context.Context, tables int) error {
	for i := range tables {
		name := storage.Name{Namespace: "db" + strconv.Itoa(i/100), Table: "t" + strconv.Itoa(i)}
		if i%100 == 0 {
			if err := l.catalog.CreateNamespace(ctx, name.Namespace); err != nil {
				return err
			}
		}
		if err := l.create(ctx, name); err != nil {
			return err
		}
		if err := l.append(ctx, name, 0, 1+i%7); err != nil {
			return err
		}
	}
	return nil
}

// A browser loads the console's pages, and keeps its cookies.
type browser struct {
	client  *http.Client
	address string
}

func (b browser) load(ctx context.Context, method, path string, form url.Values) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, b.address+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", path, response.Status)
	}
	return string(page), err
}

// repeat loads a page 25 times, at the pace of typing, and says how long the loads took.
// The page must have the given text.
func (b browser) repeat(ctx context.Context, pid int, path, has string) (string, error) {
	var (
		samples []sample
		longest time.Duration
	)
	for range 25 {
		time.Sleep(200 * time.Millisecond)
		s, err := timed(pid, func() error {
			page, err := b.load(ctx, http.MethodGet, path, nil)
			if err != nil {
				return err
			}
			if !strings.Contains(page, has) {
				return fmt.Errorf("%s lacks %q", path, has)
			}
			return nil
		})
		if err != nil {
			return "", err
		}
		samples = append(samples, s)
		longest = max(longest, s.wall)
	}
	typical := 1000 * median(samples, sample.wallSeconds)
	return fmt.Sprintf("%.0f ms at the median and %d ms at most", typical, longest.Milliseconds()), nil
}
