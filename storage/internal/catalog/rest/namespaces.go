package rest

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

func (c *server) Namespaces(ctx context.Context) ([]string, error) {
	all, err := c.namespaces(ctx, true)
	names := make([]string, len(all))
	for i, n := range all {
		names[i] = n.String()
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// namespaceError says what failed, or that the namespace does not exist.
func (c *server) namespaceError(ctx context.Context, doing, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case status(err) == http.StatusNotFound:
		if others, listErr := c.Namespaces(ctx); listErr == nil && !slices.Contains(others, name) {
			return catalog.NoNamespace(c.name, name, others)
		} else if absent(err) {
			return fault.Errorf(fault.ErrNoNamespace, "database %q does not exist", name)
		}
	}
	return fmt.Errorf("%s database %q: %w", doing, name, err)
}

func (c *server) properties(ctx context.Context, n namespace) (map[string]string, error) {
	var reply struct{ Properties map[string]string }
	err := c.do(ctx, &request{endpoint: loadNamespace, of: ident{Namespace: n}, reply: &reply})
	return merge(reply.Properties), err
}

func (c *server) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	props, err := c.properties(ctx, c.split(ctx, name))
	return props, c.namespaceError(ctx, "load", name, err)
}

func (c *server) CreateNamespace(ctx context.Context, name string) error {
	n := c.split(ctx, name)
	if slices.Contains(n, "") {
		return fault.Errorf(fault.ErrInvalid, "%q cannot name a database: a dot parts two levels, and neither may be empty", name)
	}
	body := map[string]any{"namespace": n, "properties": map[string]string{}}
	err := c.write(ctx, &request{endpoint: createNamespace, body: body}, func(ctx context.Context) bool {
		_, err := c.properties(ctx, n)
		return err == nil
	})
	switch {
	case status(err) == http.StatusConflict:
		return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
	case absent(err) && len(n) > 1:
		return fault.Errorf(fault.ErrNoNamespace, "database %q would be inside %q; create that first", name, n[:len(n)-1])
	}
	return c.namespaceError(ctx, "create", name, err)
}

func (c *server) DropNamespace(ctx context.Context, name string) error {
	n := c.split(ctx, name)
	// Servers differ in how they refuse, and not all do.
	if tables, err := c.Tables(ctx, name); err != nil {
		return err
	} else if len(tables) > 0 {
		return fault.Errorf(fault.ErrNotEmpty, "database %q has tables, such as %s; drop them first", name, tables[0])
	}
	err := c.write(ctx, &request{endpoint: dropNamespace, of: ident{Namespace: n}}, func(ctx context.Context) bool {
		_, err := c.properties(ctx, n)
		return absent(err)
	})
	if status(err) == http.StatusConflict {
		err = fault.Errorf(fault.ErrNotEmpty, "%w", err)
	}
	return c.namespaceError(ctx, "drop", name, err)
}

func (c *server) SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error {
	n := c.split(ctx, name)
	removals := []string{}
	for _, key := range unset {
		if _, kept := set[key]; !kept && !slices.Contains(removals, key) {
			removals = append(removals, key)
		}
	}
	body := map[string]any{"updates": merge(set), "removals": removals}
	err := c.write(ctx, &request{endpoint: updateNamespace, of: ident{Namespace: n}, body: body}, func(ctx context.Context) bool {
		now, err := c.properties(ctx, n)
		return err == nil && hasProperties(now, set, removals)
	})
	return c.namespaceError(ctx, "alter", name, err)
}

func hasProperties(now, set map[string]string, unset []string) bool {
	for key, value := range set {
		if got, ok := now[key]; !ok || got != value {
			return false
		}
	}
	return !slices.ContainsFunc(unset, func(key string) bool { _, ok := now[key]; return ok })
}

func (c *server) Tables(ctx context.Context, namespace string) (names []string, _ error) {
	tables, err := c.tablesOf(ctx, c.split(ctx, namespace))
	for _, id := range tables {
		names = append(names, id.Table)
	}
	return names, c.namespaceError(ctx, "list the tables of", namespace, err)
}
