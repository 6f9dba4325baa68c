package warehouse

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Config says where the tables are. It has the fields of storage.Config, which describes them.
type Config struct {
	Warehouse   string
	Catalog     string
	CatalogName string
	Properties  map[string]string
	MemoryLimit int64
	Threads     int
	Reserved    []string
}

// kind returns the scheme of the catalog's URI, which may follow "jdbc:" as in Spark's settings.
func (c Config) kind() string {
	if c.Catalog == "" {
		return "sqlite"
	}
	scheme, _, found := strings.Cut(strings.TrimPrefix(c.Catalog, "jdbc:"), ":")
	if !found {
		return ""
	}
	return scheme
}

// location returns where tables are created, or "" if that is for the catalog to say.
func (c Config) location() string {
	switch c.kind() {
	case "http", "https":
		return ""
	case "hadoop":
		return strings.TrimPrefix(c.Catalog, "hadoop:")
	case "sqlite":
		return cmp.Or(c.Warehouse, "warehouse")
	default:
		return c.Warehouse
	}
}

// Dir returns the warehouse if it is a directory of this machine, and else "".
func (c Config) Dir() string {
	location := c.location()
	u := fileio.Parse(location)
	if location == "" || !u.Local() {
		return ""
	}
	return u.Path
}

func (c Config) check() error {
	var paths fileio.Resolver
	authority := fileio.Parse(c.location()).Authority
	hasPassword := strings.Contains(authority, ":") && strings.Contains(authority, "@")

	switch {
	case c.MemoryLimit < 0:
		return fault.Errorf(fault.ErrInvalid, "the memory limit is %d; it must be above 0", c.MemoryLimit)
	case c.Threads < 0:
		return fault.Errorf(fault.ErrInvalid, "the number of threads is %d; it must be above 0", c.Threads)
	case c.Catalog == "" && c.Dir() == "":
		return fault.Errorf(fault.ErrInvalid,
			"a warehouse that is not a local directory cannot hold the catalog; give the catalog's URI too")
	case c.kind() == "hadoop" && c.Warehouse != "" && paths.Dir(c.Warehouse) != paths.Dir(c.location()):
		return fault.Errorf(fault.ErrInvalid, "a Hadoop catalog's folder is its warehouse; give no other")
	case hasPassword:
		return fault.Errorf(fault.ErrInvalid,
			"the warehouse's URL has a password, which would be written into every table; "+
				"give keys as catalog properties")
	}
	return nil
}

// root returns location in the form that new tables' locations begin with.
func (c Config) root() (string, error) {
	dir := c.Dir()
	if dir == "" {
		return strings.TrimRight(c.location(), "/"), nil
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", fmt.Errorf("find the warehouse: %w", err)
	}
	return absolute, nil
}

func (c Config) newBudget() *budget.Budget {
	const defaultMemory = 1 << 30
	memory := cmp.Or(c.MemoryLimit, defaultMemory)
	cores := runtime.GOMAXPROCS(0)
	threads := cmp.Or(c.Threads, cores)
	return budget.New(memory, min(threads, cores))
}
