package metastore

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// validName is what every metastore can hold.
var validName = regexp.MustCompile(`^[a-z0-9_]+$`)

// unreachable reports whether a metastore would take a database's name for another's.
// To Hive 3, "@hive#db" is db.
func unreachable(database string) bool {
	return hivetable.Folds(database) || database == "" || database[0] == '@'
}

func checkName(kind, name string) error {
	if err := hivetable.CheckCase(kind, name); err != nil || validName.MatchString(name) {
		return err
	}
	return fault.Errorf(fault.ErrInvalid, "%q cannot name a %s in a Hive Metastore; use only a to z, digits and _", name, kind)
}

func (r *registry) Namespaces(ctx context.Context) (names []string, _ error) {
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		names, err = c.GetAllDatabases(ctx)
		return err
	})
	slices.Sort(names)
	return names, r.explain(err, "list the databases")
}

func (r *registry) database(ctx context.Context, name string) (d *hms.Database, _ error) {
	if !unreachable(name) {
		err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
			d, err = c.GetDatabase(ctx, name)
			return err
		})
		if !absent(err) {
			return d, r.explain(err, "read database "+name)
		}
	}
	return nil, hivetable.NoNamespace(ctx, r, name)
}

// home returns the location of a database for which none is given.
func (r *registry) home(ctx context.Context, name string) (string, error) {
	warehouse := r.warehouse
	if warehouse != "" {
		return qualify(fileio.Join(warehouse, name+".db")), nil
	}
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		warehouse, err = c.GetConfigValue(ctx, "hive.metastore.warehouse.dir", "")
		return err
	})
	if err == nil && warehouse == "" {
		return "", fault.Errorf(fault.ErrInvalid, "the Hive Metastore does not say where new databases go; give a warehouse")
	}
	return fileio.Join(warehouse, name+".db"), r.explain(err, "name its warehouse")
}

// qualify keeps the metastore from taking a local path for one on its default file system.
func qualify(location string) string {
	if location != "" && location[0] == '/' {
		return "file:" + location
	}
	return location
}

func (r *registry) CreateNamespace(ctx context.Context, name string) error {
	if err := checkName("database", name); err != nil {
		return err
	}
	// The read also replaces a connection that died while idle, on which the write would end in doubt.
	if names, err := r.Namespaces(ctx); err != nil || slices.Contains(names, name) {
		return cmp.Or(err, hivetable.NamespaceExists(name))
	}
	home, err := r.home(ctx, name)
	if err != nil {
		return err
	}
	err = r.createDatabase(ctx, &hms.Database{Name: name, LocationUri: home, OwnerName: &r.pool.user, OwnerType: new(hms.PrincipalType_USER)})
	if err == nil {
		r.created.Store(name, time.Now())
	}
	return err
}

func (r *registry) createDatabase(ctx context.Context, d *hms.Database) error {
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error { return c.CreateDatabase(ctx, d) })
	if is[*hms.AlreadyExistsException](err) {
		return hivetable.NamespaceExists(d.Name)
	}
	return r.outcome(err, "create database "+d.Name)
}

func (r *registry) DropNamespace(ctx context.Context, name string) error {
	if _, err := r.database(ctx, name); err != nil {
		return err
	}
	if name == "default" {
		return fault.Errorf(fault.ErrInvalid, "a Hive Metastore's database %q cannot be dropped", name)
	}
	const deleteData, cascade = false, false
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error { return c.DropDatabase(ctx, name, deleteData, cascade) })
	if says(err, "is not empty") {
		return hivetable.NotEmpty(name)
	}
	return r.outcome(err, "drop database "+name)
}

func shown(d *hms.Database) hivetable.Database {
	return hivetable.Database{Location: d.LocationUri, Comment: d.Description, Parameters: d.Parameters}
}

func (r *registry) NamespaceProperties(ctx context.Context, name string) (map[string]string, error) {
	d, err := r.database(ctx, name)
	if err != nil {
		return nil, err
	}
	return shown(d).Properties(), nil
}

func (r *registry) SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error {
	r.altering.Lock()
	defer r.altering.Unlock()
	// CREATE DATABASE sets its properties in a second step, when nobody can be relying on the database yet.
	const justNow = 5 * time.Second
	at, isNew := r.created.LoadAndDelete(name)
	isNew = isNew && time.Since(at.(time.Time)) < justNow
	before, err := r.database(ctx, name)
	if err != nil {
		return err
	}
	next := *before
	want := shown(before).With(set, unset)
	next.LocationUri = qualify(want.Location)
	next.Description = want.Comment
	next.Parameters = want.Parameters
	if next.LocationUri == "" {
		if next.LocationUri, err = r.home(ctx, name); err != nil {
			return err
		}
	}
	if err := r.alterDatabase(ctx, &next); err != nil || samePlaceAndComment(before, &next) {
		return err
	}
	return r.checkAltered(ctx, before, &next, isNew)
}

// checkAltered deals with a server that has silently kept a database's location or comment.
func (r *registry) checkAltered(ctx context.Context, before, next *hms.Database, isNew bool) error {
	name := before.Name
	after, err := r.database(ctx, name)
	if err != nil || samePlaceAndComment(after, next) {
		return err
	}
	if isNew && r.DropNamespace(ctx, name) == nil {
		return r.createDatabase(context.WithoutCancel(ctx), next)
	}
	return errors.Join(fault.Errorf(fault.ErrUnsupported,
		"this Hive Metastore ignores a new location or comment for a database, as those before version 3 do, so %q was not changed; give them in CREATE DATABASE", name),
		r.alterDatabase(ctx, before))
}

func (r *registry) alterDatabase(ctx context.Context, d *hms.Database) error {
	return r.outcome(r.pool.write(ctx, func(ctx context.Context, c *conn) error { return c.AlterDatabase(ctx, d.Name, d) }), "alter database "+d.Name)
}

func samePlaceAndComment(a, b *hms.Database) bool {
	var paths fileio.Resolver
	return a.Description == b.Description && paths.Dir(a.LocationUri) == paths.Dir(b.LocationUri)
}
