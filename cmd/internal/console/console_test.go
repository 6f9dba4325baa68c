package console

import (
	"context"
	"fmt"
	"html"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/cmd/internal/healthcache"
	"github.com/sinter/sinter/cmd/internal/web"
	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

// A site is a console on a new warehouse, where db.t has five files, and root's password is "secret".
type site struct {
	*testing.T
	console *Console
	url     string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	log := slog.New(slog.DiscardHandler)
	catalog, err := storage.Open(t.Context(), storage.Config{Warehouse: t.TempDir()})
	require.NoError(t, err)
	svc, err := service.Open(t.Context(), service.Config{Catalog: catalog, State: t.TempDir(), Role: service.Server})
	require.NoError(t, err)
	engine, err := sqlengine.New(sqlengine.Config{Catalog: catalog, Service: svc, Procedures: append(procedures.Builtin(), svc.Procedures()...)})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)

	tables := healthcache.New(svc.Health)
	c := New(Config{Catalog: catalog, Service: svc, Engine: engine, Health: tables, RootPassword: "secret", Log: log})
	var running sync.WaitGroup
	running.Go(func() { tables.Run(t.Context()) })
	running.Go(func() {
		if err := web.Serve(t.Context(), listener, web.Config{Catalog: catalog, Service: svc, Health: tables, Console: c, Hosts: []string{"Sinter.example"}, Log: log}); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		running.Wait()
		c.Close()
		require.NoError(t, svc.Close())
		require.NoError(t, catalog.Close())
	})
	s := &site{T: t, console: c, url: "http://" + listener.Addr().String()}
	s.sql("CREATE DATABASE db; CREATE TABLE db.t (id int)" + strings.Repeat("; INSERT INTO db.t VALUES (1), (2)", 5))
	return s
}

// sql runs a script as root, and returns the first value of its result.
func (s *site) sql(script string) string {
	s.Helper()
	result := s.console.query(s.Context(), &request{Request: &http.Request{}, account: accounts.Root()}, script, nil)
	require.Empty(s, result.Problem)
	if len(result.Rows) == 0 {
		return ""
	}
	return result.Rows[0][0]
}

type visitor struct {
	*site
	client *http.Client
}

type page struct {
	status     int
	path, body string
}

func (s *site) visitor() *visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(s, err)
	return &visitor{s, &http.Client{Jar: jar}}
}

func (s *site) logIn(user, password string) *visitor {
	v := s.visitor()
	require.Equal(s, "/", v.post("/login", url.Values{"user": {user}, "password": {password}}).path)
	return v
}

