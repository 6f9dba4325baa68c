package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// creation is the request for a table that is defined as m.
func creation(id ident, m table.Metadata, stage bool, reply any) (*request, error) {
	schema, err := catalog.SchemaJSON(m.CurrentSchema())
	body := map[string]any{
		"name": id.Table, "stage-create": stage, "schema": schema, "partition-spec": new(m.PartitionSpec()), "write-order": new(m.SortOrder()),
		"properties": merge(m.Properties(), map[string]string{table.PropertyFormatVersion: strconv.Itoa(m.Version())}),
	}
	if m.Location() != catalog.Anywhere {
		body["location"] = m.Location()
	}
	return &request{endpoint: createTable, of: id, body: body, reply: reply}, err
}

// newTableError is the error of a request that would have given a table its name.
func (c *server) newTableError(ctx context.Context, doing string, name catalog.Name, err error) error {
	switch {
	case err == nil:
		return nil
	case status(err) == http.StatusConflict:
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", name)
	case absent(err):
		if _, missing := c.NamespaceProperties(ctx, name.Namespace); errors.Is(missing, fault.ErrNoNamespace) {
			return missing
		}
	}
	return fmt.Errorf("%s table %s: %w", doing, name, err)
}

// Create takes only the definition of m. The server gives the table its id.
func (c *server) Create(ctx context.Context, name catalog.Name, m table.Metadata) error {
	if len(m.Snapshots()) > 0 {
		return fault.Errorf(fault.ErrUnsupported, "%s must be staged to be created with rows", name)
	}
	id := c.ident(ctx, name)
	r, err := creation(id, m, false, nil)
	if err != nil {
		return err
	}
	return c.newTableError(ctx, "create", name, c.write(ctx, r, func(ctx context.Context) bool {
		now, err := c.load(ctx, id)
		return err == nil && len(now.Metadata.Snapshots()) == 0 && now.Metadata.CurrentSchema().Equals(m.CurrentSchema())
	}))
}

func (c *server) Stage(ctx context.Context, name catalog.Name, m table.Metadata) (*catalog.Draft, error) {
	id := c.ident(ctx, name)
	reply, err := c.stage(ctx, id, m)
	// AWS says so with a plain 400.
	if refusal, ok := errors.AsType[*statusError](err); ok && (errors.Is(err, fault.ErrUnsupported) ||
		errors.Is(err, fault.ErrInvalid) && strings.Contains(strings.ToLower(strings.ReplaceAll(refusal.message, "-", " ")), "stage create")) {
		return nil, fault.Errorf(catalog.ErrNoStaging, "%w", err)
	}
	if err != nil {
		return nil, c.newTableError(ctx, "create", name, err)
	}
	staged, err := parse(reply.Metadata)
	if err != nil {
		return nil, c.newTableError(ctx, "create", name, err)
	}
	if err := c.barred(reply.access); err != nil {
		return nil, c.newTableError(ctx, "create", name, err)
	}
	files := c.stores.With(c.grants(reply.access), c.renewer(id, reply.access, func(ctx context.Context, id ident) (access, error) {
		if a, err := c.reload(ctx, id); !absent(err) {
			return a, err
		}
		again, err := c.stage(ctx, id, staged)
		return again.access, err
	}))
	return catalog.NewDraft(c, catalog.State{Name: name, Metadata: staged, Files: files}, func(ctx context.Context, updates []table.Update) error {
		return c.publish(ctx, id, staged, updates)
	}), nil
}

// stage changes nothing that anyone can see, so it can be repeated.
func (c *server) stage(ctx context.Context, id ident, m table.Metadata) (reply tableReply, _ error) {
	r, err := creation(id, m, true, &reply)
	if err != nil {
		return reply, err
	}
	r.repeatable = true
	err = c.do(ctx, r)
	return reply, err
}

