package rest

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// Namespaces implements catalog.Directory. It joins the levels of a nested namespace with dots.
func (c *server) Namespaces(ctx context.Context) ([]string, error) {
	all, err := c.namespaces(ctx, true)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(all))
	for i, n := range all {
		names[i] = n.String()
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// namespaceError explains the error of a request about a namespace: either that it
// does not exist, or what could not be done. It returns nil for nil.
func (c *server) namespaceError(ctx context.Context, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if status(err) == http.StatusNotFound {
		others, listErr := c.Namespaces(ctx)
		if listErr == nil && !slices.Contains(others, name) {
			return catalog.NoNamespace(c.name, name, others)
		}
		if isAbsent(err) {
			return fault.Errorf(fault.ErrNoNamespace, "database %q does not exist", name)
		}
	}
	return fmt.Errorf("%s database %q: %w", verb, name, err)
}

func (c *server) properties(ctx context.Context, n namespace) (map[string]string, error) {
	var reply struct{ Properties map[string]string }
	err := c.do(ctx, &request{endpoint: loadNamespace, of: ident{Namespace: n}, reply: &reply})
	return merge(reply.Properties), err
}

// NamespaceProperties implements catalog.Directory.
func (c *server) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	props, err := c.properties(ctx, c.split(ctx, name))
	return props, c.namespaceError(ctx, "load", name, err)
}

// CreateNamespace implements catalog.Directory.
func (c *server) CreateNamespace(ctx context.Context, name string) error {
	n := c.split(ctx, name)
	if slices.Contains(n, "") {
		return fault.Errorf(fault.ErrInvalid,
			"%q cannot name a database: a dot parts two levels, and neither may be empty", name)
	}

	body := map[string]any{"namespace": n, "properties": map[string]string{}}
	err := c.write(ctx, &request{endpoint: createNamespace, body: body}, func(ctx context.Context) bool {
		_, err := c.properties(ctx, n)
		return err == nil
	})
	switch {
	case status(err) == http.StatusConflict:
		return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
	case isAbsent(err) && len(n) > 1:
		parent := n[:len(n)-1]
		return fault.Errorf(fault.ErrNoNamespace, "database %q would be inside %q; create that first", name, parent)
	}
	return c.namespaceError(ctx, "create", name, err)
}

// DropNamespace implements catalog.Directory. It looks for tables itself, because servers
// differ in how they refuse to drop a namespace that has some, and not all do refuse.
func (c *server) DropNamespace(ctx context.Context, name string) error {
	n := c.split(ctx, name)
	tables, err := c.Tables(ctx, name)
	if err != nil {
		return err
	}
	if len(tables) > 0 {
		return fault.Errorf(fault.ErrNotEmpty, "database %q has tables, such as %s; drop them first", name, tables[0])
	}

	err = c.write(ctx, &request{endpoint: dropNamespace, of: ident{Namespace: n}}, func(ctx context.Context) bool {
		_, err := c.properties(ctx, n)
		return isAbsent(err)
	})
	if status(err) == http.StatusConflict {
		err = fault.Errorf(fault.ErrNotEmpty, "%w", err)
	}
	return c.namespaceError(ctx, "drop", name, err)
}

// SetNamespaceProperties implements catalog.Directory.
func (c *server) SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error {
	n := c.split(ctx, name)
	// The protocol allows a key only once in a request.
	removals := []string{}
	for _, key := range unset {
		if _, kept := set[key]; !kept && !slices.Contains(removals, key) {
			removals = append(removals, key)
		}
	}

	r := &request{
		endpoint: updateNamespace,
		of:       ident{Namespace: n},
		body:     map[string]any{"updates": merge(set), "removals": removals},
	}
	err := c.write(ctx, r, func(ctx context.Context) bool {
		now, err := c.properties(ctx, n)
		return err == nil && hasProperties(now, set, removals)
	})
	return c.namespaceError(ctx, "alter", name, err)
}

// hasProperties reports whether now has all of set and none of unset.
func hasProperties(now, set map[string]string, unset []string) bool {
	for key, value := range set {
		if got, ok := now[key]; !ok || got != value {
			return false
		}
	}
	for _, key := range unset {
		if _, ok := now[key]; ok {
			return false
		}
	}
	return true
}

// Tables implements catalog.Directory.
func (c *server) Tables(ctx context.Context, namespace string) ([]string, error) {
	tables, err := c.tablesOf(ctx, c.split(ctx, namespace))
	if err != nil {
		return nil, c.namespaceError(ctx, "list the tables of", namespace, err)
	}
	var names []string
	for _, id := range tables {
		names = append(names, id.Table)
	}
	return names, nil
}