// do sends a request with headers, given as names and values in turn.
func (v *visitor) do(method, path string, form url.Values, headers ...string) page {
	v.Helper()
	r, err := http.NewRequestWithContext(v.Context(), method, v.url+path, strings.NewReader(form.Encode()))
	require.NoError(v, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	response, err := v.client.Do(r)
	require.NoError(v, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v, err)
	return page{response.StatusCode, response.Request.URL.RequestURI(), string(body)}
}

func (v *visitor) get(path string) page                   { return v.do(http.MethodGet, path, nil) }
func (v *visitor) post(path string, form url.Values) page { return v.do(http.MethodPost, path, form) }

// until loads a page again until it has some text.
func (v *visitor) until(path, text string) page {
	v.Helper()
	ctx, cancel := context.WithTimeout(v.Context(), time.Minute)
	defer cancel()
	for {
		p := v.get(path)
		if strings.Contains(p.text(), text) {
			return p
		}
		require.NoError(v, ctx.Err(), "%s never had %q:\n%s", path, text, p.text())
		time.Sleep(20 * time.Millisecond)
	}
}

// confirm presses a page's first button that runs a statement, and waits for the outcome.
func (v *visitor) confirm(p page) page { return v.until(v.post("/run", p.form()).path, ": done") }

var (
	tags    = regexp.MustCompile(`(\s|<[^>]*>)+`)
	tickets = regexp.MustCompile(`name="token" value="([^"]*)"><input type="hidden" name="ticket" value="([^"]*)"`)
)

func (p page) text() string { return html.UnescapeString(tags.ReplaceAllString(p.body, " ")) }

// form returns nil if the page offers no statement.
func (p page) form() url.Values {
	if m := tickets.FindStringSubmatch(p.body); m != nil {
		return url.Values{"token": {m[1]}, "ticket": {m[2]}}
	}
	return nil
}

const (
	tablePath   = "/table?db=db&name=t"
	previewPath = "/preview?db=db&name=t&action="
	dataFiles   = "SELECT count(*) FROM db.t.files"
)

func TestLogin(t *testing.T) {
	s := newSite(t)
	s.sql("CREATE USER ann IDENTIFIED BY 'pw'; CREATE USER far@'10.0.0.0/8' IDENTIFIED BY 'pw'")
	v := s.visitor()
	for _, path := range []string{"/", tablePath, previewPath + "full", "/jobs", "/slow", "/run?run=x"} {
		require.Regexp(t, "^/login", v.get(path).path)
	}
	for user, password := range map[string]string{"root": "", "ann": "wrong", "nobody": "pw", "far": "pw"} {
		require.Equal(t, http.StatusUnauthorized, v.post("/login", url.Values{"user": {user}, "password": {password}}).status, user)
	}
	for next, want := range map[string]string{tablePath: tablePath, "//127.0.0.1:1/": "/", `/\127.0.0.1:1`: "/", "http://127.0.0.1:1/": "/"} {
		require.Equal(t, want, v.post("/login", url.Values{"user": {"root"}, "password": {"secret"}, "next": {next}}).path)
	}
	address, _ := url.Parse(s.url)
	cookies := v.client.Jar.Cookies(address)
	require.Equal(t, "/login", v.post("/logout", v.get(tablePath).form()).path)
	v.client.Jar.SetCookies(address, cookies)
	require.Equal(t, "/login", v.get("/").path, "the old cookie still works")

	ann := s.logIn("ann", "pw")
	s.sql("ALTER USER ann IDENTIFIED BY 'new'")
	require.Equal(t, "/login", ann.get("/").path)
	ann = s.logIn("ann", "new")
	s.sql("DROP USER ann; CREATE USER ann IDENTIFIED BY 'new'")
	require.Equal(t, "/login", ann.get("/").path)
}

func TestLoginKeepsToItsNetwork(t *testing.T) {
	s := newSite(t)
	s.sql("CREATE USER ann@'10.0.0.0/8' IDENTIFIED BY 'pw'")
	send := func(from string, r *http.Request) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		r.RemoteAddr = from + ":1"
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		s.console.ServeHTTP(w, r)
		return w
	}
	in := send("10.0.0.1", httptest.NewRequest(http.MethodPost, "/login", strings.NewReader("user=ann&password=pw")))
	for from, want := range map[string]int{"10.0.0.2": http.StatusOK, "192.0.2.1": http.StatusSeeOther} {
		r := httptest.NewRequest(http.MethodGet, "/jobs", nil)
		r.Header.Set("Cookie", in.Header().Get("Set-Cookie"))
		require.Equal(t, want, send(from, r).Code, from)
	}
}

func TestGrants(t *testing.T) {
	s := newSite(t)
	s.sql(`CREATE DATABASE vault; CREATE TABLE vault.wages (id int); ALTER TABLE vault.wages COMPACT;
		CREATE USER ann; GRANT SELECT, ALTER ON db.* TO ann`)
	s.logIn("root", "secret").until("/", "wages")
	ann := s.logIn("ann", "")
	for _, path := range []string{"/", "/?q=a", "/jobs?kind=all", "/slow", "/metrics"} {
		require.NotRegexp(t, "vault|wages", ann.get(path).body, path)
	}
	for _, path := range []string{"/table?db=vault&name=wages", "/table?db=vault&name=none", previewPath + "expire", previewPath + "enable_orphan_removal"} {
		require.Equal(t, http.StatusForbidden, ann.get(path).status, path)
	}

	require.NotContains(t, ann.get("/jobs").text(), "Slots", "the workers")
	require.Contains(t, ann.get("/").text(), "Tables 1 Need attention")

	s.sql("CALL enable_snapshot_expiration('db.t', older_than_days => 0, retain_last => 1); ALTER TABLE db.t SET TBLPROPERTIES ('sinter.compaction.full.small-file-bytes' = '1')")
	require.NotContains(t, ann.until(tablePath, "Old snapshots").body, `id="mend"`, "expiry needs DELETE")

	offered := ann.get(tablePath).form()
	s.sql("REVOKE ALTER ON db.* FROM ann")
	ann.until(ann.post("/run", offered).path, "lacks ALTER")
	require.Nil(t, ann.get(tablePath).form())
	require.Equal(t, "5", s.sql(dataFiles))
}