// publish creates a staged table, which it then knows by its id. As with a commit, a
// refusal is not believed without a look.
func (c *server) publish(ctx context.Context, id ident, staged table.Metadata, updates []table.Update) error {
	ch, err := newCreation(staged, updates)
	if err != nil {
		return fmt.Errorf("update the metadata of %s: %w", id.name(), err)
	}
	_, err = c.post(ctx, id, ch)
	inDoubt := errors.Is(err, errInDoubt)
	if !inDoubt && !errors.Is(err, errRefused) {
		return c.newTableError(ctx, "create", id.name(), err)
	}
	var ours bool
	seen := watch(ctx, func(ctx context.Context) bool {
		now, err := c.load(ctx, id)
		ours = err == nil && now.Metadata.TableUUID() == staged.TableUUID()
		return ours || !inDoubt && (err == nil || absent(err))
	})
	switch {
	case ours:
		return nil
	case seen:
		return c.newTableError(ctx, "create", id.name(), err)
	}
	return catalog.Unknown(catalog.State{Name: id.name()}, err)
}

func (c *server) Register(ctx context.Context, state catalog.State) error {
	id := c.ident(ctx, state.Name)
	r := request{endpoint: registerTable, of: id, body: map[string]string{"name": id.Table, "metadata-location": state.Location}}
	return c.newTableError(ctx, "register", state.Name, c.write(ctx, &r, func(ctx context.Context) bool {
		now, err := c.load(ctx, id)
		return err == nil && now.Metadata.TableUUID() == state.Metadata.TableUUID()
	}))
}

func (c *server) Drop(ctx context.Context, name catalog.Name) error { return c.drop(ctx, name, false) }

// DropAt looks and then drops, since the protocol cannot do both at once.
func (c *server) DropAt(ctx context.Context, state catalog.State) error {
	switch now, err := c.load(ctx, c.ident(ctx, state.Name)); {
	case err != nil && !absent(err):
		return c.tableError(ctx, "drop", state.Name, err)
	case err != nil, now.Location != state.Location, now.Metadata.TableUUID() != state.Metadata.TableUUID():
		return catalog.ErrStale
	}
	// A server that purges deletes for good, whatever s3.delete-enabled says.
	purge := !state.Files.KeepsDeleted(state.Metadata.Location())
	return c.drop(ctx, state.Name, purge)
}

// Owns knows Amazon S3 Tables, which gives each table a bucket under a name that no other bucket can have.
func (c *server) Owns(location string) bool {
	s := c.auth.signer
	return s != nil && (s.service == "s3tables" || s.service == "glue") && strings.HasSuffix(fileio.Parse(location).Authority, "--table-s3")
}

func (c *server) drop(ctx context.Context, name catalog.Name, purge bool) error {
	id := c.ident(ctx, name)
	// Some servers purge unless they are told not to.
	r := request{endpoint: dropTable, of: id, query: url.Values{"purgeRequested": {strconv.FormatBool(purge)}}}
	return c.tableError(ctx, "drop", name, c.write(ctx, &r, func(ctx context.Context) bool {
		_, err := c.pointer(ctx, id)
		return absent(err)
	}))
}

func (c *server) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	if len(moves) == 0 {
		return nil
	} else if len(moves) > 1 {
		return fault.Errorf(fault.ErrUnsupported, "a REST catalog cannot rename several tables all or none, so none was renamed; rename one in each statement")
	}
	from, to := c.ident(ctx, moves[0][0]), c.ident(ctx, moves[0][1])
	before, err := c.load(ctx, from)
	if err != nil {
		return c.tableError(ctx, "rename", from.name(), err)
	}
	if from.key() == to.key() {
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", to.name())
	}
	r := request{endpoint: renameTable, body: map[string]ident{"source": from, "destination": to}}
	return c.newTableError(ctx, "rename "+from.name().String()+" to", to.name(), c.write(ctx, &r, func(ctx context.Context) bool {
		now, err := c.load(ctx, to)
		return err == nil && now.Metadata.TableUUID() == before.Metadata.TableUUID()
	}))
}
