//go:build interop

package browser

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// startPrometheus has it scrape a URL and evaluate rules, and returns the URL of its API.
func startPrometheus(t *testing.T, target, rules string) string {
	program, err := peers.Tool("prometheus/bin/prometheus")
	require.NoError(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	cmd := exec.Command(program, "--web.listen-address", free.Addr().String())
	cmd.Dir = t.TempDir()
	config := fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
		scrape_configs: [{job_name: sinter, static_configs: [{targets: [%q]}]}]}`, rules, strings.TrimPrefix(target, "http://"))
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "prometheus.yml"), []byte(config), 0o600))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		require.NoError(t, cmd.Wait())
	})
	return "http://" + free.Addr().String() + "/api/v1/"
}

// fetchUntil returns a page once it matches a pattern.
func fetchUntil(t *testing.T, url, want string) (page string) {
	require.Eventually(t, func() bool {
		if response, err := http.Get(url); err == nil {
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			page = string(body)
		}
		return regexp.MustCompile(want).MatchString(page)
	}, time.Minute, 100*time.Millisecond, "%s never had %s", url, want)
	return page
}

func metricsIn(t *testing.T, file string) []string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return regexp.MustCompile(`sinter_\w+`).FindAllString(string(text), -1)
}

func TestMetricsAndAlerts(t *testing.T) {
	sinter, _ := serveDemo(t)
	rules, err := filepath.Abs("../../../../examples/alerts.yml")
	require.NoError(t, err)
	api := startPrometheus(t, sinter, rules)

	fetchUntil(t, api+"query?query="+url.QueryEscape(`sinter_small_files_max and on() sinter_job_files_total{kind="full", change="removed"} >= 30`), `"120"`)
	text, err := os.ReadFile(rules)
	require.NoError(t, err)
	allEvaluated := strings.Repeat(`"health":"ok".*`, strings.Count(string(text), "- alert:"))
	evaluated := fetchUntil(t, api+"rules", allEvaluated)
	require.NotContains(t, evaluated, `"state":"firing"`)

	var served []string
	for _, m := range regexp.MustCompile(`# TYPE (sinter_\w+)`).FindAllStringSubmatch(fetchUntil(t, sinter+"/metrics", "sinter_tables"), -1) {
		served = append(served, m[1])
	}
	require.Subset(t, served, metricsIn(t, rules))
	require.Equal(t, served, slices.Sorted(slices.Values(metricsIn(t, "../../../../docs/how-to/operations.md"))))
}
