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
	"github.com/sinter/sinter/storage/internal/metafile"
)

// createRequest returns the request for a table that is defined as m. With stage, the
// server only says what the table would be, and a later commit creates it.
func createRequest(id ident, m table.Metadata, stage bool) (*request, error) {
	schema, err := metafile.SchemaJSON(m.CurrentSchema())
	if err != nil {
		return nil, err
	}
	properties := merge(m.Properties())
	properties[table.PropertyFormatVersion] = strconv.Itoa(m.Version())

	body := map[string]any{
		"name":           id.Table,
		"stage-create":   stage,
		"schema":         schema,
		"partition-spec": new(m.PartitionSpec()),
		"write-order":    new(m.SortOrder()),
		"properties":     properties,
	}
	if m.Location() != catalog.Anywhere {
		body["location"] = m.Location()
	}
	return &request{endpoint: createTable, of: id, body: body}, nil
}

// newTableError explains the error of a request that would have given a table its
// name, by creating, registering or renaming it. It returns nil for nil.
func (c *server) newTableError(ctx context.Context, verb string, name catalog.Name, err error) error {
	switch {
	case err == nil:
		return nil
	case status(err) == http.StatusConflict:
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", name)
	case isAbsent(err):
		if _, missing := c.NamespaceProperties(ctx, name.Namespace); errors.Is(missing, fault.ErrNoNamespace) {
			return missing
		}
	}
	return fmt.Errorf("%s table %s: %w", verb, name, err)
}

// Create implements catalog.Catalog. It sends only the definition in m, and the server
// gives the table its UUID.
func (c *server) Create(ctx context.Context, name catalog.Name, m table.Metadata) error {
	if len(m.Snapshots()) > 0 {
		return fault.Errorf(fault.ErrUnsupported, "%s must be staged to be created with rows", name)
	}
	id := c.ident(ctx, name)
	r, err := createRequest(id, m, false)
	if err != nil {
		return err
	}

	err = c.write(ctx, r, func(ctx context.Context) bool {
		now, err := c.load(ctx, id)
		if err != nil {
			return false
		}
		return len(now.Metadata.Snapshots()) == 0 && now.Metadata.CurrentSchema().Equals(m.CurrentSchema())
	})
	return c.newTableError(ctx, "create", name, err)
}

// Stage implements catalog.Server.
func (c *server) Stage(ctx context.Context, name catalog.Name, m table.Metadata) (*catalog.Draft, error) {
	id := c.ident(ctx, name)
	reply, err := c.stage(ctx, id, m)
	if refusesStaging(err) {
		return nil, fault.Errorf(catalog.ErrNoStaging, "%w", err)
	}
	if err != nil {
		return nil, c.newTableError(ctx, "create", name, err)
	}
	staged, err := parseMetadata(reply.Metadata)
	if err != nil {
		return nil, c.newTableError(ctx, "create", name, err)
	}
	if err := c.checkAccess(reply.access); err != nil {
		return nil, c.newTableError(ctx, "create", name, err)
	}

	// Until the table exists, the only way to get new credentials is to stage it again.
	renewAccess := func(ctx context.Context, id ident) (access, error) {
		if a, err := c.reloadAccess(ctx, id); !isAbsent(err) {
			return a, err
		}
		again, err := c.stage(ctx, id, staged)
		return again.access, err
	}
	publish := func(ctx context.Context, updates []table.Update) error {
		return c.publish(ctx, id, staged, updates)
	}
	state := catalog.State{Name: name, Metadata: staged, Files: c.files(id, reply.access, renewAccess)}
	return catalog.NewDraft(c, state, publish), nil
}

// refusesStaging reports whether the server has answered that it cannot stage tables.
func refusesStaging(err error) bool {
	refusal, ok := errors.AsType[*statusError](err)
	if !ok {
		return false
	}
	if errors.Is(err, fault.ErrUnsupported) {
		return true
	}
	// AWS says so with a plain 400.
	message := strings.ToLower(strings.ReplaceAll(refusal.message, "-", " "))
	return errors.Is(err, fault.ErrInvalid) && strings.Contains(message, "stage create")
}

// stage asks the server to stage a table. That changes nothing which anyone can see, so it can be repeated.
func (c *server) stage(ctx context.Context, id ident, m table.Metadata) (tableReply, error) {
	r, err := createRequest(id, m, true)
	if err != nil {
		return tableReply{}, err
	}
	var reply tableReply
	r.reply = &reply
	r.repeatable = true
	err = c.do(ctx, r)
	return reply, err
}

