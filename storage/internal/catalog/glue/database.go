package glue

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

const (
	pageSize      = 100 // the most that Glue allows
	parallelLists = 8
)

// databases lists all of the catalog's databases.
func (r *registry) databases(ctx context.Context) ([]types.Database, error) {
	pages := glue.NewGetDatabasesPaginator(r.client, &glue.GetDatabasesInput{
		CatalogId:  r.id,
		MaxResults: aws.Int32(pageSize),
	})
	var all []types.Database
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, r.explain(err, "list the databases")
		}
		all = append(all, page.DatabaseList...)
	}
	return all, nil
}

// Namespaces implements catalog.Directory.
func (r *registry) Namespaces(ctx context.Context) ([]string, error) {
	all, err := r.databases(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, d := range all {
		names = append(names, aws.ToString(d.Name))
	}
	slices.Sort(names)
	return names, nil
}

// database reads a database, and fails if there is none.
func (r *registry) database(ctx context.Context, name string) (*types.Database, error) {
	if hivetable.Folds(name) {
		return nil, hivetable.NoNamespace(ctx, r, name)
	}
	out, err := r.client.GetDatabase(ctx, &glue.GetDatabaseInput{CatalogId: r.id, Name: &name})
	if err != nil && code(err) != notFound {
		return nil, r.explain(err, "read database "+name)
	}
	if err != nil || out.Database == nil {
		return nil, hivetable.NoNamespace(ctx, r, name)
	}
	return out.Database, nil
}

// CreateNamespace implements catalog.Directory.
func (r *registry) CreateNamespace(ctx context.Context, name string) error {
	if err := r.checkName("database", name); err != nil {
		return err
	}
	in := &glue.CreateDatabaseInput{CatalogId: r.id, DatabaseInput: &types.DatabaseInput{Name: &name}}
	_, err := r.client.CreateDatabase(ctx, in, atMostOnce)
	if code(err) == alreadyExists {
		return hivetable.NamespaceExists(name)
	}
	return r.explainWrite(err, "create database "+name)
}

// DropNamespace implements catalog.Directory. It checks that the database is empty,
// because Glue would drop all that it holds.
func (r *registry) DropNamespace(ctx context.Context, name string) error {
	entries, err := r.entries(ctx, name)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return hivetable.NotEmpty(name)
	}
	_, err = r.client.DeleteDatabase(ctx, &glue.DeleteDatabaseInput{CatalogId: r.id, Name: &name}, atMostOnce)
	return r.explainWrite(err, "drop database "+name)
}

func asHiveDatabase(d *types.Database) hivetable.Database {
	return hivetable.Database{
		Location:   aws.ToString(d.LocationUri),
		Comment:    aws.ToString(d.Description),
		Parameters: d.Parameters,
	}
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
	d, err := r.database(ctx, name)
	if err != nil {
		return err
	}

	next := asHiveDatabase(d).With(set, unset)
	in := &types.DatabaseInput{
		Name:        &name,
		LocationUri: optional(next.Location),
		Description: optional(next.Comment),
		Parameters:  next.Parameters,

		// An update clears what it omits.
		CreateTableDefaultPermissions: d.CreateTableDefaultPermissions,
		FederatedDatabase:             d.FederatedDatabase,
		TargetDatabase:                d.TargetDatabase,
	}
	_, err = r.client.UpdateDatabase(ctx, &glue.UpdateDatabaseInput{CatalogId: r.id, Name: &name, DatabaseInput: in})
	return r.explainWrite(err, "alter database "+name)
}

// list returns the tables of every format in a database. Its error is the SDK's own.
func (r *registry) list(ctx context.Context, namespace string) ([]catalog.Entry, error) {
	pages := glue.NewGetTablesPaginator(r.client, &glue.GetTablesInput{
		CatalogId:    r.id,
		DatabaseName: &namespace,
		MaxResults:   aws.Int32(pageSize),
	})
	var entries []catalog.Entry
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range page.TableList {
			name := catalog.Name{Namespace: namespace, Table: aws.ToString(t.Name)}
			entries = append(entries, hivetable.Entry(name, t.Parameters, dirOf(t.StorageDescriptor)))
		}
	}
	return entries, nil
}

// dirOf returns the folder of a table, or "" if it has none.
func dirOf(d *types.StorageDescriptor) string {
	switch {
	case d == nil:
		return ""
	case d.SerdeInfo == nil:
		return aws.ToString(d.Location)
	}
	return hivetable.Dir(aws.ToString(d.Location), d.SerdeInfo.Parameters)
}

// entries is list with its errors explained.
func (r *registry) entries(ctx context.Context, namespace string) ([]catalog.Entry, error) {
	if hivetable.Folds(namespace) {
		return nil, hivetable.NoNamespace(ctx, r, namespace)
	}
	entries, err := r.list(ctx, namespace)
	if code(err) == notFound {
		return nil, hivetable.NoNamespace(ctx, r, namespace)
	}
	return entries, r.explain(err, "list the tables of "+namespace)
}

// Versions implements catalog.Directory.
func (r *registry) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	entries, err := r.entries(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return hivetable.Versions(entries), nil
}

// Tables implements catalog.Directory.
func (r *registry) Tables(ctx context.Context, namespace string) ([]string, error) {
	versions, err := r.Versions(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(versions)), nil
}

// Entries implements catalog.Registry.
func (r *registry) Entries(ctx context.Context) ([]catalog.Entry, error) {
	all, err := r.databases(ctx)
	if err != nil {
		return nil, err
	}

	listOne := func(ctx context.Context, d types.Database) ([]catalog.Entry, error) {
		if isLocalLink(d) {
			return nil, nil // Seen through the link too, every table would seem to overlap itself.
		}
		name := aws.ToString(d.Name)
		entries, err := r.list(ctx, name)
		if code(err) == notFound {
			return nil, nil // The database was dropped meanwhile.
		}
		return entries, r.explain(err, "list the tables of "+name)
	}
	return hivetable.Gather(ctx, all, parallelLists, listOne)
}

// isLocalLink reports whether a database is only a link to another in the same catalog.
func isLocalLink(d types.Database) bool {
	link := d.TargetDatabase
	return link != nil && link.Region == nil && aws.ToString(link.CatalogId) == aws.ToString(d.CatalogId)
}
