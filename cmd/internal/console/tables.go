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
)

const (
	tablesPerPage  = 50
	shownDatabases = 100
)

type tablesPage struct {
	Search, Database string
	Sort             string
	Ascending        bool

	CountedAt time.Time // zero while the first count is under way
	Problem   string
	All       totals
	Databases []*totals // of the tables that match the search, the worst first
	More      int       // databases that are not shown
	Rows      []tableRow

	First, Last, Matches int
	Previous, Next       string
}

type tableRow struct {
	*service.TableHealth
	Verdict verdict
}

type totals struct {
	Name                               string
	Tables, Unwell                     int
	DataFiles, SmallFiles, DeleteFiles int
	Bytes                              int64
}

func (t *totals) add(row tableRow) {
	t.Tables++
	if row.Verdict.Tone == "warn" || row.Verdict.Tone == "bad" {
		t.Unwell++
	}
	if h := row.Health; h != nil {
		t.DataFiles += h.DataFiles
		t.SmallFiles += h.SmallFiles
		t.DeleteFiles += h.DeleteFiles
		t.Bytes += h.TotalBytes
	}
}

type order func(a, b tableRow) int

func by(measure func(*procedures.Health) int64) order {
	of := func(row tableRow) int64 {
		if row.Health == nil {
			return -1
		}
		return measure(row.Health)
	}
	return func(a, b tableRow) int { return cmp.Compare(of(a), of(b)) }
}

var orders = map[string]order{
	"name": func(a, b tableRow) int {
		return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Table, b.Name.Table))
	},
	"verdict":   func(a, b tableRow) int { return cmp.Compare(a.Verdict.badness, b.Verdict.badness) },
	"small":     by(func(h *procedures.Health) int64 { return int64(h.SmallFiles) }),
	"files":     by(func(h *procedures.Health) int64 { return int64(h.DataFiles) }),
	"deltas":    by(func(h *procedures.Health) int64 { return int64(h.DeleteFiles) }),
	"size":      by(func(h *procedures.Health) int64 { return h.TotalBytes }),
	"snapshots": by(func(h *procedures.Health) int64 { return int64(h.Snapshots) }),
}

func (c *Console) showTables(r *request) error {
	const patience = 100 * time.Millisecond // A longer count would be felt in typing a search, so it is left to the next refresh.
	count := c.cfg.Census.Look(r.Context(), 0, patience)
	page := &tablesPage{Search: r.FormValue("q"), Database: r.FormValue("db"), Sort: r.FormValue("sort"), Ascending: r.FormValue("dir") == "up", CountedAt: count.At}
	if orders[page.Sort] == nil {
		page.Sort = "verdict"
	}
	if count.Err != nil {
		page.Problem = "The server's log says why."
		// The message may name any table.
		if r.account.Can(accounts.Select, accounts.Object{}) {
			page.Problem = count.Err.Error()
		}
		c.cfg.Log.Warn("reading the tables failed", "error", count.Err)
	}
	number, _ := strconv.Atoi(r.FormValue("page")) // Anything else is the first.
	page.turnTo(page.choose(count.Tables, r.account), number)
	c.show(r, http.StatusOK, "tables.html", "tables", "Tables", page)
	return nil
}

// choose adds up the tables that the user may read, and returns those asked for, in order.
func (p *tablesPage) choose(tables []service.TableHealth, account *accounts.Account) (rows []tableRow) {
	databases := map[string]*totals{}
	search := strings.ToLower(strings.TrimSpace(p.Search))
	for i, t := range tables {
		if !account.Can(accounts.Select, accounts.Object(t.Name)) {
			continue
		}
		row := tableRow{&tables[i], judge(t)}
		database := t.Name.Namespace
		p.All.add(row)
		if !strings.Contains(strings.ToLower(t.Name.String()), search) {
			continue
		}
		if databases[database] == nil {
			databases[database] = &totals{Name: database}
		}
		databases[database].add(row)
		if p.Database == "" || p.Database == database {
			rows = append(rows, row)
		}
	}
	p.Databases = slices.SortedFunc(maps.Values(databases), func(a, b *totals) int {
		return cmp.Or(cmp.Compare(b.SmallFiles, a.SmallFiles), cmp.Compare(a.Name, b.Name))
	})
	p.Databases = p.Databases[:min(len(databases), shownDatabases)]
	p.More = max(len(databases)-shownDatabases, 0)
	compare := orders[p.Sort]
	slices.SortFunc(rows, func(a, b tableRow) int {
		if p.Ascending {
			return cmp.Or(compare(a, b), orders["name"](a, b))
		}
		return cmp.Or(compare(b, a), orders["name"](a, b))
	})
	return rows
}

func (p *tablesPage) turnTo(rows []tableRow, number int) {
	number = max(min(number, (len(rows)+tablesPerPage-1)/tablesPerPage), 1)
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
	Key, Text, Link string
	State           string // for aria-sort
	Class           string
}

// Heading returns a column's heading. Names first go up, and numbers down.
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
