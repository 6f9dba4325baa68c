//go:build interop

package browser

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// A tab is a page of headless Chromium, whose methods fail the test on any error.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
}

func newTab(t *testing.T, url string) *tab {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "run `make peers`")
	// Without a UserDataDir, chromedp makes a new one and removes it.
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(1200, 900),
		chromedp.StartTimeout(time.Minute),
		// It has no way out of this machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, off := range []string{"quic", "background-networking", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+off, true))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &tab{t, ctx, url}
	b.do()
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// load runs a step that leads to another page, and returns its status.
func (b *tab) load(step chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, step)
	require.NoError(b.t, err)
	return int(response.Status)
}

func (b *tab) open(path string) int { return b.load(chromedp.Navigate(b.url + path)) }

// follow moves the focus to a link or button, and presses Enter.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.until(selector, "")
	require.Equal(b.t, "true", b.eval(fmt.Sprintf("(e => (e.focus(), e === document.activeElement))(document.querySelector(%q))", selector)))
	require.Equal(b.t, http.StatusOK, b.load(chromedp.KeyEvent("\r")), selector)
}

func (b *tab) logIn(user, password string) {
	b.t.Helper()
	b.open("/")
	b.do(chromedp.Focus(chromedp.CSS("[name=user]")), chromedp.KeyEvent(user+"\t"+password))
	require.Equal(b.t, http.StatusOK, b.load(chromedp.KeyEvent("\r")))
}

// eval returns the value of an expression as text, or "" while a page is loading.
func (b *tab) eval(expression string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return text
}

// until waits for a whole page with an element whose text matches, and returns that text.
func (b *tab) until(selector, pattern string) (text string) {
	b.t.Helper()
	const script = `(e => document.readyState === "complete" && e && new RegExp(%q).test(e.innerText) ? "=" + e.innerText : "")(document.querySelector(%q))`
	for deadline := time.Now().Add(time.Minute); text == ""; time.Sleep(20 * time.Millisecond) {
		text = b.eval(fmt.Sprintf(script, pattern, selector))
		if text == "" && time.Now().After(deadline) {
			require.FailNow(b.t, selector+" never matched "+pattern, b.eval("document.body.innerText"))
		}
	}
	return text[1:]
}

func (b *tab) number(selector string) int {
	b.t.Helper()
	n, err := strconv.Atoi(b.until(selector, ""))
	require.NoError(b.t, err)
	return n
}
