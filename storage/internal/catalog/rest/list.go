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

// list joins all pages. Unless a size was set it asks for none: pages that go
// by offset can miss a table, when another is dropped between two of them.
func (c *server) list(ctx context.Context, endpoint string, of namespace, query url.Values) (all page, _ error) {
	if c.pageSize > 0 {
		query.Set("pageToken", "")
		query.Set("pageSize", strconv.FormatInt(c.pageSize, 10))
	}
	for seen := map[string]bool{}; ; {
		var p page
		if err := c.do(ctx, &request{endpoint: endpoint, of: ident{Namespace: of}, query: query, reply: &p}); err != nil && len(seen) > 0 && ctx.Err() == nil {
			// Only the text is kept, so that it does not pass for a list that there is not.
			return page{}, fmt.Errorf("the server's list broke off: %s", err.Error())
		} else if err != nil {
			return page{}, err
		}
		all.Namespaces = append(all.Namespaces, p.Namespaces...)
		all.Identifiers = append(all.Identifiers, p.Identifiers...)
		if p.Next == "" {
			return all, nil
		}
		if seen[p.Next] {
			return page{}, errors.New("the server's list has no end: it gave the same page token twice")
		}
		seen[p.Next] = true
		query.Set("pageToken", p.Next)
	}
}

// children lists the namespaces just inside one, or those at the top.
func (c *server) children(ctx context.Context, parent namespace) ([]namespace, error) {
	query := url.Values{}
	if len(parent) > 0 {
		query.Set("parent", strings.Join(parent, unescape(c.separator)))
	}
	all, err := c.list(ctx, listNamespaces, nil, query)
	// A server without nesting refuses a parent, or ignores it.
	if len(parent) > 0 && (status(err) == http.StatusNotFound || errors.Is(err, fault.ErrInvalid) || errors.Is(err, fault.ErrUnsupported)) {
		return nil, nil
	}
	return slices.DeleteFunc(all.Namespaces, func(n namespace) bool {
		return len(n) <= len(parent) || !slices.Equal(n[:len(parent)], parent)
	}), err
}

// namespaces returns every namespace. With lenient, it does not mind one that it may not look into.
func (c *server) namespaces(ctx context.Context, lenient bool) (all []namespace, _ error) {
	seen := map[string]bool{}
	dotted := map[string]namespace{}
	for level := []namespace{nil}; len(level) > 0; {
		var next []namespace
		for a := range catalog.Ask(ctx, level, c.children) {
			switch {
			case a.Err != nil && a.Of == nil:
				return nil, fmt.Errorf("list the databases: %w", a.Err)
			case a.Err != nil && (!lenient || status(a.Err) != http.StatusForbidden):
				return nil, unlisted(a.Of, a.Err)
			}
			for _, n := range a.Value {
				if key := fmt.Sprintf("%q", []string(n)); !seen[key] {
					seen[key] = true
					next = append(next, n)
				}
				if strings.Count(n.String(), ".") >= len(n) {
					dotted[n.String()] = n
				}
			}
		}
		all = append(all, next...)
		level = next
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dotted = dotted
	return all, nil
}

// split returns the levels of a name. Only a listing can tell that a dot is part of one.
func (c *server) split(ctx context.Context, name string) namespace {
	known := func() (namespace, bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.dotted[name], c.dotted != nil
	}
	if _, listed := known(); !listed && strings.Contains(name, ".") {
		// An account may be allowed to use a namespace and not to list it.
		if _, err := c.namespaces(ctx, true); status(err) == http.StatusForbidden {
			c.mu.Lock()
			c.dotted = map[string]namespace{}
			c.mu.Unlock()
		}
	}
	if levels, _ := known(); levels != nil {
		return levels
	}
	return strings.Split(name, ".")
}

func (c *server) ident(ctx context.Context, name catalog.Name) ident {
	return ident{c.split(ctx, name.Namespace), name.Table}
}

func (c *server) tablesOf(ctx context.Context, n namespace) ([]ident, error) {
	all, err := c.list(ctx, listTables, n, url.Values{})
	for i := range all.Identifiers {
		all.Identifiers[i].Namespace = n
	}
	slices.SortFunc(all.Identifiers, func(a, b ident) int { return strings.Compare(a.Table, b.Table) })
	return slices.CompactFunc(all.Identifiers, func(a, b ident) bool { return a.Table == b.Table }), err
}
