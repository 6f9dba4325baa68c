package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// A page is part of a list of namespaces or of tables.
type page struct {
	Namespaces  []namespace
	Identifiers []ident
	Next        string `json:"next-page-token"`
}

// list fetches all pages of a list, and joins them. It asks for paging only if a page
// size is set, because pages that go by offset can miss a table when another is
// dropped between two requests.
func (c *server) list(ctx context.Context, endpoint string, of namespace, query url.Values) (page, error) {
	if c.pageSize > 0 {
		query.Set("pageToken", "")
		query.Set("pageSize", strconv.FormatInt(c.pageSize, 10))
	}

	var all page
	seenTokens := map[string]bool{}
	for {
		var p page
		err := c.do(ctx, &request{endpoint: endpoint, of: ident{Namespace: of}, query: query, reply: &p})
		if err != nil && len(seenTokens) > 0 && ctx.Err() == nil {
			// Only the text is kept, so that a 404 for a later page is not mistaken for a missing namespace.
			return page{}, fmt.Errorf("the server's list broke off: %s", err.Error())
		}
		if err != nil {
			return page{}, err
		}
		all.Namespaces = append(all.Namespaces, p.Namespaces...)
		all.Identifiers = append(all.Identifiers, p.Identifiers...)

		if p.Next == "" {
			return all, nil
		}
		if seenTokens[p.Next] {
			return page{}, errors.New("the server's list has no end: it gave the same page token twice")
		}
		seenTokens[p.Next] = true
		query.Set("pageToken", p.Next)
	}
}

// children lists the namespaces just inside one, or those at the top if parent is empty.
func (c *server) children(ctx context.Context, parent namespace) ([]namespace, error) {
	query := url.Values{}
	if len(parent) > 0 {
		query.Set("parent", strings.Join(parent, unescape(c.separator)))
	}
	all, err := c.list(ctx, listNamespaces, nil, query)

	// A server without nested namespaces either refuses a parent, or ignores it and lists the top again.
	refused := status(err) == http.StatusNotFound ||
		errors.Is(err, fault.ErrInvalid) ||
		errors.Is(err, fault.ErrUnsupported)
	if len(parent) > 0 && refused {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	outside := func(n namespace) bool {
		return len(n) <= len(parent) || !slices.Equal(n[:len(parent)], parent)
	}
	return slices.DeleteFunc(all.Namespaces, outside), nil
}

// namespaces returns every namespace, level by level. With skipForbidden, it passes
// over those that it may not look into. It also refreshes c.dotted.
func (c *server) namespaces(ctx context.Context, skipForbidden bool) ([]namespace, error) {
	var all []namespace
	seen := map[string]bool{}
	dotted := map[string]namespace{}
	level := []namespace{nil}
	for len(level) > 0 {
		var next []namespace
		for a := range catalog.Ask(ctx, level, c.children) {
			switch {
			case a.Err == nil:
			case a.Of == nil:
				return nil, fmt.Errorf("list the databases: %w", a.Err)
			case !skipForbidden || status(a.Err) != http.StatusForbidden:
				return nil, cannotList(a.Of, a.Err)
			}
			for _, n := range a.Value {
				if !seen[n.key()] {
					seen[n.key()] = true
					next = append(next, n)
				}
				if n.hasDotInLevel() {
					dotted[n.String()] = n
				}
			}
		}
		all = append(all, next...)
		level = next
	}

	c.setDotted(dotted)
	return all, nil
}

// split returns the levels of a namespace's name. A dot usually parts two levels, and
// only a listing can tell that it is inside one.
func (c *server) split(ctx context.Context, name string) namespace {
	if _, listed := c.lookUpDotted(name); !listed && strings.Contains(name, ".") {
		// An account may be allowed to use a namespace and not to list it.
		if _, err := c.namespaces(ctx, true); status(err) == http.StatusForbidden {
			c.setDotted(map[string]namespace{})
		}
	}
	if levels, _ := c.lookUpDotted(name); levels != nil {
		return levels
	}
	return strings.Split(name, ".")
}

// lookUpDotted returns the levels of a name that has a dot inside a level, or else nil.
// listed is false if the namespaces have not been listed yet.
func (c *server) lookUpDotted(name string) (levels namespace, listed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dotted[name], c.dotted != nil
}

func (c *server) setDotted(dotted map[string]namespace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dotted = dotted
}

func (c *server) ident(ctx context.Context, name catalog.Name) ident {
	return ident{Namespace: c.split(ctx, name.Namespace), Table: name.Table}
}

// tablesOf lists the tables of a namespace, sorted and without repeats.
func (c *server) tablesOf(ctx context.Context, n namespace) ([]ident, error) {
	all, err := c.list(ctx, listTables, n, url.Values{})
	if err != nil {
		return nil, err
	}
	tables := all.Identifiers
	for i := range tables {
		tables[i].Namespace = n
	}
	slices.SortFunc(tables, func(a, b ident) int { return strings.Compare(a.Table, b.Table) })
	return slices.CompactFunc(tables, func(a, b ident) bool { return a.Table == b.Table }), nil
}