func TestForeignRequests(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	form := v.get(tablePath).form()
	others := s.logIn("root", "secret").get(tablePath).form()
	_, signature, _ := strings.Cut(form.Get("ticket"), ".")
	forged, _, _ := strings.Cut((&login{}).offer(ticket{SQL: "DROP TABLE db.t", Back: "/"}).Ticket, ".")
	for name, p := range map[string]page{
		"another site":      v.do(http.MethodPost, "/run", form, "Sec-Fetch-Site", "cross-site"),
		"another port":      v.do(http.MethodPost, "/run", form, "Origin", "http://127.0.0.1:1"),
		"its login":         v.do(http.MethodPost, "/login", url.Values{"user": {"root"}, "password": {"secret"}}, "Sec-Fetch-Site", "same-site"),
		"no token":          v.post("/run", url.Values{"ticket": form["ticket"]}),
		"another's ticket":  v.post("/run", url.Values{"token": form["token"], "ticket": others["ticket"]}),
		"another statement": v.post("/run", url.Values{"token": form["token"], "ticket": {forged + "." + signature}}),
		"another host":      v.do(http.MethodGet, "/login", nil, "Host", "localhost.example"),
		"its metrics":       v.do(http.MethodGet, "/metrics", nil, "Host", "other.example:80"),
	} {
		require.Equal(t, http.StatusForbidden, p.status, name)
	}
	require.Equal(t, "5", s.sql(dataFiles))
	for _, host := range []string{"localhost:1", "sinter.example.", "[::1]:1", "[::1]"} {
		require.Equal(t, http.StatusOK, v.do(http.MethodGet, "/login", nil, "Host", host).status, host)
	}
	require.Equal(t, "ok\n", v.do(http.MethodGet, "/readyz", nil, "Host", "probe.example").body)
}

func TestNamesStayText(t *testing.T) {
	s := newSite(t)
	name := storage.Name{Namespace: "a.b", Table: "<img src=x>'\"`; DROP TABLE db.t; -- &#é"}
	quoted := "`a.b`.`" + strings.ReplaceAll(name.Table, "`", "``") + "`"
	s.sql("CREATE DATABASE `a.b`; CREATE TABLE " + quoted + " (s text) PARTITIONED BY (s)" + strings.Repeat("; INSERT INTO "+quoted+" VALUES ('<img src=y>')", 2))
	v := s.logIn("root", "secret")
	pages := []page{v.until("/", name.Table), v.get(tableLink(name)), v.get(link("/table", "db", "db", "name", name.Table))}
	for _, action := range []string{"full", "expire", "enable_compaction"} {
		preview := v.until(link("/preview", "db", name.Namespace, "name", name.Table, "action", action, "older_than", "0", "retain_last", "1"), "Run this")
		pages = append(pages, preview, v.confirm(preview))
	}
	pages = append(pages, v.until(link("/preview", "db", name.Namespace, "name", name.Table, "action", "orphans"), "would change nothing"))
	for _, p := range append(pages, v.get("/jobs"), v.get("/slow")) {
		require.Contains(t, p.text(), name.Table, p.path)
		require.NotRegexp(t, "<img src=[xy]", p.body, p.path)
	}
	require.Equal(t, "1", s.sql("SELECT count(*) FROM "+quoted+".files"))
	require.Equal(t, "5", s.sql(dataFiles))
}

func TestTablesThatPrintAlikeKeepTheirPolicies(t *testing.T) {
	s := newSite(t)
	s.sql("CREATE DATABASE `db.a`; CREATE TABLE `db.a`.b (id int); CREATE TABLE db.`a.b` (id int); CALL enable_compaction('db', target_size_mb => 77)")
	v := s.logIn("root", "secret")
	require.Contains(t, v.get(tableLink(storage.Name{Namespace: "db", Table: "a.b"})).text(), "target_size_mb = 77")
	other := v.get(tableLink(storage.Name{Namespace: "db.a", Table: "b"})).text()
	require.Contains(t, other, "No policy covers this table")
	require.NotContains(t, other, "target_size_mb = 77")
}

