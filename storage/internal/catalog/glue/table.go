package glue

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

// find returns a table of any format, or nil if there is none.
func (r *registry) find(ctx context.Context, name catalog.Name) (*types.Table, error) {
	if hivetable.Folds(name.String()) {
		return nil, nil
	}
	out, err := r.client.GetTable(ctx, &glue.GetTableInput{CatalogId: r.id, DatabaseName: &name.Namespace, Name: &name.Table})
	switch {
	case code(err) == notFound:
		return nil, nil
	case err != nil:
		return nil, r.explain(err, "read table "+name.String())
	}
	return out.Table, nil
}

// table returns an Iceberg table.
func (r *registry) table(ctx context.Context, name catalog.Name) (*types.Table, error) {
	t, err := r.find(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, catalog.NoTable(ctx, r, name)
	case pointer(t) == "":
		return nil, hivetable.NotIceberg(name)
	}
	return t, nil
}

func pointer(t *types.Table) string {
	if t == nil {
		return ""
	}
	return hivetable.Pointer(t.Parameters)
}

func (r *registry) Pointer(ctx context.Context, name catalog.Name) (string, error) {
	t, err := r.table(ctx, name)
	return pointer(t), err
}

func (r *registry) Insert(ctx context.Context, state catalog.State) error {
	in := &types.TableInput{TableType: aws.String(hivetable.External)}
	describe(in, state)
	return r.create(ctx, state.Name, in)
}

// create has the outcomes of Insert.
func (r *registry) create(ctx context.Context, name catalog.Name, in *types.TableInput) error {
	if hivetable.Folds(name.Namespace) {
		return catalog.Rejected(hivetable.NoNamespace(ctx, r, name.Namespace))
	}
	if err := r.checkName("table", name.Table); err != nil {
		return catalog.Rejected(err)
	}
	in.Name = &name.Table
	send := func() error {
		_, err := r.client.CreateTable(ctx, &glue.CreateTableInput{CatalogId: r.id, DatabaseName: &name.Namespace, TableInput: in}, once)
		return err
	}
	err := send()
	change := "create table " + name.String()
	switch {
	case code(err) == alreadyExists:
		return hivetable.Exists(name)
	case code(err) == notFound:
		return catalog.Rejected(hivetable.NoNamespace(ctx, r, name.Namespace))
	case refused(err):
		return catalog.Rejected(r.explain(err, change))
	}
	// A name is taken only once, so at most one of the tries lands.
	for try := 0; err != nil && pause(ctx, try); try++ {
		if t, lookErr := r.find(ctx, name); pointer(t) == hivetable.Pointer(in.Parameters) {
			return nil
		} else if t != nil || lookErr != nil {
			break
		}
		if send() == nil {
			return nil
		}
	}
	return r.explain(err, change)
}

// update replaces a table that is still at the version that was read, and returns the SDK's own error.
func (r *registry) update(ctx context.Context, name catalog.Name, read *types.Table, in *types.TableInput) error {
	if aws.ToString(read.VersionId) == "" {
		return errNoVersion
	}
	in.Name = &name.Table
	_, err := r.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId: r.id, DatabaseName: &name.Namespace, TableInput: in, VersionId: read.VersionId, SkipArchive: &r.skipArchive,
	}, once)
	return err
}

func (r *registry) point(ctx context.Context, read *types.Table, next catalog.State) error {
	in := input(read)
	describe(in, next)
	return r.update(ctx, next.Name, read, in)
}

func (r *registry) Swap(ctx context.Context, base, next catalog.State) error {
	t, err := r.find(ctx, base.Name)
	if err != nil {
		return catalog.Rejected(err)
	}
	if pointer(t) != base.Location {
		return catalog.ErrStale
	}
	err = r.point(ctx, t, next)
	switch {
	case err == nil, refused(err) && r.landed(ctx, base, next):
		return nil
	case outdated(err):
		return catalog.ErrStale
	case refused(err):
		return catalog.Rejected(r.explain(err, "update table "+base.Name.String()))
	}
	return r.settle(ctx, base, next, r.explain(err, "update table "+base.Name.String()))
}

// landed looks for a commit that Glue has refused, since a proxy may have sent it twice.
func (r *registry) landed(ctx context.Context, base, next catalog.State) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	t, _ := r.find(ctx, base.Name)
	return pointer(t) != "" && pointer(t) != base.Location && hivetable.Settle(ctx, base, next, pointer(t)) == nil
}

// settle follows up an update that got no clear answer. While the table is at base
// the update is sent again, and no refusal of that says anything about the first.
// Once the table has a new version none can land, and its log tells if one did.
func (r *registry) settle(ctx context.Context, base, next catalog.State, doubt error) error {
	for try := 0; pause(ctx, try); try++ {
		t, err := r.find(ctx, base.Name)
		switch {
		case err != nil || pointer(t) == "":
			return doubt
		case pointer(t) != base.Location:
			if err = hivetable.Settle(ctx, base, next, pointer(t)); err == nil || errors.Is(err, catalog.ErrStale) {
				return err
			}
			return fmt.Errorf("%w; and then: %s", doubt, err.Error())
		case r.point(ctx, t, next) == nil:
			return nil
		}
	}
	return doubt
}
