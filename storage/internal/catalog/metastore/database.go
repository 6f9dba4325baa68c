package metastore

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// validName matches the names that every metastore can hold.
var validName = regexp.MustCompile(`^[a-z0-9_]+$`)

// isMisread reports whether a metastore would read a name as another one, so that it
// must not be sent. To Hive 3, for example, "@hive#db" is db.
func isMisread(name string) bool {
	return hivetable.Folds(name) || name == "" || name[0] == '@'
}

// checkName refuses a new name that a metastore could not hold. kind is "table" or "database".
func checkName(kind, name string) error {
	if err := hivetable.CheckCase(kind, name); err != nil {
		return err
	}
	if !validName.MatchString(name) {
		return fault.Errorf(fault.ErrInvalid,
			"%q cannot name a %s in a Hive Metastore; use only a to z, digits and _", name, kind)
	}
	return nil
}

// Namespaces implements catalog.Directory.
func (r *registry) Namespaces(ctx context.Context) ([]string, error) {
	var names []string
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		names, err = c.GetAllDatabases(ctx)
		return err
	})
	if err != nil {
		return nil, r.explain(err, "list the databases")
	}
	slices.Sort(names)
	return names, nil
}

// database reads a database, and fails if there is none.
func (r *registry) database(ctx context.Context, name string) (*hms.Database, error) {
	if isMisread(name) {
		return nil, hivetable.NoNamespace(ctx, r, name)
	}
	var d *hms.Database
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		d, err = c.GetDatabase(ctx, name)
		return err
	})
	if absent(err) {
		return nil, hivetable.NoNamespace(ctx, r, name)
	}
	return d, r.explain(err, "read database "+name)
}

// defaultLocation returns the folder of a database for which none is given.
func (r *registry) defaultLocation(ctx context.Context, name string) (string, error) {
	if r.warehouse != "" {
		return qualify(fileio.Join(r.warehouse, name+".db")), nil
	}

	var warehouse string
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		warehouse, err = c.GetConfigValue(ctx, "hive.metastore.warehouse.dir", "")
		return err
	})
	if err != nil {
		return "", r.explain(err, "name its warehouse")
	}
	if warehouse == "" {
		return "", fault.Errorf(fault.ErrInvalid,
			"the Hive Metastore does not say where new databases go; give a warehouse")
	}
	return fileio.Join(warehouse, name+".db"), nil
}

// qualify adds "file:" to a local path, which the metastore would otherwise look for on its default file system.
func qualify(location string) string {
	if strings.HasPrefix(location, "/") {
		return "file:" + location
	}
	return location
}

// CreateNamespace implements catalog.Directory.
func (r *registry) CreateNamespace(ctx context.Context, name string) error {
	if err := checkName("database", name); err != nil {
		return err
	}
	// This read also replaces a connection that died while idle, on which the write would end in doubt.
	names, err := r.Namespaces(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(names, name) {
		return hivetable.NamespaceExists(name)
	}

	location, err := r.defaultLocation(ctx, name)
	if err != nil {
		return err
	}
	err = r.createDatabase(ctx, &hms.Database{
		Name:        name,
		LocationUri: location,
		OwnerName:   &r.pool.user,
		OwnerType:   new(hms.PrincipalType_USER),
	})
	if err != nil {
		return err
	}
	r.created.Store(name, time.Now())
	return nil
}

func (r *registry) createDatabase(ctx context.Context, d *hms.Database) error {
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		return c.CreateDatabase(ctx, d)
	})
	if is[*hms.AlreadyExistsException](err) {
		return hivetable.NamespaceExists(d.Name)
	}
	return r.explainWrite(err, "create database "+d.Name)
}

// DropNamespace implements catalog.Directory.
func (r *registry) DropNamespace(ctx context.Context, name string) error {
	if _, err := r.database(ctx, name); err != nil {
		return err
	}
	if name == "default" {
		return fault.Errorf(fault.ErrInvalid, "a Hive Metastore's database %q cannot be dropped", name)
	}

	const (
		deleteData = false
		cascade    = false
	)
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		return c.DropDatabase(ctx, name, deleteData, cascade)
	})
	if says(err, "is not empty") {
		return hivetable.NotEmpty(name)
	}
	return r.explainWrite(err, "drop database "+name)
}

func asHiveDatabase(d *hms.Database) hivetable.Database {
	return hivetable.Database{Location: d.LocationUri, Comment: d.Description, Parameters: d.Parameters}
}

// NamespaceProperties implements catalog.Directory.
func (r *registry) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	d, err := r.database(ctx, name)
	if err != nil {
		return nil, err
	}
	return asHiveDatabase(d).Properties(), nil
}

// SetNamespaceProperties implements catalog.Directory.
func (r *registry) SetNamespaceProperties(
	ctx context.Context, name string, set map[string]string, unset []string,
) error {
	r.altering.Lock()
	defer r.altering.Unlock()
	isNew := r.takeJustCreated(name)
	before, err := r.database(ctx, name)
	if err != nil {
		return err
	}

	want := asHiveDatabase(before).With(set, unset)
	next := *before
	next.LocationUri = qualify(want.Location)
	next.Description = want.Comment
	next.Parameters = want.Parameters
	if next.LocationUri == "" {
		next.LocationUri, err = r.defaultLocation(ctx, name)
		if err != nil {
			return err
		}
	}

	if err := r.alterDatabase(ctx, &next); err != nil {
		return err
	}
	if sameLocationAndComment(before, &next) {
		return nil
	}
	return r.checkAltered(ctx, before, &next, isNew)
}

// takeJustCreated reports, once, whether we created a database a moment ago. CREATE DATABASE
// sets its properties in a second step, when nobody can be relying on the database yet.
func (r *registry) takeJustCreated(name string) bool {
	const justNow = 5 * time.Second
	at, ok := r.created.LoadAndDelete(name)
	return ok && time.Since(at.(time.Time)) < justNow
}

// checkAltered makes sure that a database has its new location and comment, which old
// servers silently ignore. If not, a new database is made again with them, and any
// other is set back to what it was.
func (r *registry) checkAltered(ctx context.Context, before, next *hms.Database, isNew bool) error {
	name := before.Name
	after, err := r.database(ctx, name)
	if err != nil {
		return err
	}
	if sameLocationAndComment(after, next) {
		return nil
	}

	if isNew {
		if err := r.DropNamespace(ctx, name); err == nil {
			return r.createDatabase(context.WithoutCancel(ctx), next)
		}
	}
	undoErr := r.alterDatabase(ctx, before)
	ignored := fault.Errorf(fault.ErrUnsupported,
		"this Hive Metastore ignores a new location or comment for a database, as those before version 3 do, "+
			"so %q was not changed; give them in CREATE DATABASE", name)
	return errors.Join(ignored, undoErr)
}

func (r *registry) alterDatabase(ctx context.Context, d *hms.Database) error {
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		return c.AlterDatabase(ctx, d.Name, d)
	})
	return r.explainWrite(err, "alter database "+d.Name)
}

func sameLocationAndComment(a, b *hms.Database) bool {
	var paths fileio.Resolver
	return a.Description == b.Description && paths.Dir(a.LocationUri) == paths.Dir(b.LocationUri)
}
