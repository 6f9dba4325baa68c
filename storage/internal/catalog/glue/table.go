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
	in := &glue.GetTableInput{CatalogId: r.id, DatabaseName: &name.Namespace, Name: &name.Table}
	out, err := r.client.GetTable(ctx, in)
	switch {
	case code(err) == notFound:
		return nil, nil
	case err != nil:
		return nil, r.explain(err, "read table "+name.String())
	}
	return out.Table, nil
}

// table returns an Iceberg table, and fails if the name has none.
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

// pointer returns the location of a table's metadata file, or "" if t is nil or is not an Iceberg table.
func pointer(t *types.Table) string {
	if t == nil {
		return ""
	}
	return hivetable.Pointer(t.Parameters)
}

// Pointer implements catalog.Registry.
func (r *registry) Pointer(ctx context.Context, name catalog.Name) (string, error) {
	t, err := r.table(ctx, name)
	return pointer(t), err
}

// Insert implements catalog.Registry.
func (r *registry) Insert(ctx context.Context, state catalog.State) error {
	in := &types.TableInput{TableType: aws.String(hivetable.External)}
	describe(in, state)
	return r.create(ctx, state.Name, in)
}

// create adds an entry. Its errors mean what those of Insert do.
func (r *registry) create(ctx context.Context, name catalog.Name, in *types.TableInput) error {
	if hivetable.Folds(name.Namespace) {
		return catalog.Rejected(hivetable.NoNamespace(ctx, r, name.Namespace))
	}
	if err := r.checkName("table", name.Table); err != nil {
		return catalog.Rejected(err)
	}

	in.Name = &name.Table
	send := func() error {
		request := &glue.CreateTableInput{CatalogId: r.id, DatabaseName: &name.Namespace, TableInput: in}
		_, err := r.client.CreateTable(ctx, request, atMostOnce)
		return err
	}
	change := "create table " + name.String()
	err := send()
	switch {
	case err == nil:
		return nil
	case code(err) == alreadyExists:
		return hivetable.Exists(name)
	case code(err) == notFound:
		return catalog.Rejected(hivetable.NoNamespace(ctx, r, name.Namespace))
	case refused(err):
		return catalog.Rejected(r.explain(err, change))
	}

	// The request is in doubt. It is safe to send again while the name is free, because
	// a name can be taken only once.
	for n := 0; awaitFollowUp(ctx, n); n++ {
		t, lookErr := r.find(ctx, name)
		if pointer(t) == hivetable.Pointer(in.Parameters) {
			return nil
		}
		if t != nil || lookErr != nil {
			break
		}
		if send() == nil {
			return nil
		}
	}
	return r.explain(err, change)
}

// update replaces an entry if it is still at the version that was read. Its error is the SDK's own.
func (r *registry) update(ctx context.Context, name catalog.Name, read *types.Table, in *types.TableInput) error {
	if aws.ToString(read.VersionId) == "" {
		return errNoVersion
	}
	in.Name = &name.Table
	_, err := r.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId:    r.id,
		DatabaseName: &name.Namespace,
		TableInput:   in,
		VersionId:    read.VersionId,
		SkipArchive:  &r.skipArchive,
	}, atMostOnce)
	return err
}

// point is the update that makes an entry point at next.
func (r *registry) point(ctx context.Context, read *types.Table, next catalog.State) error {
	in := asInput(read)
	describe(in, next)
	return r.update(ctx, next.Name, read, in)
}

// Swap implements catalog.Registry.
func (r *registry) Swap(ctx context.Context, base, next catalog.State) error {
	t, err := r.find(ctx, base.Name)
	if err != nil {
		return catalog.Rejected(err) // Nothing has been sent yet.
	}
	if pointer(t) != base.Location {
		return catalog.ErrStale
	}

	err = r.point(ctx, t, next)
	if err == nil {
		return nil
	}
	if refused(err) && r.landed(ctx, base, next) {
		return nil
	}
	if outdated(err) {
		return catalog.ErrStale
	}
	failure := r.explain(err, "update table "+base.Name.String())
	if refused(err) {
		return catalog.Rejected(failure)
	}
	return r.resolveDoubt(ctx, base, next, failure)
}

// landed looks for a commit that Glue has refused. A proxy may have sent it twice, and
// passed on only the refusal of the second.
func (r *registry) landed(ctx context.Context, base, next catalog.State) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	t, _ := r.find(ctx, base.Name)
	current := pointer(t)
	if current == "" || current == base.Location {
		return false
	}
	return hivetable.Settle(ctx, base, next, current) == nil
}

// resolveDoubt follows up an update that got no clear answer. It returns doubt, perhaps
// with more text, if it cannot learn the outcome.
//
// While the table is still at base, the update may yet land, so it is sent again. A
// refusal of that says nothing about the first. Once the table has a new version, no
// update of ours can land any more, and the table's log tells whether one did.
func (r *registry) resolveDoubt(ctx context.Context, base, next catalog.State, doubt error) error {
	for n := 0; awaitFollowUp(ctx, n); n++ {
		t, err := r.find(ctx, base.Name)
		if err != nil || pointer(t) == "" {
			return doubt
		}

		if pointer(t) != base.Location {
			err := hivetable.Settle(ctx, base, next, pointer(t))
			if err == nil || errors.Is(err, catalog.ErrStale) {
				return err
			}
			return fmt.Errorf("%w; and then: %s", doubt, err.Error())
		}
		if err := r.point(ctx, t, next); err == nil {
			return nil
		}
	}
	return doubt
}
