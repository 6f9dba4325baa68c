//go:build interop

package browser

import (
	"net/http"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

const binary = "../../../../bin/sinter"

// serveDemo returns the URL of a console, and a function that runs SQL on its warehouse.
func serveDemo(t *testing.T) (string, func(string)) {
	t.Setenv("SINTER_ROOT_PASSWORD", "root's own")
	warehouse := t.TempDir()
	server, url, err := peers.StartConsole(t.Context(), binary, "--demo", "--warehouse", warehouse)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, server.Close())
		require.NotRegexp(t, "level=(WARN|ERROR)", server.Log())
	})
	return url, func(sql string) {
		out, err := exec.CommandContext(t.Context(), binary, "sql", "--warehouse", warehouse, "-e", sql).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

const worstTable = "#list tbody a"

func TestConsole(t *testing.T) {
	url, sql := serveDemo(t)
	sql("CREATE USER reader IDENTIFIED BY 'only looking'; GRANT SELECT ON web.* TO reader")
	b := newTab(t, url)

	b.logIn("reader", "only looking")
	b.until(worstTable, `^web\.clicks$`)
	require.NotContains(t, b.until("main", ""), "shop")
	b.follow(worstTable)
	before := b.number("#data-files")
	b.until("#full", "Needs ALTER")
	require.Equal(t, "0", b.eval(`document.querySelectorAll("main button, main .button").length`))
	require.Equal(t, http.StatusForbidden, b.open("/preview?db=web&name=clicks&action=full"))
	b.open("/table?db=web&name=clicks")
	sql("REVOKE SELECT ON web.* FROM reader")
	b.until("h1", "Not allowed")
	b.follow(".who button:last-child")

	b.logIn("root", "root's own")
	b.do(chromedp.KeyEvent("/\bvisit")) // chromedp types the slash even if the page has taken the key.
	b.until("#list tbody", `^web\.visitors\s+Many deleted rows[^\n]*$`)
	b.follow(".brand")
	b.until("#list tbody tr", `^web\.clicks\s+Too many small files`)
	b.follow(worstTable)
	b.follow("#full a")
	b.until("#statement", `^ALTER TABLE web\.clicks COMPACT 'full'$`)
	b.until("#plan", "site=blog")
	b.until("#rewrite", "reads 120 files .* writes about 4")
	b.follow(".crumbs a:last-child")
	require.Equal(t, before, b.number("#data-files"), "the preview changed the table")

	// It takes some seconds, so that the page has to follow it.
	sql("ALTER TABLE web.clicks SET TBLPROPERTIES ('sinter.compaction.max-bytes-per-second' = '300000')")
	b.follow("#mend")
	b.follow("#confirm")
	b.until("#run", `Full compaction: done\s+Replaced 120 data files`)
	require.Equal(t, []int{120, 4}, []int{before, b.number("#data-files")})
	b.until("#verdict", "Healthy")
	require.Equal(t, "1", b.eval(`document.querySelectorAll("circle.mark").length`))

	b.follow(`.bar a[href="/jobs"]`)
	b.until("#history", `Full compaction #\d+\s+web\.clicks\s+Succeeded[^\n]*root[^\n]*120 → 4`)
	b.until("#history", `Full compaction #\d+\s+shop\.orders\s+Succeeded[^\n]*the service`)

	// The demo keeps writing, and the page follows it while a list has the focus.
	b.open("/table?db=shop&name=orders")
	b.until("#snapshot_expiration", `expiry\s+On`)
	b.eval(`(e => (e.focus(), e.dataset.old = true))(document.querySelector("#past .scroll"))`)
	b.until("#past:not(:has([data-old]))", "")
	require.Equal(t, "scroll", b.eval("document.activeElement.className"))

	b.do(chromedp.EmulateViewport(360, 700))
	for _, path := range []string{"/", "/table?db=web&name=clicks", "/preview?db=web&name=clicks&action=expire", "/jobs", "/slow"} {
		require.Equal(t, http.StatusOK, b.open(path))
		require.Equal(t, "360", b.eval("Math.max(360, document.documentElement.scrollWidth)"), "%s is wider than a phone", path)
	}
}
