package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/storage"
)

const (
	tablesPerPage  = 50
	shownDatabases = 100
)

// A tablesPage is the console's first page, which lists the tables.
type tablesPage struct {
	// What the query asks for.
	Search    string
	Database  string
	Sort      string // a key of orders
	Ascending bool

	ReadAt    time.Time // zero while the catalog is being read for the first time
	Problem   string
	All       totals
	Databases []*totals // of the tables that match the search, the worst first
	More      int       // how many databases are not shown

	// Rows are numbers First to Last of so many Matches.
	Rows                 []tableRow
	First, Last, Matches int
	Previous, Next       string // links to the pages beside this one, if there are any
}

type tableRow struct {
	*service.TableHealth
	Verdict verdict
}

// totals add up the tables of a database, or of the catalog.
type totals struct {
	Name                               string
	Tables                             int
	NeedAttention                      int
	DataFiles, SmallFiles, DeleteFiles int
	Bytes                              int64
}

func (t *totals) add(row tableRow) {
	t.Tables++
	if row.Verdict.Tone == "warn" || row.Verdict.Tone == "bad" {
		t.NeedAttention++
	}
	if h := row.Health; h != nil {
		t.DataFiles += h.DataFiles
		t.SmallFiles += h.SmallFiles
		t.DeleteFiles += h.DeleteFiles
		t.Bytes += h.TotalBytes
	}
}

// An order compares two tables by a column of the list.
type order func(a, b tableRow) int

// by returns the order of a measure. Tables that cannot be read come first in it.
func by(measure func(*procedures.Health) int64) order {
	of := func(row tableRow) int64 {
		if row.Health == nil {
			return -1
		}
		return measure(row.Health)
	}
	return func(a, b tableRow) int { return cmp.Compare(of(a), of(b)) }
}

func byName(a, b tableRow) int {
	return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Table, b.Name.Table))
}

// orders has the order for each value of the query's key sort.
var orders = map[string]order{
	"name":      byName,
	"verdict":   func(a, b tableRow) int { return cmp.Compare(a.Verdict.badness, b.Verdict.badness) },
	"small":     by(func(h *procedures.Health) int64 { return int64(h.SmallFiles) }),
	"files":     by(func(h *procedures.Health) int64 { return int64(h.DataFiles) }),
	"deltas":    by(func(h *procedures.Health) int64 { return int64(h.DeleteFiles) }),
	"size":      by(func(h *procedures.Health) int64 { return h.TotalBytes }),
	"snapshots": by(func(h *procedures.Health) int64 { return int64(h.Snapshots) }),
}

func (c *Console) showTables(r *request) error {
	// A longer wait would be felt in typing a search, so the rest is left to the page's next refresh.
	const maxWait = 100 * time.Millisecond
	report := c.cfg.Health.Get(r.Context(), 0, maxWait)

	page := &tablesPage{
		Search:    r.FormValue("q"),
		Database:  r.FormValue("db"),
		Sort:      r.FormValue("sort"),
		Ascending: r.FormValue("dir") == "up",
		ReadAt:    report.At,
	}
	if orders[page.Sort] == nil {
		page.Sort = "verdict"
	}
	if report.Err != nil {
		page.Problem = "The server's log says why."
		// The message may name any table.
		if r.account.Can(accounts.Select, accounts.Object{}) {
			page.Problem = report.Err.Error()
		}
		c.cfg.Log.Warn("reading the tables failed", "error", report.Err)
	}

	rows := page.choose(report.Tables, r.account)
	number, _ := strconv.Atoi(r.FormValue("page")) // Anything but a number means the first page.
	page.turnTo(rows, number)
	c.show(r, http.StatusOK, "tables.html", "tables", "Tables", page)
	return nil
}

// matchesSearch reports whether a table's name contains what a user typed, in any letter case.
func matchesSearch(name storage.Name, search string) bool {
	search = strings.ToLower(strings.TrimSpace(search))
	return strings.Contains(strings.ToLower(name.String()), search)
}

// choose adds up the tables that the user may read, and returns those asked for, in order.
func (p *tablesPage) choose(tables []service.TableHealth, account *accounts.Account) []tableRow {
	var rows []tableRow
	databases := map[string]*totals{}
	for i, t := range tables {
		if !account.Can(accounts.Select, accounts.Object(t.Name)) {
			continue
		}
		row := tableRow{TableHealth: &tables[i], Verdict: judge(t)}
		p.All.add(row)
		if !matchesSearch(t.Name, p.Search) {
			continue
		}

		database := t.Name.Namespace
		if databases[database] == nil {
			databases[database] = &totals{Name: database}
		}
		databases[database].add(row)
		if p.Database == "" || p.Database == database {
			rows = append(rows, row)
		}
	}

	worstFirst := slices.SortedFunc(maps.Values(databases), func(a, b *totals) int {
		return cmp.Or(cmp.Compare(b.SmallFiles, a.SmallFiles), cmp.Compare(a.Name, b.Name))
	})
	p.Databases = head(worstFirst, shownDatabases)
	p.More = len(worstFirst) - len(p.Databases)

	compare := orders[p.Sort]
	slices.SortFunc(rows, func(a, b tableRow) int {
		if p.Ascending {
			return cmp.Or(compare(a, b), byName(a, b))
		}
		return cmp.Or(compare(b, a), byName(a, b))
	})
	return rows
}

// turnTo shows one page of rows. Pages count from 1, and a number out of range gives the nearest.
func (p *tablesPage) turnTo(rows []tableRow, number int) {
	pages := (len(rows) + tablesPerPage - 1) / tablesPerPage
	number = max(min(number, pages), 1)
	p.Matches = len(rows)
	p.First = (number-1)*tablesPerPage + 1
	p.Last = min(number*tablesPerPage, len(rows))
	p.Rows = rows[p.First-1 : p.Last]
	if number > 1 {
		p.Previous = p.Link("page", strconv.Itoa(number-1))
	}
	if p.Last < len(rows) {
		p.Next = p.Link("page", strconv.Itoa(number+1))
	}
}

// Link returns the address of the first page of this list, with other values for some keys.
func (p *tablesPage) Link(pairs ...string) string {
	query := url.Values{"q": {p.Search}, "db": {p.Database}, "sort": {p.Sort}, "dir": {direction(p.Ascending)}}
	return link("/?"+query.Encode(), pairs...)
}

func direction(ascending bool) string {
	if ascending {
		return "up"
	}
	return ""
}

// A heading is that of a column by which the list can be sorted.
type heading struct {
	Key   string
	Text  string
	Link  string
	State string // for aria-sort
	Class string
}

// Heading returns a column's heading. A first click sorts names upwards and all
// else downwards, and a second click reverses that.
func (p *tablesPage) Heading(key, text, class string) heading {
	h := heading{Key: key, Text: text, Class: class}
	ascending := key == "name"
	if key == p.Sort {
		h.State = "descending"
		ascending = !p.Ascending
		if p.Ascending {
			h.State = "ascending"
		}
	}
	h.Link = p.Link("sort", key, "dir", direction(ascending))
	return h
}