// Each name could be read as a keyword, a wildcard, an escape, a number or a metadata table.
func TestStatementsNameTheirTable(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	for _, name := range []storage.Name{
		{Namespace: "if", Table: "exists"}, {Namespace: "select", Table: "compact"}, {Namespace: "db", Table: "*"},
		{Namespace: "db", Table: "t'"}, {Namespace: "db", Table: "1e3"}, {Namespace: "db", Table: "files"}, {Namespace: "_utf8", Table: "x"},
	} {
		database := "`" + name.Namespace + "`"
		quoted := database + ".`" + name.Table + "`"
		s.sql("CREATE DATABASE IF NOT EXISTS " + database + "; CREATE TABLE " + quoted + " (id int)" + strings.Repeat("; INSERT INTO "+quoted+" VALUES (1)", 2))
		preview := link("/preview", "db", name.Namespace, "name", name.Table)
		for action, outcome := range map[string]string{"full": "Replaced 2 data files", "enable_orphan_removal": "is on for " + name.String()} {
			p := v.get(link(preview, "action", action))
			require.NotNil(t, p.form(), p.text())
			require.Contains(t, v.confirm(p).text(), outcome)
		}
	}
	require.Equal(t, "5", s.sql(dataFiles))
}

func TestExpiryTakesWhatWasPreviewed(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	require.Nil(t, v.get(previewPath+"expire").form(), "it would take nothing now, but might later")
	v.until(previewPath+"expire&older_than=0&retain_last=1", "Expire 4 snapshots") // All are old enough.
	shown := v.until(previewPath+"expire&older_than=0&retain_last=3", "Expire 2 snapshots")
	s.sql("INSERT INTO db.t VALUES (3); INSERT INTO db.t VALUES (4)")
	require.Contains(t, v.confirm(shown).text(), "Expired 2 snapshots")

	shown = v.until(previewPath+"expire&older_than=0&retain_last=1", "Run this")
	l := s.console.logins.Values()[0]
	old, err := l.redeem(shown.form().Get("ticket"))
	require.NoError(t, err)
	old.Preview.At = old.Preview.At.Add(-previewLifetime - time.Second)
	require.Contains(t, v.post("/run", url.Values{"token": {l.token}, "ticket": {l.offer(old).Ticket}}).text(), "more than 15 minutes old")

	s.sql("RENAME TABLE db.t TO db.was; CREATE TABLE db.t (id int)")
	require.Contains(t, v.post("/run", shown.form()).text(), "Another table has taken the name db.t")
	require.Equal(t, "5", s.sql("SELECT count(*) FROM db.was.snapshots"))
}

func TestExpiryIsPreviewedFirst(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	require.Len(t, tickets.FindAllString(v.get(tablePath).body, -1), 3, "only the tiers run without a preview")
	require.Contains(t, v.get(previewPath+"expire").text(), "this would change nothing")
	require.Equal(t, http.StatusBadRequest, v.get(previewPath+"expire&retain_last=1)").status)

	require.Contains(t, v.confirm(v.get(previewPath+"enable_snapshot_expiration&older_than_days=0&retain_last=2")).text(), "Snapshot expiry On Set for the table")
	preview := v.until(previewPath+"expire", "Expire 3 snapshots Delete 3 manifest lists")
	require.Contains(t, preview.text(), "retain_last => 2)")
	require.Equal(t, "5", s.sql("SELECT count(*) FROM db.t.snapshots"))
	v.confirm(preview)
	require.Equal(t, "2", s.sql("SELECT count(*) FROM db.t.snapshots"))

	v.confirm(v.get(previewPath + "disable_snapshot_expiration"))
	v.until(previewPath+"expire&older_than=0&retain_last=1", "snapshot expiry is switched off")
	require.Contains(t, v.confirm(v.get(previewPath+"inherit_snapshot_expiration")).text(), "Snapshot expiry Off No policy")
}

