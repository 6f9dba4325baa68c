package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Namespaces implements catalog.Directory. It joins the names of nested folders with dots.
func (c *folders) Namespaces(ctx context.Context) ([]string, error) {
	all, err := c.walk(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(all.namespaces)
	return slices.Compact(all.namespaces), nil
}

// namespace returns the folder of a namespace, and fails if there is none.
func (c *folders) namespace(ctx context.Context, name string) (string, error) {
	if dir := findNamespace(c.root, name); dir != "" {
		return dir, nil
	}
	names, err := c.Namespaces(ctx)
	if err != nil {
		return "", err
	}
	return "", catalog.NoNamespace(c.name, name, names)
}

// findNamespace returns the folder below dir that a dotted name spells, or "". A folder's
// own name may have dots, so each dot is tried as the end of the first folder's name.
func findNamespace(dir, name string) string {
	for end := range len(name) + 1 {
		isLast := end == len(name)
		if !isLast && name[end] != '.' {
			continue
		}
		child := filepath.Join(dir, name[:end])
		if !isName(name[:end]) || !canBeNamespace(child) {
			continue
		}
		if isLast {
			return child
		}
		if found := findNamespace(child, name[end+1:]); found != "" {
			return found
		}
	}
	return ""
}

// canBeNamespace reports whether a path is a folder, and not that of a table.
func canBeNamespace(dir string) bool { return isDir(dir) && kindOf(dir) == plainFolder }

// CreateNamespace implements catalog.Directory.
func (c *folders) CreateNamespace(ctx context.Context, name string) error {
	if findNamespace(c.root, name) != "" {
		return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
	}

	dir := c.root
	for level := range strings.SplitSeq(name, ".") {
		if !isName(level) {
			return fault.Errorf(fault.ErrInvalid,
				"%q cannot name a database in a Hadoop catalog, where each part between dots is a folder", name)
		}
		dir = filepath.Join(dir, level)
		if exists(dir) && !canBeNamespace(dir) {
			return fault.Errorf(fault.ErrInvalid,
				"database %q cannot be created, since %s is a table or a file", name, dir)
		}
	}

	if err := fileio.MakeDir(ctx, dir); err != nil {
		return fmt.Errorf("create database %q: %w", name, err)
	}
	return nil
}

// DropNamespace implements catalog.Directory. It deletes no file, only the empty
// folders that the failed creation of a table may have left.
func (c *folders) DropNamespace(ctx context.Context, name string) error {
	dir, err := c.namespace(ctx, name)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		child := filepath.Join(dir, e.Name())
		if e.IsDir() && isUnfinishedTable(child) {
			c.fs.RemoveEmptyDirs(child)
		}
		if exists(child) {
			return fault.Errorf(fault.ErrNotEmpty,
				"database %q still holds %s; drop its tables and the databases in it, and move other files away",
				name, child)
		}
	}

	err = syscall.Rmdir(dir)
	if errors.Is(err, fs.ErrExist) {
		return fault.Errorf(fault.ErrNotEmpty, "database %q has just been written to", name)
	}
	if err != nil {
		return fmt.Errorf("drop database %q: remove %s: %w", name, dir, err)
	}
	return fileio.SyncDir(ctx, filepath.Dir(dir))
}

// NamespaceProperties implements catalog.Directory. As in Java, the only property is the location.
func (c *folders) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	dir, err := c.namespace(ctx, name)
	if err != nil {
		return nil, err
	}
	return map[string]string{"location": dir}, nil
}

// SetNamespaceProperties implements catalog.Directory by refusing any change.
func (c *folders) SetNamespaceProperties(
	ctx context.Context, name string, set map[string]string, unset []string,
) error {
	if _, err := c.namespace(ctx, name); err != nil {
		return err
	}
	if len(set) == 0 && !slices.Contains(unset, "location") {
		return nil // Removing a property that is not there succeeds, as it does in other catalogs.
	}
	return fault.Errorf(fault.ErrUnsupported,
		"a database of a Hadoop catalog is only a folder, and cannot have properties; set them on its tables")
}

// Tables implements catalog.Directory.
func (c *folders) Tables(ctx context.Context, namespace string) ([]string, error) {
	tables, err := c.tables(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, t := range tables {
		names = append(names, t.name.Table)
	}
	return names, nil
}

// Versions implements catalog.Directory. A table whose newest version cannot be found gets
// its folder for a version, so that the caller loads it and learns what is wrong.
func (c *folders) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	tables, err := c.tables(ctx, namespace)
	if err != nil {
		return nil, err
	}
	versions := make(map[string]string, len(tables))
	for _, t := range tables {
		versions[t.name.Table] = t.dir
		if l, err := list(t.dir); err == nil && l.newest != "" {
			versions[t.name.Table] = l.version()
		}
	}
	return versions, ctx.Err()
}

func (c *folders) tables(ctx context.Context, namespace string) ([]entry, error) {
	dir, err := c.namespace(ctx, namespace)
	if err != nil {
		return nil, err
	}
	tables, _, err := children(ctx, dir, namespace)
	return tables, err
}