// publish creates a staged table. As with a commit, it does not believe a refusal without
// a look at the table, and it knows its own table by the UUID that staging gave it.
func (c *server) publish(ctx context.Context, id ident, staged table.Metadata, updates []table.Update) error {
	ch, err := newCreation(staged, updates)
	if err != nil {
		return fmt.Errorf("update the metadata of %s: %w", id.name(), err)
	}
	_, err = c.post(ctx, id, ch)
	inDoubt := errors.Is(err, errInDoubt)
	if !inDoubt && !errors.Is(err, errRefused) {
		// It has succeeded, or no server has seen it.
		return c.newTableError(ctx, "create", id.name(), err)
	}

	var ours bool
	settled := watch(ctx, func(ctx context.Context) bool {
		now, err := c.load(ctx, id)
		ours = err == nil && now.Metadata.TableUUID() == staged.TableUUID()
		// Any clear answer confirms a refusal. A request in doubt may still land, so only our table settles it.
		clearAnswer := err == nil || isAbsent(err)
		return ours || (!inDoubt && clearAnswer)
	})
	switch {
	case ours:
		return nil
	case settled:
		return c.newTableError(ctx, "create", id.name(), err)
	}
	return catalog.Unknown(catalog.State{Name: id.name()}, err)
}

// Register implements catalog.Catalog.
func (c *server) Register(ctx context.Context, state catalog.State) error {
	id := c.ident(ctx, state.Name)
	r := &request{
		endpoint: registerTable,
		of:       id,
		body:     map[string]string{"name": id.Table, "metadata-location": state.Location},
	}
	err := c.write(ctx, r, func(ctx context.Context) bool { return c.names(ctx, id, state.Metadata) })
	return c.newTableError(ctx, "register", state.Name, err)
}

// names reports whether id is seen to be the name of the table that m belongs to.
func (c *server) names(ctx context.Context, id ident, m table.Metadata) bool {
	now, err := c.load(ctx, id)
	return err == nil && now.Metadata.TableUUID() == m.TableUUID()
}

// Drop implements catalog.Directory.
func (c *server) Drop(ctx context.Context, name catalog.Name) error {
	return c.drop(ctx, name, false)
}

// DropAt implements catalog.Directory. It looks and then drops, since the protocol cannot do both at once.
func (c *server) DropAt(ctx context.Context, state catalog.State) error {
	now, err := c.load(ctx, c.ident(ctx, state.Name))
	if isAbsent(err) {
		return catalog.ErrStale
	}
	if err != nil {
		return c.tableError(ctx, "drop", state.Name, err)
	}
	if now.Location != state.Location || now.Metadata.TableUUID() != state.Metadata.TableUUID() {
		return catalog.ErrStale
	}

	// A server that purges deletes the files for good, whatever s3.delete-enabled says.
	purge := !state.Files.KeepsDeleted(state.Metadata.Location())
	return c.drop(ctx, state.Name, purge)
}

// drop drops a table. With purge, the server deletes its files too.
func (c *server) drop(ctx context.Context, name catalog.Name, purge bool) error {
	id := c.ident(ctx, name)
	// The parameter is always sent, because some servers purge unless they are told not to.
	r := &request{endpoint: dropTable, of: id, query: url.Values{"purgeRequested": {strconv.FormatBool(purge)}}}
	err := c.write(ctx, r, func(ctx context.Context) bool {
		_, err := c.pointer(ctx, id)
		return isAbsent(err)
	})
	return c.tableError(ctx, "drop", name, err)
}

// Rename implements catalog.Directory, for one table at a time.
func (c *server) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	if len(moves) == 0 {
		return nil
	}
	if len(moves) > 1 {
		return fault.Errorf(fault.ErrUnsupported, "a REST catalog cannot rename several tables all or none, "+
			"so none was renamed; rename one in each statement")
	}

	from := c.ident(ctx, moves[0][0])
	to := c.ident(ctx, moves[0][1])
	before, err := c.load(ctx, from)
	if err != nil {
		return c.tableError(ctx, "rename", from.name(), err)
	}
	if from.key() == to.key() {
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", to.name())
	}

	r := &request{endpoint: renameTable, body: map[string]ident{"source": from, "destination": to}}
	err = c.write(ctx, r, func(ctx context.Context) bool { return c.names(ctx, to, before.Metadata) })
	return c.newTableError(ctx, "rename "+from.name().String()+" to", to.name(), err)
}