func TestRetention(t *testing.T) {
	week := procedures.Retention{Age: 7 * day, RetainLast: 10}
	policy := procedures.Policy{Retention: &week, Suggested: procedures.Suggestion{Retention: week}}
	none := procedures.Policy{Suggested: procedures.Suggestion{Retention: procedures.Retention{Age: 30 * day, RetainLast: 5}}}
	own := iceberg.Properties{"history.expire.max-snapshot-age-ms": "86400001", "history.expire.min-snapshots-to-keep": "20"}
	both := func(days, last int) [2]int { return [2]int{days, last} }
	require.Equal(t, both(30, 5), both(retention(none, nil)))
	require.Equal(t, both(7, 10), both(retention(policy, nil)))
	require.Equal(t, both(2, 20), both(retention(none, own)))
	require.Equal(t, both(7, 20), both(retention(policy, own)))
	athena := iceberg.Properties{"vacuum_max_snapshot_age_seconds": "8640000", "vacuum_min_snapshots_to_keep": "2"}
	require.Equal(t, both(100, 10), both(retention(policy, athena)))
}

func TestSkipsHideNoDeletion(t *testing.T) {
	var c collector
	require.NoError(t, c.Columns([]sqlengine.Column{{Name: "kind"}, {Name: "bytes"}, {Name: "action"}}))
	for _, action := range []string{"skip", "delete"} {
		for range shownRows + 1 {
			require.NoError(t, c.Row([][]byte{[]byte("data file"), []byte("10"), []byte(action)}))
		}
	}
	require.NoError(t, c.Done(sqlengine.Summary{}))
	require.Equal(t, []tally{{"delete", "data file", shownRows + 1, 10 * (shownRows + 1)}}, c.Tallies)
	require.Len(t, c.Rows, shownRows)
	require.Equal(t, "delete", c.Rows[0][2])
}

func TestOrphanRemoval(t *testing.T) {
	s := newSite(t)
	table, err := s.console.cfg.Catalog.Table(t.Context(), storage.Name{Namespace: "db", Table: "t"})
	require.NoError(t, err)
	data := filepath.Join(strings.TrimPrefix(table.Metadata().Location(), "file:"), "data")
	for name, age := range map[string]time.Duration{"old.parquet": 4 * day, "young.parquet": 2 * day} {
		require.NoError(t, os.WriteFile(filepath.Join(data, name), []byte("stray"), 0o600))
		require.NoError(t, os.Chtimes(filepath.Join(data, name), time.Time{}, time.Now().Add(-age)))
	}
	v := s.logIn("root", "secret")
	shown := v.get(previewPath + "orphans")
	require.Contains(t, shown.text(), "Move to trash 1 orphan file (5 B)")
	require.FileExists(t, filepath.Join(data, "old.parquet"))
	v.confirm(shown)
	require.NoFileExists(t, filepath.Join(data, "old.parquet"))
	require.FileExists(t, filepath.Join(data, "young.parquet"))
}

func TestJobs(t *testing.T) {
	s := newSite(t)
	v := s.logIn("root", "secret")
	s.sql("ALTER TABLE db.t SET TBLPROPERTIES ('sinter.compaction.max-bytes-per-second' = '1')")
	slow := v.post("/run", v.get(tablePath).form())
	require.Contains(t, slow.text(), "It goes on if you leave")
	jobs := v.until("/jobs", "1 running, 0 queued")
	require.Contains(t, v.get("/metrics").body, `sinter_backlog_jobs{state="running"} 1`)
	v.confirm(jobs)
	v.until(slow.path, "Full compaction: failed")
	require.Equal(t, "5", s.sql(dataFiles))

	s.sql("ALTER TABLE db.t UNSET TBLPROPERTIES ('sinter.compaction.max-bytes-per-second'); ALTER TABLE db.t COMPACT; CALL expire_snapshots('db.t')")
	for path, want := range map[string]string{
		"/jobs": "#3 #2 #1", "/jobs?outcome=aborted": "#1", "/jobs?kind=cleanup": "#3", "/jobs?kind=compaction&before=2": "#1", "/jobs?q=other": "",
		"/slow?files=5": "#2", "/slow?files=6": "", "/slow?seconds=9999": "",
	} {
		require.Equal(t, want, strings.Join(regexp.MustCompile(`#\d+`).FindAllString(v.get(path).text(), -1), " "), path)
	}
	require.Regexp(t, `sinter_jobs_total\{kind="full",state="aborted"\} [1-9]`, v.get("/metrics").body)
}

func TestSlowestStay(t *testing.T) {
	p := slowPage{Top: 2}
	for _, d := range []time.Duration{3, 9, 1, 5} {
		p.Jobs = keepFirst(p.Jobs, service.Job{Duration: d}, p.Top, slowestFirst)
	}
	require.Equal(t, []service.Job{{Duration: 9}, {Duration: 5}}, p.Jobs)
}

func TestListOfTables(t *testing.T) {
	tables := []service.TableHealth{{Name: storage.Name{Namespace: "odd", Table: "torn"}, Problem: "damaged"}}
	for i := range 120 {
		tables = append(tables, service.TableHealth{
			Name:   storage.Name{Namespace: []string{"even", "odd"}[i%2], Table: fmt.Sprintf("t%03d", i)},
			Health: &procedures.Health{DataFiles: 200, SmallFiles: i, TotalBytes: int64(-i), Due: []procedures.Due{{Kind: "full", Weight: float64(i % 100)}}},
		})
	}
	list := func(p *tablesPage, number int) (names []string) {
		p.turnTo(p.choose(tables, accounts.Root()), number)
		for _, row := range p.Rows {
			names = append(names, row.Name.Table)
		}
		return names
	}
	require.Equal(t, []string{"torn", "t099"}, list(&tablesPage{Sort: "verdict"}, 1)[:2])
	require.Equal(t, "t069", list(&tablesPage{Sort: "small"}, 2)[0])
	require.Len(t, list(&tablesPage{Sort: "small"}, 99), 21)
	require.Empty(t, list(&tablesPage{Sort: "name", Search: "none"}, 1))

	p := &tablesPage{Sort: "size", Ascending: true, Search: ".T00", Database: "odd"}
	require.Equal(t, []string{"t009", "t007", "t005", "t003", "t001"}, list(p, 0))
	require.Equal(t, totals{Name: "odd", Tables: 5, NeedAttention: 5, DataFiles: 1000, SmallFiles: 25, Bytes: -25}, *p.Databases[0])
	require.Equal(t, 121, p.All.Tables)
}

func TestCapitalSparesNames(t *testing.T) {
	for text, want := range map[string]string{"": "", "paused: why": "Paused: why", "db.t is paused": "db.t is paused", "older_than is late": "older_than is late"} {
		require.Equal(t, want, capital(text))
	}
}

func TestHistogram(t *testing.T) {
	const edge = 128 << 20
	h := &procedures.Health{SmallFiles: 4}
	for _, size := range []int64{0, 8 << 10, 8<<10 + 1, 70 << 20, edge, edge + 1} {
		h.SizeCounts[storage.SizeIndex(size)]++
	}
	for target, barsToTheLeft := range map[int64]float64{edge: 8, 100 << 20: 7.82} {
		h.TargetSize = target
		chart := newHistogram(h)
		var got []string
		for _, b := range chart.Bars {
			if b.Files > 0 {
				got = append(got, fmt.Sprintf("%s: %d of %d", b.Range, b.Small, b.Files))
			}
		}
		require.Equal(t, []string{"up to 8.0 KiB: 2 of 2", "up to 32 KiB: 1 of 1", "up to 128 MiB: 1 of 2", "above 128 MiB: 0 of 1"}, got)
		require.InDelta(t, 100*barsToTheLeft/9, chart.TargetX, 0.1)
	}
}

func TestWorstPartitions(t *testing.T) {
	var all []procedures.PartitionHealth
	for i := range 100 {
		all = append(all, procedures.PartitionHealth{Partition: fmt.Sprint(i), SmallFiles: i % 20, DeleteFiles: 1})
	}
	var got []string
	for _, p := range worstPartitions(all) {
		got = append(got, p.Partition)
	}
	require.Equal(t, []string{"19", "39", "59", "79", "99", "18", "38", "58"}, got)
}
